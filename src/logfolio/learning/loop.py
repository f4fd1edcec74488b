"""The one loop that takes a strategy through a block of periods."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.clock import nanoseconds
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import (
    copy,
    copy_and_survey,
    dot,
    fill,
    largest,
    scale,
    smallest,
    total,
)
from logfolio.numerics.simplex import drift, make_room

SMALLEST_TOP = 1e-120
"""A row is scaled up until its largest entry passes this, so that w.x keeps its digits."""
RESCALING = 2.0**32
LONGEST_CALL = 200_000_000
"""Nanoseconds after which a loop returns, so that Python can hear Ctrl-C."""
UNTIMED_ROWS = 16
"""The clock is read at ever longer gaps, up to so many rows."""


class Now(NamedTuple):
    """What a step is told."""

    period: int
    """Counted from 1."""
    relatives: Array
    """Never NaN, and never all zero."""
    holdings: Array
    """The drifted holdings, where books report them; else zeros."""
    signals: Array
    """Those that the strategy reads, one after the other."""


class Round(NamedTuple):
    """The arrays of the round in play, which every learner has."""

    weights: Array
    relatives: Array
    holdings: Array
    credit: Array
    """The growth credited to each asset during its present gap; 0 before its first value."""
    scalars: Scalars
    signals: Array = np.empty((1, 0))
    """A row for each row of the block in play, or a single empty one."""


type Step = Callable[[Any, Now, Array], Any]
"""step(state, now, w) writes the next weights to `w`. A true result asks for
`between_periods` before the next."""

type Report = Callable[[Any, int, Array], None]
"""report(books, t, holdings) writes the holdings at the end of row `t`."""

type Loop = Callable[[Array, int, int, Array, Array, Round, Any, Any], int]


def new_round(weights: Array, credit: float) -> Round:
    size = len(weights)
    sums = scalars(periods=0, floor=1.0, gaps=False, settled=False, paused=False)
    return Round(weights, np.zeros(size), np.zeros(size), np.full(size, credit), sums)


def resized_round(old: Round, source: Array, newcomers: Array) -> Round:
    """For the assets whose former places are `source`, or -1 at `newcomers`."""
    lines = np.empty((4, len(source)))
    _carry_round(old.weights, old.credit, source, newcomers, lines)
    old.scalars["gaps"] = True
    return Round(lines[0], lines[1], lines[2], lines[3], old.scalars)


@kernel
def _carry_round(
    weights: Array, credit: Array, source: Array, newcomers: Array, lines: Array
) -> None:
    for i in range(len(source)):
        was = np.uint64(max(source[i], 0))
        lines[0, i], lines[3, i] = weights[was], credit[was] if source[i] >= 0 else 1.0
    make_room(lines[0], newcomers)
    fill(lines[2], 0.0)


def loop_over(step: Step, report: Report, from_holdings: bool) -> Loop:
    """The function that applies `step` to some rows of a block. It may be compiled or not.

    It writes the weights after each row to `out`, and what the row showed to `past`, unless
    those are empty. It returns the row that it reached, which may be short of `stop`,
    negated if the step asked to pause.
    """

    def loop(
        block: Array,
        start: int,
        stop: int,
        out: Array,
        past: Array,
        played: Round,
        state: Any,
        books: Any,
    ) -> int:
        deadline, timed = nanoseconds() + LONGEST_CALL if stop - start > 1 else 0, start + 1
        for t in range(max(start, 0), stop):  # Spares each row the test for a negative index.
            if t == timed:
                if nanoseconds() > deadline:
                    return t
                timed += min(t - start, UNTIMED_ROWS)
            report(books, t, played.holdings)
            period = _see(block[t], played, past, from_holdings)
            signals = played.signals[min(t, len(played.signals) - 1)]
            now = Now(period, played.relatives, played.holdings, signals)
            paused = step(state, now, played.weights)
            if len(out):
                copy(played.weights, out[t])
            if paused:
                played.scalars["paused"] = True
                return -t - 1
        return stop

    return loop


def planned(play: Loop, plan: Callable[[Any, Array, Round, slice], Any], chunk: int) -> Loop:
    """For a strategy whose parts run ahead. Before each `chunk` of rows, `plan(state, block,
    played, rows)` advances them, and gives the state with which `play` then takes those rows."""

    def loop(block: Array, start: int, stop: int, out: Array, past: Array, *rest: Any) -> int:
        played, state, books = rest
        for first in range(start, stop, chunk):
            end = min(first + chunk, stop)
            proposals, reached = plan(state, block, played, slice(first, end)), first
            while reached < end:
                reached = play(block, reached, end, out, past, played, proposals, books)
        return stop

    return loop


@inline_kernel
def no_report(books: Any, t: int, holdings: Array) -> None:
    """For a learner that runs ahead of the books, or has none."""


@kernel
def report_again(past: Array, t: int, holdings: Array) -> None:
    """For a replay of what `past` has kept."""
    copy(past[t, 1 + len(holdings) :], holdings)


@kernel
def play_proposals(proposals: tuple[Array, int], now: Now, w: Array) -> None:
    """The step of a strategy that has worked out a block's weights, after so many periods."""
    weights, periods = proposals
    copy(weights[now.period - periods - 1], w)


