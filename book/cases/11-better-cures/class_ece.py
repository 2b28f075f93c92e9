import numpy as np


def _right(probability, has_label):
    bins = (probability * 10).astype(int)
    gaps = np.bincount(bins, weights=has_label - probability)
    return np.abs(gaps).sum() / len(probability)


def _draw(rng):
    probability = (rng.integers(100, size=8) * 10 + 5) / 1000  # on no edge
    return probability, rng.random(8) < probability


def _bins(probability, count=10):
    numbers = np.ceil(probability * count)
    return [numbers == number for number in np.unique(numbers)]


book.exercise(
    "class_ece",
    cases=[
        (
            (
                np.array([0.02, 0.04, 0.06, 0.85]),
                np.array([False, True, False, False]),
            ),
            0.4325,
        ),
        (
            (
                np.array([0.75, 0.75, 0.75, 0.75]),
                np.array([True, True, False, True]),
            ),
            0.0,
        ),
        (
            (
                np.array([0.62, 0.68, 0.72, 0.78]),
                np.array([True, True, False, True]),
            ),
            (0.7 + 0.5) / 4,
        ),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Weight each bin by its share of the rows.": (
            lambda p, has: np.mean(
                [abs((has - p)[rows].mean()) for rows in _bins(p)]
            )
        ),
        "Take each bin's gap without its sign, or gaps cancel.": (
            lambda p, has: (has - p).mean()
        ),
        "Average within a bin before you take the gap.": (
            lambda p, has: abs(has - p).mean()
        ),
        "Use all rows, not only those where the class is the answer.": (
            lambda p, has: _right(p[p > 0.5], has[p > 0.5])
        ),
        "Skip the bins that have no rows.": lambda p, has: np.nan,
        "Use ten bins, each 0.1 wide.": (
            lambda p, has: (
                sum(abs((has - p)[rows].sum()) for rows in _bins(p, 5)) / len(p)
            )
        ),
    },
)
