import math


def _exact(spread, rows, effect):
    room = (effect / 2.8) ** 2 - rows**2
    return spread**2 / room if room > 0 else None


def _whole(count, rounded=math.ceil, least=2):
    return None if count is None else max(least, rounded(count))


def _right(spread, rows, effect):
    return _whole(_exact(spread, rows, effect))


def _draw(rng):
    ranges = [(0.002, 0.03), (0.001, 0.01), (0.01, 0.05)]
    return tuple(round(rng.uniform(*ends), 4) for ends in ranges)


book.exercise(
    "seeds_needed",
    cases=[
        ((0.9, 0.3, 1.4), 6),
        ((0.25, 0.0, 0.11), 41),
        ((0.001, 0.001, 0.03), 2),
        ((0.01, 0.004, 0.01), None),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Round up.": lambda *given: _whole(_exact(*given), round),
        "Round up, not down.": lambda *given: _whole(_exact(*given), int),
        "Seeds come whole: round up.": (
            lambda *given: _whole(_exact(*given), float)
        ),
        "One seed says nothing about the spread.": (
            lambda *given: _whole(_exact(*given), least=1)
        ),
        "The luck of the rows takes up part of the room.": (
            lambda spread, rows, effect: _right(spread, 0, effect)
        ),
        "Two standard errors give a power of only 50%. Ask for 2.8.": (
            lambda spread, rows, effect: _right(spread, rows, 1.4 * effect)
        ),
        "More seeds do not shrink `rows`.": (
            lambda s, rows, effect: _right(math.hypot(s, rows), 0, effect)
        ),
        "If the rows alone take up all the room, no count will do.": (
            lambda *given: _right(*given) or 2
        ),
    },
)