@inline_kernel
def _see(row: Array, played: Round, past: Array, from_holdings: bool) -> int:
    x, sums = played.relatives, played.scalars
    low, top, mass = copy_and_survey(row, x)
    if not sums.settled or math.isnan(mass):
        _fill_gaps(played)
        low, top = smallest(x), largest(x)
    if top == 0.0:  # Everyone is ruined alike, which teaches nothing.
        fill(x, 1.0)
    elif low < sums.floor * top or top < SMALLEST_TOP:
        sums.floor = min(sums.floor, low / top)
        while top < SMALLEST_TOP:
            scale(x, RESCALING)
            top *= RESCALING
    if len(past):
        _remember(played, past[sums.periods])
    if from_holdings:
        _hand_over_holdings(played)
    sums.periods += 1
    return int(sums.periods)


@kernel
def _fill_gaps(played: Round) -> None:
    # An absent asset is credited with the portfolio's own return. The credit is taken
    # back from its move across the gap, so that the gap as a whole is neutral too.
    x, credit = played.relatives, played.credit
    for i in range(len(x)):
        moved = x[i] / credit[i] if credit[i] > 0.0 else x[i]
        x[i] = 1e300 if (moved > 1e300) & (moved != x[i]) else moved
    own, played.scalars.settled = _own_return(played.weights, x)
    played.scalars.gaps |= not played.scalars.settled
    for i in range(len(x)):
        absent, grown = math.isnan(x[i]), min(credit[i] * own, 1e100)
        credit[i] = grown if absent else 1.0
        x[i] = own if absent else x[i]


@vector_kernel
def _own_return(w: Array, x: Array) -> tuple[float, bool]:
    """Over the assets that are quoted, and whether all are."""
    earned = invested = plain = quoted = 0.0
    for i in range(len(x)):
        absent, weight = math.isnan(x[i]), w[i]
        value = 0.0 if absent else x[i]
        earned += weight * value
        invested += 0.0 if absent else weight
        plain += value
        quoted += 0.0 if absent else 1.0
    own = earned / invested if invested > 1e-200 else plain / quoted if quoted else 1.0
    return own, quoted == len(x)


@kernel
def _remember(played: Round, line: Array) -> None:
    # The portfolio's own return, and where there is room the row and the holdings.
    size = len(played.weights)
    line[0] = dot(played.weights, played.relatives)
    if len(line) > 1:
        copy(played.relatives, line[1:])
        copy(played.holdings, line[1 + size :])


@kernel
def _hand_over_holdings(played: Round) -> None:
    held = total(played.holdings)
    if held > 0.0:
        for i in range(len(played.weights)):
            played.weights[i] = played.holdings[i] / held
    else:
        drift(played.weights, played.relatives)


@vector_kernel
def count_impossible(block: Array) -> int:
    """How many relatives are negative or infinite."""
    count = 0
    for t in range(len(block)):
        for i in range(block.shape[1]):
            count += (block[t, i] < 0.0) | (block[t, i] == math.inf)
    return count
