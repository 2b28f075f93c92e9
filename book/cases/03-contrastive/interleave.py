def _right(plain, bundled, every):
    schedule = []
    for turn in range(max(len(plain), len(bundled))):
        schedule += plain[turn * every : (turn + 1) * every]
        schedule += bundled[turn : turn + 1]
    return schedule


def _draw(rng):
    plain = list(range(rng.integers(1, 9)))
    return plain, list("abcd"[: rng.integers(1, 5)]), int(rng.integers(1, 4))


book.exercise(
    "interleave",
    cases=[
        (([1, 2, 3, 4], ["a", "b"], 2), [1, 2, "a", 3, 4, "b"]),
        (([1, 2, 3], ["a"], 1), [1, "a", 2, 3]),
        (([1], ["a", "b"], 2), [1, "a", "b"]),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Start with `every` plain batches, and then take a bundled one.": (
            lambda plain, bundled, every: (
                bundled[:1] + _right(plain, bundled[1:], every)
            )
        ),
        "The first run of plain batches is `every` long too, not 1.": (
            lambda plain, bundled, every: (
                plain[:1] + bundled[:1] + _right(plain[1:], bundled[1:], every)
            )
        ),
        "Keep the plain batches that are left.": (
            lambda plain, bundled, every: _right(
                plain[: every * len(bundled)], bundled, every
            )
        ),
        "Keep the bundled batches that are left.": (
            lambda plain, bundled, every: _right(
                plain, bundled[: len(plain) // every], every
            )
        ),
    },
)
