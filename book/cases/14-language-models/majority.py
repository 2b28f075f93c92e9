from collections import Counter


def _right(answers):
    answer, count = Counter(answers).most_common(1)[0]
    return answer, count / len(answers)


def _draw(rng):
    commonest, *others = rng.permutation(["yes", "no", "maybe"]).tolist()
    answers = [commonest] * rng.integers(3, 6) + others * rng.integers(3)
    return (rng.permutation(answers).tolist(),)


book.exercise(
    "majority",
    cases=[
        ((["no", "yes", "yes", "maybe", "yes"],), ["yes", 0.6]),
        ((["no"],), ["no", 1.0]),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Return the share of the answers, not their count.": (
            lambda answers: Counter(answers).most_common(1)[0]
        ),
        "Take the commonest answer, not the first.": (
            lambda answers: (
                answers[0],
                answers.count(answers[0]) / len(answers),
            )
        ),
        "Divide by all the answers, not by the different ones.": (
            lambda answers: (
                _right(answers)[0],
                max(Counter(answers).values()) / len(set(answers)),
            )
        ),
        "Return the answer first, and then its share.": (
            lambda answers: _right(answers)[::-1]
        ),
    },
)
