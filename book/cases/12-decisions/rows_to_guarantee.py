import math


def _right(risk, alpha):
    return math.ceil(math.log(alpha) / math.log(1 - risk))


def _draw(rng):
    return round(rng.uniform(0.01, 0.3), 3), round(rng.uniform(0.01, 0.2), 3)


def _exact(risk, alpha):
    return math.log(alpha) / math.log(1 - risk)


book.exercise(
    "rows_to_guarantee",
    cases=[
        ((0.05, 0.05), 59),
        ((0.01, 0.1), 230),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Round up: with one row fewer, the chance is still above alpha.": (
            lambda *given: int(_exact(*given))
        ),
        "Three over the risk is only close. Solve for n exactly.": (
            lambda risk, alpha: round(3 / risk)
        ),
        "A count of rows is a whole number.": _exact,
        "The risk and alpha have changed places.": (
            lambda risk, alpha: _right(alpha, risk)
        ),
    },
)
