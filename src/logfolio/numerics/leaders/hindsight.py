"""The best constant portfolio within a region, by Newton's method on a working set.

The relatives are read in pieces and never copied whole. Curvature is formed only for the
assets that are between their limits or close to leaving them. L1 and L2 are in
docs/numerics.md.
"""

import math
from collections.abc import Iterator

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.leaders.qp import new_active_set, solve_qp
from logfolio.numerics.limited.qp import new_face, solve_qp_within
from logfolio.numerics.limited.shape import best_corner, by_group, inner_point, tightened
from logfolio.numerics.region import Region

PIECE = 1 << 16
"""Relatives that are handled together, so that they stay in the processor's cache."""

CANDIDATES = 64
"""How many assets at each of their two limits join the working set at first."""

MOST_STEPS = 200


def without_gaps(relatives: Array) -> Array:
    """A copy with 1 for NaN, which carries each price forward."""
    filled = np.empty(relatives.shape)
    _fill(relatives.ravel(), filled.ravel())
    return filled


@kernel
def _fill(relatives: Array, filled: Array) -> None:
    for i in range(len(relatives)):
        filled[i] = 1.0 if math.isnan(relatives[i]) else relatives[i]


class Rows:
    """Relatives with NaN read as 1, and scaled by row where their size demands it."""

    def __init__(self, values: Array, has_gaps: bool, usable: Array) -> None:
        self.values, self.has_gaps, self.usable = values, has_gaps, usable
        self.top: Array | None = None
        """Each row's largest usable entry, if rows are scaled."""
        if np.fmin.reduce(values, None) < 1e-50 or np.fmax.reduce(values, None) > 1e50:
            tops = [x.max(1, where=usable, initial=0) for _, x in self.pieces(0, len(values))]
            self.top = np.concatenate(tops)

    def pieces(
        self, start: int, stop: int, assets: Array | None = None
    ) -> Iterator[tuple[slice, Array]]:
        width = self.values.shape[1] if assets is None else len(assets)
        assets = None if width == self.values.shape[1] else assets
        length = max(PIECE // width, 1 if assets is None else 256)
        for first in range(start, stop, length):
            span = slice(first, min(first + length, stop))
            x = self.values[span] if assets is None else self.values[span].take(assets, 1)
            if self.has_gaps:
                x = without_gaps(x)
            if self.top is not None:
                top = self.top[span, None]
                x = x * (self.usable if assets is None else self.usable[assets])
                # A period that ruins every portfolio does so whatever the weights.
                x = np.divide(x, top, out=np.ones_like(x), where=top > 0)
            yield span, x

    def log_scale(self, stop: int) -> float:
        with np.errstate(divide="ignore"):
            return 0.0 if self.top is None else float(np.log(self.top[:stop]).sum())


class BestConstant:
    """Solves for the first n periods, and starts from that answer for a larger n."""

    def __init__(self, values: Array, has_gaps: bool, region: Region) -> None:
        self.region = region = tightened(region)
        self.rows = Rows(values, has_gaps, region.upper > 0)
        self.weights = inner_point(region)
        self.growth, self.floor = np.empty(len(values)), np.empty(len(values))
        for span, x in self.rows.pieces(0, len(values)):
            self.floor[span] = x @ self.weights / (2 * len(values))  # L2
        self.known: tuple[Array, bool, int] | None = None
        """What `_gain` found at these weights, and for how many rows."""
        self.assets = np.arange(0)
        """The working set."""
        self.curvature, self.curved_rows = np.zeros((0, 0)), 0

    def solve(self, end: int, gap: float) -> tuple[Array, float, float]:
        """The weights, their log wealth, and a proven bound on what it lacks.

        Among portfolios that tie, the weights are the most even of the working set.
        """
        candidates, before, stiffness = CANDIDATES, math.inf, 1e-6
        at_first_corner = False
        for steps in range(MOST_STEPS + 1):
            gain, floored = self._gain(end)
            corner, level = best_corner(self.region, gain)
            lacking = max(float(gain @ (corner - self.weights)), 0.0)
            if at_first_corner:  # It may be the best, and still tie with others.
                lacking, at_first_corner = math.inf, False
            if (lacking <= gap and not floored) or steps == MOST_STEPS:
                break
            if not (steps or len(self.assets)) and len(self._between()) > 2 * candidates:
                self.weights, self.known, at_first_corner = corner, None, True
                continue
            if lacking > 0.1 * before:
                self.curved_rows = 0
                candidates *= 2 if lacking > 0.7 * before else 1
                if lacking < 1e-6 * end and not floored:
                    if lacking >= before and stiffness < 1e-14:
                        break  # What is left is rounding.
                    stiffness *= 0.03
            self._update_curvature(self._working_set(gain - level, candidates), end)
            self._step(gain, end, max(stiffness, 1e-15), lacking, floored)
            before = lacking
        logs = float(np.log(self.growth[:end]).sum()) + self.rows.log_scale(end)
        proven = math.inf if floored else end * math.log1p(lacking / end)  # L1
        return self.weights.copy(), logs, proven

    def _gain(self, end: int) -> tuple[Array, bool]:
        """The log wealth's gradient less a constant, and whether a row is below its floor.

        There the logarithm is continued as a parabola, so that no step meets ruin.
        """
        gain, floored, start = self.known or (np.zeros(len(self.weights)), False, 0)
        for span, x in self.rows.pieces(start, end):
            growth = x @ self.weights
            slope = 1 / np.maximum(growth, self.floor[span], out=self.growth[span])
            if (growth < self.floor[span]).any():
                slope, floored = slope * (2 - growth * slope), True
            gain += slope @ x - len(x)
        self.known = gain, floored, end
        return gain, floored

    def _between(self) -> Array:
        w, region = self.weights, self.region
        return np.flatnonzero((region.lower < w) & (w < region.upper))

    def _working_set(self, advantage: Array, candidates: int) -> Array:
        w, (lower, upper, _, _) = self.weights, self.region
        if len(w) <= candidates:
            return np.flatnonzero(lower < upper)
        chosen = [self._between()]
        for limit, sign in ((lower, -1), (upper, 1)):
            waiting = np.flatnonzero((w == limit) & (lower < upper))
            chosen.append(waiting[np.argsort(sign * advantage[waiting])[:candidates]])
        return np.sort(np.concatenate(chosen))

    def _update_curvature(self, assets: Array, end: int) -> None:
        if not self.curved_rows or not np.array_equal(assets, self.assets):
            self.assets, self.curved_rows = assets, 0
            self.curvature = np.zeros((len(assets), len(assets)))
        for span, x in self.rows.pieces(self.curved_rows, end, assets):
            a = x / self.growth[span, None]
            a -= 1
            self.curvature += a.T @ a
        self.curved_rows = end

    def _step(
        self, gain: Array, end: int, stiffness: float, lacking: float, from_inside: bool
    ) -> None:
        assets, region = self.assets, self.region
        old, part = self.weights[assets], region
        if len(assets) < len(self.weights):
            others = self.weights.copy()
            others[assets] = 0
            part = region.among(assets)._replace(caps=region.caps - by_group(region, others)[:-1])
        # A ridge keeps the program solvable. At first it pulls towards even weights, which
        # breaks ties, and in the end towards the present ones, which leaves no bias.
        typical = np.sort(self.curvature.diagonal())[len(assets) // 2]
        ridge = stiffness * max(float(typical), 1e-4 * end)
        gradient, new = ridge * old * (lacking > 10 * ridge) - gain[assets], old.copy()
        if from_inside:  # The program lets weights go in bulk, but takes them up one by one.
            new += 0.01 * (inner_point(part, old.sum()) - old)
            gradient += self.curvature @ (new - old) + ridge * (new - old)
        if len(part.caps) or part.lower.any() or part.upper.min() < 1:
            solve_qp_within(new_face(part), part, self.curvature, ridge, gradient, new)
        else:  # This is quicker, and above all to compile.
            solve_qp(new_active_set(len(new)), self.curvature, ridge, gradient, new)
        step, fall = new - old, 0.0
        if step @ self.curvature @ step > 0.25:
            pieces = self.rows.pieces(0, end, assets)
            fall = max(-(x @ step / self.growth[span]).min() for span, x in pieces)
        self.weights[assets] = new if fall <= 0.5 else old + step / (1 + fall)
        self.known = None
