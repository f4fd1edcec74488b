"""Summed gains, which the exponential methods share, through a change of universe."""

import numpy as np

from logfolio.core.arrays import Array
from logfolio.learning.setting import Change
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import largest, scale, total
from logfolio.numerics.exponential import exp
from logfolio.numerics.simplex import softmax_below

NEWCOMER = "that of an asset whose gains have all been the portfolio's own"


@kernel
def weigh(scores: Array, neutral: Array, rate: float, w: Array) -> float:
    """`softmax` after a period. `neutral` is the score of an asset that always gains 1."""
    top = largest(scores)
    neutral[0] += 1.0 - top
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
        neutral[0] -= 1.0
        weigh(scores, neutral, rate, w)


def carry_scores(scores: Array, neutral: Array, rate: float, w: Array, change: Change) -> Array:
    """The scores of the new universe. Sets `w` to their softmax."""
    scores = change.carry(scores, neutral[0])
    top = scores.max()
    scores -= top
    neutral -= top
    np.exp(rate * scores, out=w)
    w /= w.sum()
    return scores
