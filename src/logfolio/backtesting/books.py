"""The simulator: trades, fees and drift. No strategy computes its own wealth.

Every array here has an entry for each listed asset, and none for the others.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from logfolio.backtesting.compliance import Compliance, comply, is_in_breach, note_breach
from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, steady_kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import copy, dot, fill, largest, scale, total
from logfolio.numerics.fees import after_fees

TRADE, COMPLY = 1, 2
"""What may be due at a moment: to trade to the target, and to be within the limits."""

ENTRY = np.dtype((np.record, [(name, float) for name in ("growth", "kept", "traded", "log_scale")]))
"""A period in the books. Trading `traded` of wealth left the share `kept` after fees. Prices
then multiplied it by `growth` exp(`log_scale`), whose second factor is 1 short of underflow."""


class Block(NamedTuple):
    """Some periods of a market. `due` and `frozen` may have one more row, for a last moment."""

    relatives: Array
    frozen: Array | None
    """Which assets cannot be traded as each period begins; None for a market without gaps."""
    due: Array
    first: int
    """The number of its first period in the market, from 0."""
    actual: Array
    """What was really held at its end, to replace the books' own holdings; or empty."""


class Page(NamedTuple):
    """What the books write of a block."""

    weights: Array
    entries: Array


class Books(NamedTuple):
    holdings: Array
    """Shares of wealth by asset."""
    fee: Array
    tradable: Array
    """Scratch: the holdings that are not frozen."""
    scalars: Scalars


def new_books(fee: Array, band: float, fully_invested: bool) -> Books:
    sums = scalars(
        band=band,
        fully_invested=fully_invested,  # If not, what a target lacks of 1 is meant as cash.
        charges_fees=bool(fee.any()),
        cash=1.0,
        homeless=True,  # The cash is to be invested at once, whatever the schedule.
        sold=0.0,  # What was sold at a delisting since the last period,
        owed=0.0,  # and the fee for that.
    )
    return Books(np.zeros(len(fee)), fee, np.zeros(len(fee)), sums)


@steady_kernel
def carry_books(old: Books, source: Array, fees: Array, positions: Array, new: Books) -> None:
    """Move the holdings to a new universe, and sell those that have left it."""
    sums, left = new.scalars, old.holdings
    for i in range(len(source)):
        new.fee[i] = fees[np.uint64(positions[i])]
        if source[i] >= 0:
            was = np.uint64(source[i])  # Unsigned, which spares the test for a negative index.
            new.holdings[i], left[was] = left[was], 0.0
        else:
            new.holdings[i] = 0.0
    sums.charges_fees = total(new.fee) > 0.0
    sold = total(left)
    if sold > 0.0:
        owed = dot(left, old.fee)
        sums.sold, sums.owed, sums.cash = (
            sums.sold + sold,
            sums.owed + owed,
            sums.cash + sold - owed,
        )
        sums.homeless = True


@steady_kernel
def book(
    books: Books,
    limits: Compliance | None,
    frozen: Array | None,
    block: Block,
    targets: Array,
    page: Page,
    start: int,
    stop: int,
) -> None:
    """Trade at each of these moments, then let prices move.

    At a last moment, which no period follows, the trade is only written down.
    """
    sums = books.scalars
    for t in range(max(start, 0), stop):  # Spares each row the test for a negative index.
        held, entry = page.weights[t], page.entries[t]
        entry.kept, entry.traded, cash, homeless = _trade(
            books, limits, frozen, t, block.due[t], targets[t], held
        )
        if t == len(block.relatives):
            return
        if limits is not None:
            note_breach(limits, frozen, held, entry.traded == 0.0 or block.due[t] == TRADE, cash)
        sums.cash, sums.homeless, sums.sold, sums.owed = cash, homeless, 0.0, 0.0
        _drift(books, frozen, held, block.relatives[t], entry)
        if limits is not None and len(limits.log_floor):
            limits.scalars.log_wealth += math.log(entry.kept * entry.growth) + entry.log_scale
    if len(block.actual) and stop == len(block.relatives):
        set_holdings(books, block.actual)


@kernel
def set_holdings(books: Books, holdings: Array) -> None:
    """Take these shares of wealth as held, and the rest as cash that can wait."""
    sums = books.scalars
    copy(holdings, books.holdings)
    sums.cash, sums.sold, sums.owed = max(0.0, 1.0 - total(holdings)), 0.0, 0.0
    sums.homeless = sums.cash == 1.0


