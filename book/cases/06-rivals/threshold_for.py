import numpy as np


def _right(confidence, correct, max_risk):
    for threshold in sorted(set(confidence)):
        if (~correct[confidence >= threshold]).mean() <= max_risk:
            return threshold
    return None


def _draw(rng):
    confidence = rng.integers(10, 20, size=8) / 20  # with ties
    return confidence, rng.random(8) < 0.7, float(rng.choice([0.1, 0.25, 0.35]))


def _works(p, hit, limit):
    return [t for t in p if (~hit[p >= t]).mean() <= limit]


book.exercise(
    "threshold_for",
    cases=[
        (
            (
                np.array([0.99, 0.95, 0.9, 0.8, 0.6]),
                np.array([True, True, True, False, False]),
                0.1,
            ),
            0.9,
        ),
        (
            (
                np.array([0.99, 0.95, 0.9, 0.8, 0.6]),
                np.array([True, False, True, True, False]),
                0.3,
            ),
            0.8,
        ),
        (
            (
                np.array([0.99, 0.95, 0.9, 0.8, 0.6]),
                np.array([True, True, True, False, False]),
                0.25,
            ),
            0.8,
        ),
        (
            (
                np.array([0.99, 0.95, 0.9, 0.8, 0.6]),
                np.array([True, True, True, False, False]),
                0.22,
            ),
            0.9,
        ),
        (
            (
                np.array([0.6, 0.8, 0.9, 0.95, 0.99]),
                np.array([False, False, True, True, True]),
                0.3,
            ),
            0.8,
        ),
        (
            (
                np.array([0.99, 0.95, 0.9, 0.8, 0.6]),
                np.array([False, False, False, False, False]),
                0.1,
            ),
            None,
        ),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Rows at the threshold are answered too.": (
            lambda p, hit, limit: min(
                (t for t in p if (~hit[p > t]).mean() <= limit), default=None
            )
        ),
        "Return the lowest threshold that works, not the highest.": (
            lambda *given: max(_works(*given), default=None)
        ),
        "Risk can fall again lower down, so try every threshold.": (
            lambda p, hit, limit: min(
                (t for t in p if {*p[p >= t]} <= {*_works(p, hit, limit)}),
                default=None,
            )
        ),
        "A risk equal to `max_risk` is allowed.": (
            lambda p, hit, limit: _right(p, hit, limit - 1e-9)
        ),
        "Risk is a share of the rows answered, not of all rows.": (
            lambda p, hit, limit: min(
                (t for t in p if (~hit & (p >= t)).mean() <= limit),
                default=None,
            )
        ),
        "No threshold may be good enough.": lambda *given: min(_works(*given)),
    },
)
