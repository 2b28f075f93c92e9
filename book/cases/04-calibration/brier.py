import numpy as np


def _right(probabilities, labels):
    truth = np.eye(probabilities.shape[1])[labels]
    return ((probabilities - truth) ** 2).sum(axis=1).mean()


def _draw(rng):
    rows, classes = rng.integers(2, 5, size=2)
    hundredths = rng.multinomial(100, rng.dirichlet(np.ones(classes), rows))
    return hundredths / 100, rng.integers(classes, size=rows)


def _misses(p, labels):
    return p - np.eye(p.shape[1])[labels]


book.exercise(
    "brier",
    cases=[
        (
            (np.array([[0.5, 0.3, 0.2], [0.1, 0.8, 0.1]]), np.array([0, 1])),
            0.22,
        ),
        ((np.array([[1.0, 0.0, 0.0]]), np.array([1])), 2.0),
        ((np.array([[0.6, 0.4]]), np.array([0])), 0.32),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Turn each label into a row of 0s with one 1, before you subtract.": (
            lambda p, labels: ((p - labels) ** 2).sum(1).mean()
        ),
        "Subtract 1 in the label's column and 0 elsewhere, not the label's number.": (
            lambda p, labels: ((p - labels[:, None]) ** 2).sum(1).mean()
        ),
        "Sum over the classes, and average only over the rows.": (
            lambda *given: (_misses(*given) ** 2).mean()
        ),
        "Average over the rows. You have their sum.": (
            lambda *given: (_misses(*given) ** 2).sum()
        ),
        "Every class counts, not only the label's.": (
            lambda *given: (_misses(*given).min(1) ** 2).mean()
        ),
        "Square the differences.": (
            lambda *given: abs(_misses(*given)).sum(1).mean()
        ),
        "Average the rows' scores, to return one number.": (
            lambda *given: (_misses(*given) ** 2).sum(1)
        ),
    },
)
