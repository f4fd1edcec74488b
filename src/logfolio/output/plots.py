"""Drawing named series on Matplotlib axes, in one style. Nothing here knows of backtests."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.core.errors import require
from logfolio.output.formatting import round_wealth_text, shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Style = dict[str, Any]

BINS = 500
"""Longer series are thinned to about the resolution of a screen."""
WEIGHT_BINS = 125
"""Weights are averaged more coarsely, or those of a busy strategy would be noise."""
MOST_STACKED = 10
MOST_LABELLED = 20
MOST_BARS = 100
LOG_LOST = math.log(0.01)
"""Below this, wealth is as good as lost, and not worth the room on an axis."""
_GREYS = {
    "buy-and-hold": ("0.55", "-"),
    "crp": ("0.45", "--"),
    "best-asset": ("0.75", "-"),
    "best-crp": ("0.1", ":"),
}


def axes(ax: "Axes | None") -> "Axes":
    """The given axes, or those of a new figure."""
    if ax is None:
        require("matplotlib", "plot")
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")[1]
    return ax


def styles(names: Sequence[str], benchmark: str | None = None) -> list[Style]:
    """A line's label and looks for each name: the benchmark black, and plain portfolios grey."""
    found, colours = [], 0
    for name, label in zip(names, labels(names, 30), strict=True):
        if name == benchmark:
            found.append({"label": label, "color": "0.1", "lw": 0.8, "zorder": 2.1})
        elif name in _GREYS and len(names) > 1:
            grey, dashes = _GREYS[name]
            found.append({"label": label, "color": grey, "ls": dashes, "lw": 0.9, "zorder": 1.9})
        else:
            found.append({"label": label, "color": f"C{colours}", "lw": 1.3})
            colours += 1
    return found


def labels(names: Sequence[object], most: int = 18) -> list[str]:
    """Short names, numbered if shortening has made some alike."""
    short = [shortened(name, most) for name in names]
    if len(set(short)) < len(set(map(str, names))):
        short = [f"{at}. {text}" for at, text in enumerate(short, 1)]
    # Matplotlib leaves a label that begins with an underscore out of the legend.
    return [" " * text.startswith("_") + text for text in short]


def draw_wealth(
    ax: "Axes", index: "pd.Index[Any]", log_wealths: Sequence[Array], looks: Sequence[Style]
) -> "Axes":
    """Each period's log wealth, on a log scale."""
    curves = [extremes(logs) for logs in log_wealths]
    viable = [logs for _, logs in curves if logs[-1] > LOG_LOST]
    floor = min(LOG_LOST, *(logs.min() for logs in viable)) if viable else -math.inf
    marked = [
        style | {"label": f"{style['label']} (ends at {round_wealth_text(logs[-1])})"}
        if logs[-1] < floor
        else style
        for (_, logs), style in zip(curves, looks, strict=True)
    ]
    xs = [times(index, at) for at, _ in curves]
    _draw_logs(ax, xs, [logs for _, logs in curves], marked, floor)
    return finish(ax, index, "wealth")


def draw_final_wealth(
    ax: "Axes", x: Array, log_wealths: Sequence[Array], looks: Sequence[Style], varied: str
) -> "Axes":
    """Final log wealth against something that was varied."""
    floor = LOG_LOST if np.max(log_wealths) > LOG_LOST else -math.inf
    _draw_logs(ax, [x] * len(looks), log_wealths, [{"marker": ".", **s} for s in looks], floor)
    ax.set_xlabel(varied)
    return finish(ax, None, "final wealth")


def _draw_logs(
    ax: "Axes", xs: Sequence[Array], logs: Sequence[Array], looks: Sequence[Style], floor: float
) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    known = np.concatenate([curve[np.isfinite(curve)] for curve in logs])
    shown = np.maximum(known, floor) if len(known) else np.zeros(1)
    height: Any = np.exp
    if np.abs(shown).max() > 230:  # Wealth itself would overflow the axis, so plot its exponent.
        ax.yaxis.set_major_formatter(FuncFormatter(lambda power, _: f"1e{power:.0f}"))
        height = (1 / np.log(10)).__mul__
    else:
        ax.set_yscale("log")
        if np.ptp(shown) < 6:
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if np.ptp(shown) > 2 else "all"))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda wealth, _: f"{wealth:,g}"))
        ax.yaxis.set_minor_formatter(NullFormatter())
    for x, curve, style in zip(xs, logs, looks, strict=True):
        ax.plot(x, height(np.where(np.isfinite(curve), curve.clip(floor - 200), np.nan)), **style)
    if len(known) and known.min() < floor:
        ax.set_ylim(height(floor), height(shown.max() + 0.05 * np.ptp(shown) + 0.01))


def draw_percents(
    ax: "Axes",
    index: "pd.Index[Any]",
    shares: Sequence[Array],
    looks: Sequence[Style],
    quantity: str,
) -> "Axes":
    """A line for each series of shares. One that is not known is NaN."""
    for values, style in zip(shares, looks, strict=True):
        known = np.flatnonzero(np.isfinite(values))
        at, thinned = extremes(values[known])
        ax.plot(times(index, known[at]), 100 * thinned, **_thin(style))
    return finish(ax, index, f"{quantity} (%)")


