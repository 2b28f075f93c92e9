def _right(scores_i, scores_j, label_i, label_j, margin):
    lead_i = scores_i[label_i] - scores_j[label_i]
    lead_j = scores_j[label_j] - scores_i[label_j]
    return max(0, margin - lead_i) + max(0, margin - lead_j)


def _draw(rng):
    scores = rng.normal(size=(2, 3)).round(1).tolist()
    labels = rng.choice(3, 2, replace=False).tolist()
    return *scores, *labels, round(rng.uniform(0.2, 2), 1)


def _from_leads(loss):
    return lambda s, t, i, j, margin: loss(s[i] - t[i], t[j] - s[j], margin)


book.exercise(
    "pair_loss",
    cases=[
        (([0, 3, 1], [1, 0, 6], 2, 1, 1.0), 10.0),
        (([3, 0, 0], [0, 3, 0], 0, 1, 0.5), 0.0),
        (([2, 1, 0], [2, 1.5, -1], 0, 1, 0.5), 0.5),
        (([3, 1, 0], [0, 0, 0], 0, 1, 0.5), 1.5),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "There are two hinges. Add the one for row j.": (
            _from_leads(lambda a, b, margin: max(0, margin - a))
        ),
        "Add the two hinges. Do not average them.": (
            lambda *given: _right(*given) / 2
        ),
        "Check the signs. The lead is a row's own score minus its sibling's.": (
            lambda s, t, *rest: _right(t, s, *rest)
        ),
        "Use the margin given.": lambda *given: _right(*given[:4], 0.5),
        "A hinge is never negative.": (
            _from_leads(lambda a, b, margin: 2 * margin - a - b)
        ),
        "Clip each hinge at 0 before you add them.": (
            _from_leads(lambda a, b, margin: max(0, 2 * margin - a - b))
        ),
        "Compare one class across the two rows, not two classes within a row.": (
            lambda s, t, i, j, margin: (
                max(0, margin - s[i] + s[j]) + max(0, margin - t[j] + t[i])
            )
        ),
    },
)
