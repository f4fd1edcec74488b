"""The log wealth of many portfolios over a whole history."""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.pacing import paced
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.particles.rows import Rows

LEAST_WEIGHT = 1e-12
SERIES_ERROR = 2e-3
"""The most by which a quadratic may miss the log wealth of a trial portfolio."""
TILE_WIDTH, TILE_LENGTH = 512, 384
"""Portfolios by periods, whose growths stay in the processor's cache."""


class Series(NamedTuple):
    """Log wealth to second order, around the portfolio `anchor`."""

    anchor: Array
    level: float
    slope: Array
    curvature: Array

    def at(self, points: Array) -> Array:
        offsets = points - self.anchor[:, None]
        bend = (offsets * (self.curvature @ offsets)).sum(axis=0)
        return np.asarray(self.level + self.slope @ offsets - bend / 2)


class Posterior(NamedTuple):
    rows: Array
    """Period by asset, in single precision, between 1e-20 and 1."""
    prior: float
    series: Series | None = None

    def log_wealths(self, points: Array) -> Array:
        """Of portfolios in columns, with no weight below `LEAST_WEIGHT`."""
        if self.series:
            return self.series.at(points)
        # Rounding leaves the sum of the weights off 1, which every period would compound.
        result = -len(self.rows) * np.log(points.sum(axis=0, dtype=float))
        for first in range(0, len(result), TILE_WIDTH):
            some = slice(first, first + TILE_WIDTH)
            tile, product = np.ascontiguousarray(points[:, some]), np.empty(TILE_WIDTH)
            for start in range(0, len(self.rows), TILE_LENGTH):
                _add_logs(self.rows[start : start + TILE_LENGTH] @ tile, product, result[some])
        return np.asarray(result)

    def summarised(self, trial: Array) -> Posterior:
        """With a series in place of a long history, if that is right at these portfolios."""
        periods, size = self.rows.shape
        if periods < 50 * size or size > 256:  # It would save little.
            return self
        anchor = trial.mean(axis=1, dtype=float)
        slope, curvature = np.zeros(size), np.zeros((size, size))
        for start in range(0, periods, 4096):
            block = self.rows[start : start + 4096].astype(float)
            excess = block / (block @ anchor)[:, None] - 1
            slope += np.ones(len(excess)) @ excess
            curvature += excess.T @ excess
        series = Series(anchor, 0.0, slope, curvature)
        missed = self.log_wealths(trial) - series.at(trial)
        level = float(missed.mean())
        close = np.abs(missed - level).max() < SERIES_ERROR
        return self._replace(series=series._replace(level=level)) if close else self


def posterior_of(rows: Rows, periods: int, prior: float) -> Posterior:
    scaled = np.empty((periods, len(rows.slots)), np.float32)
    for start, stop in paced(0, periods, 4096):
        _scale(rows.values[start:stop], rows.slots, scaled[start:stop])
    return Posterior(scaled, prior)


@kernel
def _scale(values: Array, slots: Array, out: Array) -> None:
    for t in range(len(out)):
        top = 0.0
        for slot in slots:
            top = max(top, values[t, slot])
        for i in range(len(slots)):
            out[t, i] = max(values[t, slots[i]] / top, 1e-20) if top else 1.0


@vector_kernel
def _add_logs(growth: Array, product: Array, result: Array) -> None:
    # No growth is below the least weight, so 12 more never make a product above 1e-150 underflow.
    for j in range(len(result)):
        product[j] = 1.0
    for start in range(0, len(growth), 12):
        for s in range(start, min(start + 12, len(growth))):
            line = growth[s]
            for j in range(len(result)):
                product[j] *= line[j]
        small = start + 12 >= len(growth)
        for j in range(len(result)):
            small |= product[j] < 1e-150
        if small:
            for j in range(len(result)):
                result[j] += math.log(product[j])
                product[j] = 1.0
