"""`logfolio next` and `logfolio record`."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import logfolio as lf
from logfolio.cli import terminal
from logfolio.cli.code_flags import Imports, SignalFiles
from logfolio.cli.options import AsJson, Data, Flags, flag, with_flags
from logfolio.cli.reading_flags import READING, by_asset, names_in
from logfolio.cli.trading_flags import TRADING, Fee, fee_of
from logfolio.core.errors import InputError
from logfolio.live.amounts import money_text, price_text, shares_text

if TYPE_CHECKING:
    from logfolio.live.orders import Orders

AccountFile = Annotated[Path, Argument(metavar="ACCOUNT", help="The account's file.")]

ORDERING = {
    "min_trade": flag(float, "AMOUNT", "Place no order that is worth less."),
    "withdraw": flag(float, "AMOUNT", "Leave this much cash over, to take out."),
}
CHANGES = {
    "cash": flag(float, "AMOUNT", "The cash you hold, if not as recorded."),
    "accept": flag(list[str], "ASSET", "Its suspicious move is real. May be repeated."),
    "drop": flag(list[str], "ASSET", "Sell it, and keep it out for good. May be repeated."),
    "rename": flag(list[str], "OLD=NEW", "Carry its history and position over. May be repeated."),
    "max_age": flag(float, "DAYS", "Exit with 3 if the last quotes are older."),
}
SPELLING = {key: READING[key] for key in ("dayfirst", "decimal", "sheet", "encoding")}


@with_flags(ordering=ORDERING, changes=CHANGES, trading=TRADING, reading=READING)
def next_weights(
    account: AccountFile,
    data: Data,
    spec: Annotated[
        str | None,
        Option("--strategy", "-s", metavar="SPEC", help="For a new account; by default lb-ftrl."),
    ] = None,
    fee: Fee = None,
    imports: Imports = None,
    signals: SignalFiles = None,
    holdings: Annotated[
        str | None, Option(metavar="A=10,B=5|FILE", help="The shares you hold, if not as recorded.")
    ] = None,
    orders_file: Annotated[
        Path | None, Option("--orders", metavar="FILE.csv", help="Write the orders for a broker.")
    ] = None,
    fractional: Annotated[bool, Option("--fractional", help="Order parts of shares.")] = False,
    correct: Annotated[bool, Option("--correct", help="Let the data replace past rows.")] = False,
    as_json: AsJson = False,
    *,
    ordering: Flags,
    changes: Flags,
    trading: Flags,
    reading: Flags,
) -> None:
    """Take in new rows, and say what to hold next. The first call opens the account."""
    refuse_to_replace(orders_file, [account, *data, holdings, *(signals or ()), *(imports or ())])
    if orders_file and orders_file.suffix.lower() in (".xlsx", ".xls", ".json", ".parquet"):
        raise InputError(f"Orders are written as CSV, so name the file {orders_file.stem}.csv.")
    planned: list[Orders | None] = []

    def plan(advice: lf.Advice) -> None:
        if (orders_file or ordering) and not advice.knows_holdings:
            raise InputError(
                f"There is no account at {account}, and orders need your holdings." if advice.opened
                else "Orders need your holdings: pass --holdings or --cash, or record them."
            )  # fmt: skip
        planned.append(
            advice.orders(fractional=fractional, **ordering) if advice.knows_holdings else None
        )

    for key in changes.keys() & {"accept", "drop"}:
        changes[key] = [name for text in changes[key] for name in names_in(text) or ()]
    changes["rename"] = dict(map(_old_and_new, changes.get("rename", ())))
    with terminal.progress_bar() as show:
        advice = lf.Account(account).update(
            *data,
            strategy=spec,
            fee=None if fee is None else fee_of(fee),
            signals=signals,
            correct=correct,
            holdings=_holdings(holdings),
            progress=partial(show, "Replaying"),
            before_saving=plan,
            **changes | trading | reading,
        )
    orders = planned[-1]
    notices = [*advice.notices, *(orders.notices if orders else ())]
    terminal.notify([advice.reading], "Read ")
    terminal.notify(notices)
    if orders and orders_file:
        orders.to_csv(orders_file)
    if as_json:
        terminal.print_json(_document(advice, orders) | {"notices": notices})
    else:
        _print_advice(account, advice, orders, ordering.get("withdraw", 0))


def refuse_to_replace(written: Path | None, read: Iterable[Any]) -> None:
    if written and os.path.realpath(written) in (os.path.realpath(own) for own in read if own):
        raise InputError(f"{written} is read by this command, and would be overwritten.")


def _holdings(text: str | None) -> Any:
    if text and "=" in text and not os.path.isfile(text):  # noqa: PTH113 (it may be too long a name)
        return by_asset("--holdings", text)
    return text or None


def _old_and_new(text: str) -> tuple[str, str]:
    # Tickers such as EURUSD=X have the sign themselves, so it is the middle one that parts them.
    parts = text.split("=")
    if len(parts) % 2:
        raise InputError(f"--rename takes OLD=NEW, not {text!r}.")
    half = len(parts) // 2
    return "=".join(parts[:half]).strip(), "=".join(parts[half:]).strip()


def _document(advice: lf.Advice, orders: "Orders | None") -> dict[str, Any]:
    keys = ("based_on", "next_weights", "trade", "frozen", "new_rows", "opened")
    document = {key: getattr(advice, key) for key in keys} | {"strategy": advice.strategy.spec}
    if orders:
        document |= {"orders": orders.table.reset_index(), "estimated_fee": orders.fee}
        document["cash_left"] = orders.cash_left
    return document


def _print_advice(
    account: Path, advice: lf.Advice, orders: "Orders | None", withdrawn: float
) -> None:
    rows = f"{advice.new_rows:,} new row{'s' * (advice.new_rows != 1)}"
    terminal.say(f"{account}: {'opened with ' * advice.opened}{advice.strategy.spec}, {rows}.")
    title = "Next weights" if advice.trade else "No trade is due. Weights as they stand"
    terminal.print_weights(
        f"{title}, based on {advice.based_on}", advice.next_weights, advice.frozen
    )
    if not orders:
        return
    terminal.say()
    scale = orders.table["value"].abs().sum() + abs(orders.cash_left) + withdrawn
    money = partial(money_text, among=scale)
    lines = [
        (
            "buy" if shares > 0 else "sell",
            str(asset),
            shares_text(abs(shares)),
            price_text(price),
            money(abs(value)),
            money(fee),
        )
        for asset, shares, price, value, fee in orders.table.itertuples()
    ]
    if lines:
        terminal.print_table(("order", "asset", "shares", "price", "value", "fee"), lines, (0, 1))
    total = f"Estimated fee {money(orders.fee)}" if lines else "No orders"
    after = f" after withdrawing {money(withdrawn)}" if withdrawn else ""
    terminal.say(f"{total}; cash left {money(orders.cash_left)}{after}.")


@with_flags(reading=SPELLING)
def record(
    account: AccountFile,
    file: Annotated[
        Path | None,
        Argument(metavar="FILE", help="Columns: date,event,asset,shares,price,amount,fee[,id]."),
    ] = None,
    correct: Annotated[
        bool, Option("--correct", help="Replace entries that have the same id.")
    ] = False,
    void: Annotated[
        list[int] | None, Option(metavar="ENTRY", help="Take back this entry. May be repeated.")
    ] = None,
    as_json: AsJson = False,
    *,
    reading: Flags,
) -> None:
    """Record what really happened: fills, money in and out, dividends, fees and splits."""
    if not (file or void):
        raise InputError("Give a file of events, or --void with the number of an entry.")
    receipt = lf.Account(account).record(file, correct=correct, void=void or (), **reading)
    terminal.notify(receipt.notices)
    if as_json:
        terminal.print_json(vars(receipt))
        return
    counts = [f"{receipt.recorded:,} event{'s' * (receipt.recorded != 1)} recorded"]
    counts += [f"{receipt.repeated:,} known already"] * bool(receipt.repeated)
    counts += [f"{receipt.voided:,} voided"] * bool(receipt.voided)
    held = f"{len(receipt.holdings)} position{'s' * (len(receipt.holdings) != 1)}"
    cash = money_text(receipt.cash, abs(receipt.value))
    terminal.say(f"{account}: {', '.join(counts)}. Now {held} and {cash} in cash.")
