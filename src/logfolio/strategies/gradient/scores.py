"""Summed gains, which the exponential methods share, through a change of universe."""

import math

from logfolio.core.arrays import Array
from logfolio.learning.setting import Change
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.dense import largest, scale, total
from logfolio.numerics.exponential import SLIGHT, exp, slight_exp
from logfolio.numerics.simplex import softmax_below

NEWCOMER = "that of an asset whose gains have all been the portfolio's own"


@kernel
def weigh(scores: Array, neutral: Array, rate: float, w: Array) -> float:
    """`softmax` after a period. `neutral` is the score of an asset that always gains 1."""
    neutral[0] += 1.0
    return _weigh_again(scores, neutral, rate, w)


@kernel
def _weigh_again(scores: Array, neutral: Array, rate: float, w: Array) -> float:
    top = largest(scores)
    neutral[0] -= top
    return softmax_below(top, scores, rate, w)


@kernel
def weigh_near_zero(scores: Array, neutral: Array, rate: float, w: Array) -> None:
    """`softmax`, as a rule without seeking the best score."""
    for i in range(len(w)):
        w[i] = exp(rate * scores[i])
    mass = total(w)
    if 0.25 <= mass <= 4.0 * len(w):  # The best score is still near 0.
        scale(w, 1.0 / mass)
    else:
        _weigh_again(scores, neutral, rate, w)


@vector_kernel
def add_and_compound(scores: Array, powers: Array, gain: Array, rate: float) -> float:
    """Add `gain` less 1 to the scores, and let `powers` keep the ratios of exp(rate scores).

    Returns their sum, or NaN if a gain was too steep for that, which spoils them.
    """
    mass = 0.0
    for i in range(len(gain)):
        excess = gain[i] - 1.0
        scores[i] += excess
        powers[i] *= slight_exp(rate * excess)
        mass += powers[i] if abs(rate * excess) <= SLIGHT else math.nan
    return mass


def carry_scores(scores: Array, neutral: Array, rate: float, w: Array, change: Change) -> Array:
    """The scores of the new universe. Sets `w` to their softmax."""
    scores = change.carry(scores, neutral[0])
    _weigh_again(scores, neutral, rate, w)
    return scores
