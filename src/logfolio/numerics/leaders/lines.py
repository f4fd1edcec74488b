"""Past rows kept as a line for each asset, so that a pass over the periods runs along memory."""

from collections.abc import Sequence

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.lanes import LANES, lane_zeros

PIECE = 2 * LANES
"""The periods that a pass takes at once."""
FAINT = 1e-50

type Lines = Sequence[Array] | Array
"""One for each asset, all as long."""


def new_rows(lines: int, horizon: int | None) -> Array:
    """Room for the horizon and a period more. An odd number of pieces avoids cache conflicts."""
    return lane_zeros(lines, PIECE * ((horizon or 64) // PIECE + 1 | 1))


def doubled(rows: Array) -> Array:
    """The same lines with room for twice the periods."""
    wider = lane_zeros(*rows.shape[:-1], 2 * rows.shape[-1] + PIECE)
    wider[..., : rows.shape[-1]] = rows
    return wider


def revive(rows: Array) -> Array:
    """Mend the periods, here columns, in which delistings have left next to nothing.

    They are scaled up to where reciprocals are finite and a later newcomer's 1 still dwarfs them.
    That leaves a faint one's loss as it is, and one of zeros favours none of its assets.
    Returns each period's largest entry before that.
    """
    tops = rows.max(axis=0)
    if (tops < FAINT).any():
        rows[:, tops == 0.0] = FAINT
        faint = (tops > 0.0) & (tops < FAINT)
        rows[:, faint] = rows[:, faint] / tops[faint] * FAINT
    return np.asarray(tops)


def revived_with(tops: Array, own: Array) -> Array:
    """A further line, on the scale that `revive` gave rows with these tops. It need not pass 1."""
    with np.errstate(all="ignore"):
        scaled = np.where(own == tops, FAINT, np.minimum(own / tops * FAINT, 1.0))
    return np.where(tops < FAINT, scaled, own)
