import numpy as np


def _right(confidence, correct, new_confidence):
    errors = (~correct).sum()
    threshold = np.sort(confidence)[errors - 1] if errors else 0
    return (new_confidence > threshold).mean()


def _draw(rng):
    confidence, new_confidence = rng.integers(10, 20, size=(2, 8)) / 20
    return confidence, rng.random(8) < 0.7, new_confidence


def _cut(p, hit, further=0):
    errors = (~hit).sum()
    return np.sort(p)[errors - 1 + further] if errors else 0


book.exercise(
    "matched_accuracy",
    cases=[
        (
            (
                np.array([0.9, 0.6, 0.8, 0.7, 0.95]),
                np.array([False, True, True, False, True]),
                np.array([0.5, 0.65, 0.7, 0.75, 0.8, 0.55, 0.99, 0.62]),
            ),
            0.375,
        ),
        (
            (
                np.array([0.9, 0.6]),
                np.array([True, True]),
                np.array([0.5, 0.7]),
            ),
            1.0,
        ),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "That is the mean confidence, which needs no threshold.": (
            lambda p, hit, new: new.mean()
        ),
        "That is the share below the threshold: the error rate.": (
            lambda *given: 1 - _right(*given)
        ),
        "Count only the confidences above the threshold, not those at it.": (
            lambda p, hit, new: (new >= _cut(p, hit)).mean()
        ),
        "Take the highest of the least confident rows, not the next one.": (
            lambda p, hit, new: (new > _cut(p, hit, further=1)).mean()
        ),
        "With no errors, the threshold is 0.": (
            lambda p, hit, new: (new > np.sort(p)[(~hit).sum() - 1]).mean()
        ),
        "The threshold comes from the least confident rows, right or wrong, not from the errors.": (
            lambda p, hit, new: (
                new > (p[~hit].min() if not hit.all() else 0)
            ).mean()
        ),
        "That is the most confident error. Use the least confident rows, right or wrong.": (
            lambda p, hit, new: (new > p[~hit].max(initial=0)).mean()
        ),
        "Count the errors, not the right answers.": (
            lambda p, hit, new: _right(p, ~hit, new)
        ),
        "Sort the confidences first.": (
            lambda p, hit, new: (
                new > (0 if hit.all() else p[(~hit).sum() - 1])
            ).mean()
        ),
        "Sort from the least confident row up, not from the most confident down.": (
            lambda p, hit, new: (new > -_cut(-p, hit)).mean()
        ),
        "Apply the threshold to `new_confidence`, not to `confidence`.": (
            lambda p, hit, new: _right(p, hit, p)
        ),
        "Return a share, not a count.": (
            lambda p, hit, new: (new > _cut(p, hit)).sum()
        ),
    },
)
