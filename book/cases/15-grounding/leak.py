import numpy as np


def _lower(sources):
    return [source.lower() for source in sources]


def _among(known, sources):
    return np.mean([source in known for source in sources])


def _right(train, test):
    return _among(_lower(train), _lower(test))


def _draw(rng):
    names = ["Tea", "tea", "Jazz", "jazz", "Mars", "Chess", "chess"]
    return rng.choice(names, 3).tolist(), rng.choice(names, 5).tolist()


book.exercise(
    "leak",
    cases=[((["Tea", "Mars"], ["tea", "tea", "Jazz", "Chess", "Chess"]), 0.4)],
    solution=_right,
    draw=_draw,
    hints={
        "Put both sides in lower case first.": _among,
        "Count the test answers, not their different sources.": (
            lambda train, test: _among(_lower(train), set(_lower(test)))
        ),
        "Take the share of the test answers, not of the training ones.": (
            lambda train, test: _right(test, train)
        ),
    },
)
