import numpy as np


def _leads(scores, has_label):
    return scores[has_label, None] - scores[~has_label]


def _right(scores, has_label):
    leads = _leads(scores, has_label)
    return (leads > 0).mean() + (leads == 0).mean() / 2


def _draw(rng):
    has_label = rng.permutation(np.arange(7) < rng.integers(2, 6))
    return -rng.integers(1, 7, size=7) / 2, has_label


book.exercise(
    "auc",
    cases=[
        (
            (
                np.array([-1.0, -2.0, -3.0, -4.0]),
                np.array([True, False, True, False]),
            ),
            0.75,
        ),
        ((np.array([-3.0, -3.0, -1.0]), np.array([True, False, False])), 0.25),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "A tie counts as half, not as a loss.": lambda *given: (
            _leads(*given) > 0
        ).mean(),
        "A tie counts as half, not as a win.": lambda *given: (
            _leads(*given) >= 0
        ).mean(),
        "It is the row with the label that should score higher.": lambda *given: (
            1 - _right(*given)
        ),
        "Return a share of the pairs, not their count.": (
            lambda *given: _right(*given) * _leads(*given).size
        ),
        "Divide by the number of pairs, not of rows.": (
            lambda scores, has: (
                _right(scores, has) * _leads(scores, has).size / len(has)
            )
        ),
    },
)
