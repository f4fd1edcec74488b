"""Maps onto the simplex, and the gradient of the log loss on it."""

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.dense import dot, fill, largest, scale, total
from logfolio.numerics.exponential import exp

TIE = 1e-12
"""Relative differences below this count as none where a rule jumps at a tie."""

DUST = 1e-14
"""A projection leaves no smaller weight. Once the others had delisted, it would become all."""

STEEPEST = 1e150
"""Gradients are capped here, so that their squares stay finite even at ruin."""


@kernel
def normalise(w: Array) -> None:
    scale(w, 1.0 / total(w))


@vector_kernel
def _dot_and_total(w: Array, x: Array) -> tuple[float, float]:
    growth = mass = 0.0
    for i in range(len(x)):
        growth += w[i] * x[i]
        mass += x[i]
    return growth, mass


@kernel
def reward(x: Array, w: Array, out: Array) -> None:
    """x / (w.x): the log loss's gradient, negated."""
    growth, mass = _dot_and_total(w, x)
    if growth < 1e-100 or growth > 1e100 or mass > 1e40:
        top = largest(x)
        growth = max(growth / top, 1.0 / STEEPEST)
        for i in range(len(x)):
            out[i] = x[i] / top / growth
    else:
        reciprocal = 1.0 / growth
        for i in range(len(x)):
            out[i] = x[i] * reciprocal


@kernel
def excess(x: Array, w: Array, out: Array) -> None:
    """x / (w.x) - 1. On the simplex it acts as `reward` does, and it loses fewer digits."""
    reward(x, w, out)
    for i in range(len(out)):
        out[i] -= 1.0


@kernel
def drift(w: Array, x: Array) -> None:
    """Let the weights move with prices. A portfolio that is wiped out stays as it was."""
    growth = dot(w, x)
    if growth > 0.0:
        for i in range(len(w)):
            w[i] = w[i] * x[i] / growth


@vector_kernel
def project(w: Array) -> None:
    """Replace `w` by the nearest point of the simplex."""
    top, mass = largest(w), 0.0
    for i in range(len(w)):
        w[i] -= top
        mass += w[i]
    # Each pass drops the entries below a threshold that only rises (Michelot, 1986).
    threshold, kept = max(-1.0, (mass - 1.0) / len(w)), len(w) + 1.0
    cut = threshold + DUST
    while True:
        mass = count = 0.0
        for i in range(len(w)):
            mass += w[i] if w[i] > cut else 0.0
            count += 1.0 if w[i] > cut else 0.0
        if count >= kept:
            break
        threshold, kept = (mass - 1.0) / count, count
        cut = max(cut, threshold + DUST)
    for i in range(len(w)):
        w[i] = w[i] - threshold if w[i] > cut else 0.0


@kernel
def softmax(scores: Array, rate: float, out: Array) -> float:
    """Weights proportional to exp(rate scores), and the sum that they were divided by.

    Shifts `scores` so that the best is 0.
    """
    return softmax_below(largest(scores), scores, rate, out)


@vector_kernel
def softmax_below(top: float, scores: Array, rate: float, out: Array) -> float:
    """`softmax` for a caller that already has the largest score."""
    for i in range(len(scores)):
        score = scores[i] = scores[i] - top
        out[i] = exp(rate * score)
    # A loop that also stored would sum in an order that depends on where its arrays lie.
    mass = total(out)
    scale(out, 1.0 / mass)
    return mass


@kernel
def share_among_leaders(scores: Array, size: float, out: Array) -> None:
    """Equal weights on the best scores, where ties are judged relative to `size`."""
    cut = largest(scores) - TIE * size
    for i in range(len(scores)):
        out[i] = 1.0 if scores[i] >= cut else 0.0
    normalise(out)


@kernel
def make_room(w: Array, newcomers: Array) -> None:
    """Give each of these places an even share, and let the others split the rest as they stood."""
    even = 1.0 / len(w)
    for i in range(len(newcomers)):
        w[newcomers[i]] = 0.0
    staying = total(w)
    if not staying > 1e-300:
        fill(w, even)
        return
    scale(w, (1.0 - even * len(newcomers)) / staying)
    for i in range(len(newcomers)):
        w[newcomers[i]] = even
