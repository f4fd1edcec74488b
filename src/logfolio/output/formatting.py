"""Figures and names as people read them, in the terminal, a notebook and the report."""

import html
import math
import re
from collections.abc import Callable, Container, Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from logfolio.data.market import Market

SMALLEST_SHOWN = 5e-5
MARKS = _FROZEN, _WAITING = " (frozen)", " (waiting)"


def printable(name: object) -> str:
    """Users' text without the control characters that a terminal or XML would act on."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(name))


def pieces(spec: str) -> list[str]:
    """A spec cut where a line may break.

    >>> pieces("mix:members=crp+eg,shares=0.9+0.1")
    ['mix:', 'members=', 'crp+', 'eg,', 'shares=', '0.9+', '0.1']
    """
    return re.split(r"(?<=[:,+= ])(?=.)", spec)


def shortened(name: object, most: int) -> str:
    """Long names lose their middle, since those of one kind differ most at the end."""
    text = printable(name)
    return text if len(text) <= most else text[: most // 2] + "…" + text[-((most - 1) // 2) :]


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def wealth_text(log_wealth: float) -> str:
    """Six digits of wealth, also where it overflows.

    >>> wealth_text(math.log(27.08757)), wealth_text(1000), wealth_text(-math.inf)
    ('27.0876', '1.970e+434', 'ruined')
    """
    if log_wealth == -math.inf:
        return "ruined"
    if -7 < log_wealth < 13.8:
        return f"{math.exp(log_wealth):#.6g}".removesuffix(".")
    exponent, fraction = divmod(log_wealth / math.log(10) + 1e-12, 1)
    return f"{min(10**fraction, 9.999):.3f}e{exponent:+03.0f}"


def round_wealth_text(log_wealth: float) -> str:
    """Wealth as a sentence gives it.

    >>> [round_wealth_text(math.log(wealth)) for wealth in (2728.4, 43.21, 1.0234, 3e-9)]
    ['2,728', '43.2', '1.023', '3.0e-09']
    """
    if log_wealth == -math.inf:
        return "0"
    if not -7 < log_wealth < 13.8:
        return re.sub(r"\d\de", "e", wealth_text(log_wealth))
    wealth = math.exp(log_wealth)
    return f"{wealth:,.0f}" if wealth >= 99.9 else f"{wealth:#.{4 if 1 <= wealth < 2 else 3}g}"


def number_text(value: float | None, digits: int = 2) -> str:
    if value is None or is_missing(value):
        return "-"
    return f"{value:z.{digits}f}" if abs(value) < 1e5 else f"{value:.2e}"


def percent_text(value: float | None, digits: int = 1) -> str:
    return "-" if value is None or is_missing(value) else number_text(100 * value, digits) + "%"


def headline(market: "Market") -> str:
    last = market.summary()["last"]
    periods = counted(market.periods, "period") + (f" to {last}" if last else "")
    per_year = f"{market.periods_per_year:,.2f}".rstrip("0").removesuffix(".")
    return f"{market.name}: {counted(market.n_assets, 'asset')}, {periods}, {per_year} a year."


def notes_of(markets: Iterable["Market"]) -> list[str]:
    """Their notes, each once. One that is not about them all says which it is about."""
    about: dict[str, list[str]] = {}
    distinct = dict.fromkeys(markets)
    for market in distinct:
        for note in market.notes:
            about.setdefault(note, []).append(market.name)
    return [
        note if len(names) >= len(distinct) else f"{', '.join(names)}: {note}"
        for note, names in about.items()
    ]


def holdings(weights: Any, frozen: Container[Any] = ()) -> list[tuple[str, float]]:
    """A Series of weights, largest first, with frozen assets marked and then any idle cash."""
    held = weights[weights >= SMALLEST_SHOWN].sort_values(ascending=False, kind="stable")
    entries = [(printable(a) + _FROZEN * (a in frozen), share) for a, share in held.items()]
    waiting = 1 - float(weights.sum())
    return entries + [("cash" + _WAITING, waiting)] * (waiting >= SMALLEST_SHOWN)


def _wealth_cell(log_wealth: float | None) -> str:
    return "-" if log_wealth is None or is_missing(log_wealth) else wealth_text(log_wealth)


COLUMNS: dict[str, Callable[[Mapping[str, Any]], str]] = {
    "strategy": lambda row: printable(row["strategy"]),
    "wealth": lambda row: _wealth_cell(row["log_wealth"]),
    "floor": lambda row: _wealth_cell(row.get("log_floor")),
    "regret": lambda row: number_text(row["regret"], 3),
    "bound": lambda row: number_text(row["regret_bound"], 1),
    "CAGR": lambda row: percent_text(row["cagr"]),
    "volatility": lambda row: percent_text(row["volatility"]),
    "Sharpe": lambda row: number_text(row["sharpe"]),
    "Sortino": lambda row: number_text(row["sortino"]),
    "drawdown": lambda row: percent_text(row["max_drawdown"]),
    "Calmar": lambda row: number_text(row["calmar"]),
    "turnover": lambda row: number_text(row["turnover"], 1),
    "breach": lambda row: percent_text(row.get("largest_breach"), 2),
    "alpha": lambda row: percent_text(row.get("alpha")),
    "t": lambda row: number_text(row.get("t_statistic")),
    "beta": lambda row: number_text(row.get("beta")),
    "info ratio": lambda row: number_text(row.get("information_ratio")),
    "tracking": lambda row: percent_text(row.get("tracking_error")),
    "wins": lambda row: percent_text(row.get("win_ratio")),
}
"""How each column of a results table is written, from `Comparison.rows`."""
RELATIVE = ("strategy", "alpha", "t", "beta", "info ratio", "tracking", "wins")
ABSOLUTE = tuple(title for title in COLUMNS if title not in RELATIVE[1:])
_IF_ANY = {"floor": "log_floor", "breach": "largest_breach"}


def cells(
    summaries: Iterable[Mapping[str, Any]], titles: Iterable[str] = ABSOLUTE
) -> tuple[list[str], list[list[str]]]:
    """A table's titles and rows. Floors and breaches get a column only where there are some."""
    rows = list(summaries)
    shown = [t for t in titles if t not in _IF_ANY or any(_IF_ANY[t] in row for row in rows)]
    return shown, [[COLUMNS[title](row) for title in shown] for row in rows]


def html_table(summaries: Iterable[Mapping[str, Any]]) -> str:
    titles, rows = cells(summaries)
    head = "".join(f"<th>{title}</th>" for title in titles)
    lines = ("".join(f"<td>{html.escape(cell)}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
