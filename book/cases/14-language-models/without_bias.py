import numpy as np


def _right(scores):
    probabilities = np.exp(scores)
    weighted = probabilities / probabilities.mean(axis=0)
    return weighted / weighted.sum(axis=1, keepdims=True)


def _draw(rng):
    rows, answers = rng.integers(2, 4, size=2)
    return (np.log(rng.dirichlet(np.full(answers, 3), rows)).round(2),)


def _scaled(values):
    return values / values.sum(axis=1, keepdims=True)


book.exercise(
    "without_bias",
    cases=[
        (
            (np.log([[0.8, 0.2], [0.6, 0.4], [0.7, 0.3]]),),
            [[12 / 19, 7 / 19], [9 / 23, 14 / 23], [0.5, 0.5]],
        ),
        ((np.array([[-0.1, -3.0, -3.0]]),), [[1 / 3] * 3]),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Scale each row to sum to 1 again.": (
            lambda scores: np.exp(scores) / np.exp(scores).mean(axis=0)
        ),
        "Take each answer's mean over the rows, not each row's mean.": (
            lambda scores: _scaled(np.exp(scores))
        ),
        "Take the mean of the probabilities, not of their logarithms.": (
            lambda scores: _scaled(np.exp(scores - scores.mean(axis=0)))
        ),
    },
)
