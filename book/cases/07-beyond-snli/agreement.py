import numpy as np


def _right(logits, votes):
    shares = votes / votes.sum(axis=1, keepdims=True)
    return shares[np.arange(len(votes)), logits.argmax(axis=1)].mean()


def _draw(rng):
    shape = (rng.integers(2, 5), 3)
    return rng.normal(size=shape).round(2), rng.integers(1, 60, size=shape)


def _backers(logits, votes):
    return votes[range(len(votes)), logits.argmax(1)]


book.exercise(
    "agreement",
    cases=[
        (
            (
                np.array([[0.0, 2.0, 1.0], [0.0, 0.0, 3.0]]),
                np.array([[70, 20, 10], [1, 1, 2]]),
            ),
            0.35,
        ),
        ((np.array([[9.0, 0.0, 0.0]]), np.array([[60, 30, 10]])), 0.6),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "Use shares of the votes, not counts.": (
            lambda *given: _backers(*given).mean()
        ),
        "Follow the model's class, not the majority's.": (
            lambda logits, votes: _right(votes, votes)
        ),
        "Divide by each row's own votes, and then average.": (
            lambda logits, votes: _backers(logits, votes).sum() / votes.sum()
        ),
        "Not every row has 100 votes.": (
            lambda *given: _backers(*given).mean() / 100
        ),
        "That is accuracy against the majority. Ask one person instead.": (
            lambda logits, votes: (logits.argmax(1) == votes.argmax(1)).mean()
        ),
    },
)
