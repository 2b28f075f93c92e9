def _right(accuracy, clip):
    if clip >= accuracy:  # the hard push, at rest, is never clipped
        return accuracy
    return 1 - clip * (1 - accuracy) / accuracy


def _draw(rng):
    return round(rng.uniform(0.5, 0.99), 2), round(rng.uniform(0.05, 1.2), 2)


def _if_clipped(rest):
    return lambda accuracy, clip: (
        accuracy if clip >= accuracy else rest(accuracy, clip)
    )


book.exercise(
    "resting_point",
    cases=[
        ((0.8, 0.4), 0.9),
        ((0.75, 1.5), 0.75),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Use the accuracy given, not the chapter's 0.95.": (
            _if_clipped(lambda accuracy, clip: 1 - clip / 19)
        ),
        "The gentle pushes come with probability `accuracy`, so divide by it.": (
            _if_clipped(lambda accuracy, clip: 1 - clip * (1 - accuracy))
        ),
        "That is 1 - p. Return p.": (
            _if_clipped(lambda *given: 1 - _right(*given))
        ),
        "The rare push is the one that is clipped.": (
            _if_clipped(
                lambda accuracy, clip: 1 - clip * accuracy / (1 - accuracy)
            )
        ),
        "A threshold above the hard push clips nothing, so the model is calibrated.": (
            lambda accuracy, clip: 1 - clip * (1 - accuracy) / accuracy
        ),
    },
)
