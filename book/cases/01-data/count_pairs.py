from collections import Counter
from itertools import combinations
from math import comb, prod


def _right(labels):
    within_a_label = sum(count**2 for count in Counter(labels).values())
    return (len(labels) ** 2 - within_a_label) // 2


def _draw(rng):
    classes = ["entailment", "neutral", "contradiction"]
    return (rng.choice(classes, rng.integers(1, 9)).tolist(),)


book.exercise(
    "count_pairs",
    cases=[
        (
            (
                [
                    "entailment",
                    "entailment",
                    "neutral",
                    "neutral",
                    "neutral",
                    "contradiction",
                ],
            ),
            11,
        ),
        ((["entailment", "neutral", "contradiction"],), 3),
        ((["entailment", "entailment", "entailment"],), 0),
        ((["entailment", "neutral", "contradiction"] * 5,), 75),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "You count each pair twice, once in each order.": (
            lambda labels: 2 * _right(labels)
        ),
        "Rows with the same label form no pair.": (
            lambda labels: comb(len(labels), 2)
        ),
        "Count pairs of rows, not pairs of labels.": (
            lambda labels: comb(len(set(labels)), 2)
        ),
        "Multiply the counts two at a time, and add the products.": (
            lambda labels: prod(Counter(labels).values())
        ),
        "Those are the pairs within a label. Count the others.": (
            lambda labels: sum(a == b for a, b in combinations(labels, 2))
        ),
    },
)
