import numpy as np


def _right(before, after):
    return (~before & after).sum(), (before & ~after).sum()


def _draw(rng):
    return tuple(rng.random((2, rng.integers(3, 9))) < 0.6)


book.exercise(
    "fixed_and_broken",
    cases=[
        (
            (
                np.array([False, False, False, True, True, True]),
                np.array([True, True, False, False, True, True]),
            ),
            (2, 1),
        ),
        (
            (np.array([True, True, True]), np.array([False, False, False])),
            (0, 3),
        ),
        ((np.array([False, True, True]), np.array([True, True, True])), (1, 0)),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Return fixed first, then broken.": (
            lambda before, after: _right(after, before)
        ),
        "Count only the rows that changed.": (
            lambda before, after: (after.sum(), (~after).sum())
        ),
        "Fixes and breaks cancel in the totals. Compare row by row.": (
            lambda before, after: _right(np.sort(before), np.sort(after))
        ),
        "Return how many rows, not which.": (
            lambda before, after: (~before & after, before & ~after)
        ),
    },
)
