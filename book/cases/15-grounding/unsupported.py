import numpy as np
from scipy.special import expit, logsumexp, softmax


def _right(logits, temperature):
    return 1 - softmax(logits / temperature, axis=1)[:, 0]


def _draw(rng):
    return rng.integers(-3, 4, size=(2, 3)) / 1, float(rng.choice([0.5, 2, 3]))


book.exercise(
    "unsupported",
    cases=[((np.zeros((1, 3)), 2.0), [2 / 3])],
    solution=_right,
    draw=_draw,
    hints={
        "Add the other two probabilities. You kept only the higher logit.": (
            lambda z, t: expit((z[:, 1:].max(1) - z[:, 0]) / t)
        ),
        "Add the probabilities, not the logits.": (
            lambda z, t: expit((z[:, 1:].sum(1) - z[:, 0]) / t)
        ),
        "Divide all three logits by the temperature before you add any.": (
            lambda z, t: expit((logsumexp(z[:, 1:], 1) - z[:, 0]) / t)
        ),
        "That is the probability of being supported.": (
            lambda z, t: 1 - _right(z, t)
        ),
        "Neutral is unsupported too.": lambda z, t: softmax(z / t, 1)[:, 2],
        "Divide the logits by the temperature.": lambda z, t: _right(z, 1),
    },
)
