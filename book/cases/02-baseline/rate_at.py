def _right(step, steps, warmup):
    if step < warmup:
        return step / warmup
    return (steps - step) / (steps - warmup)


def _draw(rng):
    steps = int(rng.integers(10, 40))
    return int(rng.integers(steps + 1)), steps, int(rng.integers(steps // 2))


def _decay(rate):
    """The right warm-up, and then `rate`."""
    return lambda step, steps, warmup: (
        step / warmup if step < warmup else rate(step, steps, warmup)
    )


book.exercise(
    "rate_at",
    cases=[
        ((4, 100, 10), 0.4),
        ((28, 100, 10), 0.8),
        ((0, 100, 10), 0.0),
        ((10, 100, 10), 1.0),
        ((0, 100, 0), 1.0),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Steps count from 0, where the share is 0.": (
            lambda step, steps, warmup: _right(
                step + (step < warmup), steps, warmup
            )
        ),
        "The warm-up takes `warmup` steps, not `steps`.": (
            lambda step, steps, warmup: (
                step / steps if step < warmup else _right(step, steps, warmup)
            )
        ),
        "Divide with /, not with //.": lambda *given: int(_right(*given)),
        "There may be no warm-up at all.": (
            lambda step, steps, warmup: (
                step / warmup if step <= warmup else _right(step, steps, warmup)
            )
        ),
        "The decay starts from 1 at the end of the warm-up, not at step 0.": (
            _decay(lambda step, steps, warmup: 1 - step / steps)
        ),
        "That is the share of the decay gone by. Return what is left.": (
            _decay(lambda *given: 1 - _right(*given))
        ),
        "After the warm-up, the rate falls.": _decay(lambda *given: 1.0),
        "The decay lasts `steps - warmup` steps.": (
            _decay(lambda step, steps, warmup: 1 - (step - warmup) / steps)
        ),
    },
)
