"""Summed gains, which the exponential methods share, through a change of universe."""

from logfolio.core.arrays import Array
from logfolio.learning.setting import Change
from logfolio.numerics.compiler.kernels import kernel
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
def add_and_weigh(scores: Array, neutral: Array, gain: Array, rate: float, w: Array) -> None:
    """Add `gain` less 1 to the scores and `weigh` them, as a rule without seeking the best."""
    for i in range(len(w)):
        scores[i] += gain[i] - 1.0
        w[i] = exp(rate * scores[i])
    mass = total(w)
    if 0.25 <= mass <= 4.0 * len(w):  # The best score is still near 0.
        scale(w, 1.0 / mass)
    else:
        _weigh_again(scores, neutral, rate, w)


@kernel
def is_slight(gain: Array, rate: float) -> bool:
    steep = 0
    for i in range(len(gain)):
        steep += not abs(rate * (gain[i] - 1.0)) <= SLIGHT
    return steep == 0


@kernel
def add_and_compound(scores: Array, powers: Array, gain: Array, rate: float, w: Array) -> None:
    """`add_and_weigh` for a gain that `is_slight`, given `powers` in the ratios of the last `w`."""
    for i in range(len(w)):
        scores[i] += gain[i] - 1.0
        powers[i] *= slight_exp(rate * (gain[i] - 1.0))
    reciprocal = 1.0 / total(powers)
    for i in range(len(w)):
        w[i] = powers[i] * reciprocal


def carry_scores(scores: Array, neutral: Array, rate: float, w: Array, change: Change) -> Array:
    """The scores of the new universe. Sets `w` to their softmax."""
    scores = change.carry(scores, neutral[0])
    _weigh_again(scores, neutral, rate, w)
    return scores
