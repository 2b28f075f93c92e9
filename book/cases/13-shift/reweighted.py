import numpy as np


def _right(probabilities, old_shares, new_shares):
    weighted = probabilities * new_shares / old_shares
    return weighted / weighted.sum(axis=1, keepdims=True)


def _draw(rng):
    rows, classes = rng.integers(2, 5, size=2)
    shares = rng.dirichlet(np.full(classes, 3), rows + 2)
    shares = (rng.multinomial(100 - classes, shares) + 1) / 100
    return shares[2:], shares[0], shares[1]


book.exercise(
    "reweighted",
    cases=[
        (
            (
                np.array([[0.5, 0.5], [0.8, 0.2]]),
                np.array([0.4, 0.6]),
                np.array([0.2, 0.8]),
            ),
            [[3 / 11, 8 / 11], [0.6, 0.4]],
        ),
        (
            (np.array([[0.2, 0.3, 0.5]]), np.full(3, 1 / 3), np.full(3, 1 / 3)),
            [[0.2, 0.3, 0.5]],
        ),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Scale each row to sum to 1 again.": lambda p, old, new: p * new / old,
        "Divide by the old shares as well.": (
            lambda p, old, new: _right(p, 1, new)
        ),
        "The old and the new shares have changed places.": (
            lambda p, old, new: _right(p, new, old)
        ),
        "Scale the rows, not the columns.": (
            lambda p, old, new: _right((p * new / old).T, 1, 1).T
        ),
        "Scale each row by its own sum, not by the sum of the whole array.": (
            lambda p, old, new: p * new / old / (p * new / old).sum()
        ),
        "The row sums must be a column: give `keepdims=True`.": (
            lambda p, old, new: p * new / old / (p * new / old).sum(axis=1)
        ),
        "Multiply by the new shares as well.": (
            lambda p, old, new: _right(p, old, 1)
        ),
        "Divide by the old shares, and scale each row to sum to 1 again.": (
            lambda p, old, new: p * new
        ),
        "These are probabilities, so multiply. Adding logarithms is for logits.": (
            lambda p, old, new: _right(np.exp(p), old, new)
        ),
        "Multiply by the ratio of the shares. Do not add their difference.": (
            lambda p, old, new: p + new - old
        ),
    },
)
