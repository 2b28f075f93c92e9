def _right(flagged, hits, false_alarms):
    share = (flagged - false_alarms) / (hits - false_alarms)
    return min(1.0, max(0.0, share))


def _draw(rng):
    return tuple(rng.uniform([0, 0.6, 0.01], [1, 0.99, 0.3]).round(2).tolist())


book.exercise(
    "true_share",
    cases=[
        ((0.5, 0.9, 0.2), 3 / 7),
        ((0.1, 0.9, 0.2), 0.0),
        ((0.95, 0.9, 0.2), 1.0),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "False alarms are among the flagged rows too.": (
            lambda flagged, hits, alarms: _right(flagged, hits, 0)
        ),
        "Divide by the gap between the two rates.": (
            lambda flagged, hits, alarms: _right(flagged - alarms, 1, 0)
        ),
        "A false alarm can only happen on a row of the other class.": (
            lambda flagged, hits, alarms: _right(flagged - alarms, hits, 0)
        ),
        "A share lies between 0 and 1.": (
            lambda flagged, hits, alarms: (flagged - alarms) / (hits - alarms)
        ),
        "A share cannot be above 1 either.": (
            lambda flagged, hits, alarms: max(
                0, (flagged - alarms) / (hits - alarms)
            )
        ),
        "A share cannot be below 0 either.": (
            lambda flagged, hits, alarms: min(
                1, (flagged - alarms) / (hits - alarms)
            )
        ),
        "That is the share of flags. The filter misses some spam, and flags some other mail.": (
            lambda flagged, hits, alarms: flagged
        ),
        "That is the share of the other mail.": lambda *given: (
            1 - _right(*given)
        ),
        "Take the false alarms away from the flagged share too.": (
            lambda flagged, hits, alarms: _right(flagged, hits - alarms, 0)
        ),
        "Divide by the rates' difference, not by their sum.": (
            lambda flagged, hits, alarms: _right(
                flagged - alarms, hits + alarms, 0
            )
        ),
        "That goes from the share of spam to the flags. Solve it the other way round.": (
            lambda flagged, hits, alarms: (
                flagged * hits + (1 - flagged) * alarms
            )
        ),
    },
)