def draw_bars(ax: "Axes", x: Array, shares: Sequence[Array], looks: Sequence[Style]) -> None:
    """Shares in percent, side by side at each whole number of `x`. Too many become lines."""
    from matplotlib.ticker import MaxNLocator

    width = 0.8 / len(shares)
    for at, (values, style) in enumerate(zip(shares, looks, strict=True)):
        heights = np.where(np.abs(values) < 1e100, 100 * values, np.nan)
        if len(x) > MOST_BARS:
            kept, heights = extremes(heights)
            ax.plot(x[kept], heights, **_thin(style))
        else:
            left = x - 0.4 + at * width
            ax.bar(left, heights, width, align="edge", color=style["color"], label=style["label"])
    ax.axhline(0, color="0.3", lw=0.6)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.margins(x=0.01)


def _thin(style: Style) -> Style:
    return style | {"lw": 0.9}


def draw_parts(ax: "Axes", names: Sequence[object], values: Array, quantity: str) -> "Axes":
    """A named bar for each value, from the top down."""
    finite = np.where(np.isfinite(values), values, 0.0)
    ax.barh(range(len(names)), finite, color=np.where(values < 0, "C3", "C0"))
    texts = [t + " (ruin)" * bool(np.isinf(v)) for t, v in zip(labels(names), values, strict=True)]
    ax.set_yticks(range(len(names)), texts, fontsize=9, parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.axvline(0, color="0.3", lw=0.6)
    ax.set_xlabel(quantity)
    finish(ax, None, "").grid(False, axis="y")
    return ax


def draw_shares(ax: "Axes", table: pd.DataFrame, quantity: str, holders: str) -> "Axes":
    """Shares of a whole over time: stacked for a few columns, as a heat map for many."""
    held, index = table.to_numpy(), table.index
    starts = _bin_edges(len(held), WEIGHT_BINS)
    means = 100 * np.add.reduceat(held, starts[:-1]) / np.diff(starts)[:, None]
    edges = times(index, np.minimum(starts, len(held) - 1))
    quantity += " (%)" + (", smoothed" if len(held) >= 1.5 * len(means) else "")
    if held.shape[1] <= MOST_STACKED:
        names = labels(list(table.columns), 28)
        ax.stackplot(edges, np.vstack([means, means[-1:]]).T, labels=names, step="post")
        ax.set_ylim(0, 100)
        return finish(ax, index, quantity)
    order = np.argsort(-means.mean(axis=0), kind="stable")
    top = np.quantile(means[means > 0], 0.99) if means.any() else None
    rows = np.arange(len(order) + 1) - 0.5
    mesh = ax.pcolormesh(edges, rows, means[:, order].T, vmax=top, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=quantity, extend="max")
    ticks = np.arange(0, len(order), math.ceil(len(order) / MOST_LABELLED))
    ax.set_yticks(ticks, labels(list(table.columns[order[ticks]])), fontsize=8, parse_math=False)
    ax.invert_yaxis()
    _time_axis(ax, index)
    ax.set_ylabel(f"{holders}, most held first")
    return ax


def _bin_edges(length: int, bins: int = BINS) -> Array:
    return np.unique(np.linspace(0, length, bins + 1).astype(int))


def extremes(values: Array) -> tuple[Array, Array]:
    """The positions and values of each bin's low and high, so that no spike is lost."""
    at = {0, len(values) - 1} if len(values) else set()
    for start, stop in pairwise(_bin_edges(len(values))):
        at |= {start + values[start:stop].argmin(), start + values[start:stop].argmax()}
    positions = np.array(sorted(at), int)
    return positions, values[positions]


def times(index: "pd.Index[Any]", at: Array | None = None) -> Array:
    found: Array
    if isinstance(index, pd.DatetimeIndex):
        found = index.tz_localize(None).to_numpy()
    else:
        found = index.to_numpy() if index.dtype.kind in "iuf" else np.arange(len(index))
    return np.asarray(found if at is None else found[at])


def _time_axis(ax: "Axes", index: "pd.Index[Any]") -> None:
    if isinstance(index, pd.DatetimeIndex):
        from matplotlib import dates

        calendar: Any = dates
        locator = calendar.AutoDateLocator(minticks=3, maxticks=8)
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(calendar.ConciseDateFormatter(locator))
    else:
        ax.set_xlabel("period")
    ax.margins(x=0)


def finish(ax: "Axes", index: "pd.Index[Any] | None", quantity: str) -> "Axes":
    """Give the axes their labels, grid and legend. With an `index`, x is time."""
    if index is not None:
        _time_axis(ax, index)
    ax.set_ylabel(quantity)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    if texts := ax.get_legend_handles_labels()[1]:
        columns = _legend_columns(texts, inches=ax.bbox.width / ax.figure.dpi)
        legend = ax.legend(
            loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, fontsize=9,
            handlelength=1.4, columnspacing=1.0, handletextpad=0.5, borderaxespad=0.1,
        )  # fmt: skip
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax


def _legend_columns(texts: Sequence[str], inches: float) -> int:
    """The most that fit side by side, at about 15 letters to the inch."""
    widths = np.array([len(text) + 6 for text in texts])
    for count in range(min(5, len(texts)), 1, -1):
        if sum(column.max() for column in np.array_split(widths, count)) <= 15 * inches:
            return count
    return 1
