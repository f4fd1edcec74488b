"""The portfolios that limits allow, and the nearest of them to any point."""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, vector_kernel
from logfolio.numerics.dense import copy, fill, total

ROUNDING = 1e-13
"""A limit that is missed by less than this is met."""


class Region(NamedTuple):
    """lower <= w <= upper, and the weights of group g sum to at most caps[g]."""

    lower: Array
    upper: Array
    """At most 1, which is no cap."""
    group: Array
    """Each asset's group, or -1."""
    caps: Array

    def among(self, positions: Array) -> Region:
        return Region(
            self.lower[positions], self.upper[positions], self.group[positions], self.caps
        )

    @property
    def room(self) -> float:
        """The most wealth that fits under the caps."""
        by_group = np.bincount(self.group + 1, self.upper, len(self.caps) + 1)
        return float(by_group[0] + np.minimum(by_group[1:], self.caps).sum())


def members_by_group(region: Region) -> tuple[Array, Array]:
    """The assets in the order of their groups, and where each group, then the rest, begins."""
    count = len(region.caps) + 1
    group = region.group % count
    order = group.argsort(kind="stable")
    return order.astype(np.uint32), group[order].searchsorted(np.arange(count))


class Projector(NamedTuple):
    """A region's groups as `members_by_group` gives them, and scratch space."""

    members: Array
    starts: Array
    ceiling: Array
    own: Array
    """One group's point, lower and upper limits, and nearest point."""


def new_projector(region: Region) -> Projector:
    size = len(region.lower)
    return Projector(*members_by_group(region), np.zeros(size), np.zeros((4, size)))


@kernel
def sum_by_group(group: Array, w: Array, sums: Array) -> None:
    """The last of `sums` takes the assets without a group."""
    fill(sums, 0.0)
    for i in range(len(w) if len(sums) > 1 else 0):
        sums[group[i]] += w[i]


@vector_kernel
def sum_of(members: Array, w: Array) -> float:
    summed = 0.0
    for k in range(len(members)):
        summed += w[members[k]]
    return summed


@inline_kernel
def breach(region: Region, w: Array, space: Projector) -> float:
    """By how much `w` misses the limit that it misses most."""
    worst = 0.0
    if _count_outside(region.lower, region.upper, w):
        for i in range(len(w)):
            miss = max(region.lower[i] - w[i], w[i] - region.upper[i])
            worst = miss if miss > worst else worst
    for g in range(len(region.caps)):
        held = sum_of(space.members[space.starts[g] : space.starts[g + 1]], w)
        worst = max(worst, held - region.caps[g])
    return worst if worst > ROUNDING else 0.0


@vector_kernel
def _count_outside(lower: Array, upper: Array, w: Array) -> int:
    outside = 0
    for i in range(len(w)):
        outside += (w[i] < lower[i] - ROUNDING) | (w[i] > upper[i] + ROUNDING)
    return outside


@kernel
def project_within(region: Region, point: Array, mass: float, out: Array, space: Projector) -> None:
    """Set `out` to the nearest allowed weights that sum to `mass`, or to all that fits.

    They are point - max(nu, nu_g), clipped. The shift nu_g that brings a group to its cap
    does not depend on nu, so a group that overflows only gets lower ceilings (L3).
    """
    _project(region, point, mass, out, space, 0)


@kernel
def project_again(region: Region, point: Array, w: Array, space: Projector) -> None:
    """`project_within` for a point near the portfolio `w`, whose full groups likely stay full."""
    _project(region, point, 1.0, w, space, _hold_back(region, point, w, -ROUNDING, space, 0))


@inline_kernel
def _project(
    region: Region, point: Array, mass: float, out: Array, space: Projector, lowered: int
) -> None:
    for _ in range(len(space.starts)):
        clip_to_sum(point, region.lower, space.ceiling if lowered else region.upper, mass, out)
        before, lowered = lowered, _hold_back(region, point, out, ROUNDING, space, lowered)
        if lowered == before:
            return


@inline_kernel
def _hold_back(
    region: Region, point: Array, w: Array, margin: float, space: Projector, lowered: int
) -> int:
    """Lower the ceilings of the groups that `w` overfills, and count them on from `lowered`."""
    for g in range(len(region.caps)):
        members = space.members[space.starts[g] : space.starts[g + 1]]
        if sum_of(members, w) > region.caps[g] + margin:
            if not lowered:
                copy(region.upper, space.ceiling)
            lowered += 1
            _lower_ceilings(region, region.caps[g], members, point, space)
    return lowered


@kernel
def _lower_ceilings(
    region: Region, cap: float, members: Array, point: Array, space: Projector
) -> None:
    own, count = space.own, len(members)
    for k in range(count):
        i = members[k]
        own[0, k], own[1, k], own[2, k] = point[i], region.lower[i], region.upper[i]
    clip_to_sum(own[0, :count], own[1], own[2], cap, own[3, :count])
    for k in range(count):
        space.ceiling[members[k]] = own[3, k]


@kernel
def clip_to_sum(point: Array, lower: Array, upper: Array, mass: float, out: Array) -> None:
    """out = clip(point - nu, lower, upper), with the nu that comes nearest to a sum of `mass`."""
    # A loop that both stores and sums would round according to where its arrays lie in memory.
    shift = _shift_for_sum(point, lower, upper, mass)
    for i in range(len(point)):
        out[i] = min(max(point[i] - shift, lower[i]), upper[i])


@vector_kernel
def _shift_for_sum(point: Array, lower: Array, upper: Array, mass: float) -> float:
    # The sum is piecewise linear in nu. Newton's method ends on the right piece, and a
    # bracket keeps it from cycling.
    low, high, shift = -math.inf, math.inf, (total(point) - mass) / max(len(point), 1)
    for _ in range(200):
        summed = can_rise = can_fall = 0.0
        for i in range(len(point)):
            value, least, most = point[i] - shift, lower[i], upper[i]
            summed += min(max(value, least), most)
            can_rise += 1.0 if (value >= least) & (value < most) else 0.0
            can_fall += 1.0 if (value > least) & (value <= most) else 0.0
        excess = summed - mass
        if abs(excess) <= 0.05 * ROUNDING:
            break
        low, high = (shift, high) if excess > 0.0 else (low, shift)
        slope = can_fall if excess > 0.0 else can_rise
        move = excess / slope if slope > 0.0 else excess * math.inf
        if abs(move) * len(point) > 1.0:  # So far that other weights will leave their limits.
            limit, other = (upper, lower) if excess > 0.0 else (lower, upper)
            way, count = _way_to_limits(point, limit, other, shift, excess)
            if not slope + count:
                break
            together = (excess + way) / (slope + count)
            move = together if abs(together) < abs(move) else move
        proposed = shift + move
        proposed = proposed if low < proposed < high else 0.5 * (low + high)
        if not low < proposed < high:
            break
        shift = proposed
    return shift


@vector_kernel
def _way_to_limits(
    point: Array, limit: Array, other: Array, shift: float, excess: float
) -> tuple[float, float]:
    """The summed moves of `shift` that would free the weights held at `limit`, and their count."""
    way = count = 0.0
    for i in range(len(point)):
        move = point[i] - shift - limit[i]
        held = (move * excess > 0.0) & (limit[i] != other[i])
        way += move if held else 0.0
        count += 1.0 if held else 0.0
    return way, count