@inline_kernel
def _trade(
    books: Books,
    limits: Compliance | None,
    frozen: Array | None,
    t: int,
    due: int,
    target: Array,
    held: Array,
) -> tuple[float, float, float, bool]:
    # Sets `held`, and returns `kept`, `traded`, the cash, and whether that is homeless.
    sums, holdings = books.scalars, books.holdings
    forced = sums.homeless
    if limits is not None and due & COMPLY and (sums.band > 0.0 or not due & TRADE):
        forced |= is_in_breach(limits, frozen, t, holdings)
    if forced or due & TRADE:
        before, free, stuck = holdings, 1.0 - sums.owed, False
        copy(target, held)
        spare = 0.0 if sums.fully_invested else _remainder(held)
        if frozen is not None:
            before = books.tradable
            free, spare, stuck = _spread_over_quoted(books, frozen[t], held, spare)
        if limits is not None and due != TRADE and not stuck:
            comply(
                limits, frozen, t, holdings, before, books.fee, free, sums.owed, spare, target, held
            )
            spare = _remainder(held)
        if forced or sums.band == 0.0 or _is_outside(sums.band, free, held, before):
            invested = after_fees(free, held, before, books.fee) if sums.charges_fees else free
            kept = 1.0 - sums.owed - (free - invested)
            traded = sums.sold + _distance(invested, held, before)
            if frozen is not None:
                for i in range(len(held)):
                    held[i] = (holdings[i] if frozen[t, i] else invested * held[i]) / kept
            return kept, traded, invested * spare / kept, stuck and free > 0.0
    copy(holdings, held)
    return 1.0, 0.0, sums.cash, False


@kernel
def _remainder(weights: Array) -> float:
    rest = 1.0 - total(weights)
    return rest if rest > 1e-12 else 0.0


@vector_kernel
def _spread_over_quoted(
    books: Books, frozen: Array, target: Array, spare: float
) -> tuple[float, float, bool]:
    # Makes `target` and `spare` shares of the wealth that is not frozen. Returns that wealth,
    # `spare`, and whether nothing at all is quoted.
    before, cash = books.tradable, books.scalars.cash
    quoted = 0
    for i in range(len(target)):
        before[i] = 0.0 if frozen[i] else books.holdings[i]
        target[i] = 0.0 if frozen[i] else target[i]
        quoted += not frozen[i]
    free, wanted = cash + total(before), spare + total(target)
    if not quoted:
        return free, 1.0, True
    if not wanted > 1e-12 * free:  # It may be rounding. Keep what is held, and spread any cash.
        for i in range(len(target)):
            target[i] += 0.0 if frozen[i] else before[i] + cash / quoted
        wanted = total(target)
    if wanted > 0.0:
        for i in range(len(target)):
            target[i] /= wanted
        spare /= wanted
    return free, spare, False


@vector_kernel
def _is_outside(band: float, free: float, target: Array, before: Array) -> bool:
    outside = 0
    for i in range(len(target)):
        outside += abs(free * target[i] - before[i]) > band
    return outside > 0


@vector_kernel
def _distance(wealth: float, target: Array, before: Array) -> float:
    result = 0.0
    for i in range(len(target)):
        result += abs(wealth * target[i] - before[i])
    return result


@inline_kernel
def _drift(books: Books, frozen: Array | None, held: Array, x: Array, entry: Any) -> None:
    sums, holdings = books.scalars, books.holdings
    if frozen is not None:  # A price without a quote stays where it was.
        for i in range(len(x)):
            books.tradable[i] = 1.0 if math.isnan(x[i]) else x[i]
        x = books.tradable
    entry.growth, entry.log_scale = dot(held, x) + sums.cash, 0.0
    if entry.growth > 1e-280:
        growth = entry.growth
        for i in range(len(x)):
            holdings[i] = held[i] * x[i] / growth
        sums.cash /= growth
    else:
        entry.growth, entry.log_scale = _drift_in_logs(books, held, x)


@kernel
def _drift_in_logs(books: Books, held: Array, x: Array) -> tuple[float, float]:
    logs = books.holdings
    for i in range(len(x)):
        logs[i] = math.log(held[i]) + math.log(x[i])
    top = largest(logs)
    books.scalars.cash = 0.0
    if top == -math.inf:  # Ruin. The weights go on as if from cash, though wealth stays 0.
        fill(logs, 0.0)
        books.scalars.cash, books.scalars.homeless = 1.0, True
        return 0.0, 0.0
    for i in range(len(x)):
        logs[i] = math.exp(logs[i] - top)
    growth = total(logs)
    scale(logs, 1.0 / growth)
    return growth, top


def log_growth_of(entries: Array, after_fees: bool = True) -> Array:
    logs = entries["growth"] * (entries["kept"] if after_fees else 1.0)
    with np.errstate(divide="ignore"):
        np.log(logs, out=logs)
    logs += entries["log_scale"]
    return np.asarray(logs)
