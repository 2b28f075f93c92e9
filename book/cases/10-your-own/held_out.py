def _right(premises, every):
    bundles = pbcl.bundle(premises)[every - 1 :: every]
    return sorted(row for rows in bundles for row in rows)


def _draw(rng):
    return rng.choice(list("abcdef"), 10).tolist(), int(rng.integers(2, 4))


def _rows_by_premise(premises, every, first):
    return pbcl.bundle(premises)[first::every]


book.exercise(
    "held_out",
    cases=[
        ((["a", "b", "a", "c", "d", "c", "e", "b", "f"], 3), [3, 5, 8]),
        ((["a", "b", "a", "c", "d", "c", "e", "b", "f"], 2), [1, 4, 7, 8]),
        ((["a", "b", " b "], 2), [1, 2]),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Number the premises, not the rows.": (
            lambda premises, every: list(range(every - 1, len(premises), every))
        ),
        "Number the premises from 1, not from 0.": (
            lambda premises, every: sorted(
                row
                for rows in _rows_by_premise(premises, every, 0)
                for row in rows
            )
        ),
        "Return every row of a premise, not only its first.": (
            lambda premises, every: [
                rows[0] for rows in _rows_by_premise(premises, every, every - 1)
            ]
        ),
        "Return the row numbers in order.": (
            lambda premises, every: [
                row
                for rows in _rows_by_premise(premises, every, every - 1)
                for row in rows
            ]
        ),
        "Return row numbers, not premises.": (
            lambda premises, every: list(dict.fromkeys(premises))[
                every - 1 :: every
            ]
        ),
        "White space around a premise does not count.": (
            lambda premises, every: _right(
                [premise.replace(" ", "_") for premise in premises], every
            )
        ),
    },
)
