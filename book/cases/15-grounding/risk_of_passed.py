import numpy as np


def _right(probability, supported, threshold):
    return (~supported[probability >= threshold]).mean()


def _draw(rng):
    probability = rng.integers(1, 10, size=8) / 10
    return probability, rng.random(8) < 0.5, float(np.sort(probability)[2])


book.exercise(
    "risk_of_passed",
    cases=[
        (
            (
                np.array([0.9, 0.8, 0.7, 0.2, 0.1]),
                np.array([True, True, False, False, True]),
                0.7,
            ),
            1 / 3,
        ),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Divide by the answers that pass, not by all of them.": (
            lambda p, good, limit: (~good & (p >= limit)).mean()
        ),
        "That is the share that are supported.": (
            lambda p, good, limit: good[p >= limit].mean()
        ),
        "An answer at the threshold passes too.": (
            lambda p, good, limit: (~good[p > limit]).mean()
        ),
        "That pools passes with rejections. Count only the passes.": (
            lambda p, good, limit: (good != (p >= limit)).mean()
        ),
        "Return a share, not a count.": (
            lambda p, good, limit: (~good[p >= limit]).sum()
        ),
    },
)
