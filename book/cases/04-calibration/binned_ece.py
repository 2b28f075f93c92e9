import numpy as np


def _right(confidence, correct):
    bins = np.ceil(confidence * 10)
    gaps = [(confidence - correct)[bins == b].sum() for b in np.unique(bins)]
    return np.abs(gaps).sum() / len(confidence)


def _draw(rng):
    confidence = (rng.integers(34, 100, size=8) * 10 + 5) / 1000  # on no edge
    return confidence, rng.random(8) < 0.7


def _bins(confidence, count=10):
    numbers = np.ceil(confidence * count)
    return [numbers == number for number in np.unique(numbers)]


def _ece(p, hit, bins):
    return sum(abs((p - hit)[rows].sum()) for rows in bins) / len(p)


book.exercise(
    "binned_ece",
    cases=[
        (
            (
                np.array([0.95, 0.93, 0.91, 0.65]),
                np.array([True, False, True, True]),
            ),
            0.285,
        ),
        ((np.array([1.0, 0.55]), np.array([False, True])), 0.725),
        (
            (
                np.array([0.62, 0.68, 0.72, 0.78, 0.84]),
                np.array([True, False, True, True, False]),
            ),
            0.328,
        ),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Weight each bin by its share of the rows.": (
            lambda p, hit: np.mean(
                [abs((p - hit)[rows].mean()) for rows in _bins(p)]
            )
        ),
        "Take each bin's gap without its sign, or gaps cancel.": (
            lambda p, hit: (p - hit).mean()
        ),
        "Average within a bin before you take the gap.": (
            lambda p, hit: abs(p - hit).mean()
        ),
        "Use a bin's mean confidence, not its centre.": (
            lambda p, hit: _right(np.ceil(p * 10) / 10 - 0.05, hit)
        ),
        "Skip the bins that have no rows.": lambda p, hit: np.nan,
        "Divide by the number of rows.": lambda p, hit: _right(p, hit) * len(p),
        "Use ten bins, not five.": lambda p, hit: _ece(p, hit, _bins(p, 5)),
        "Use ten bins, not more.": lambda p, hit: _ece(p, hit, _bins(p, 20)),
        "A confidence of exactly 1 belongs to the last bin.": (
            lambda p, hit: _ece(p, hit, [rows & (p < 1) for rows in _bins(p)])
        ),
    },
)
