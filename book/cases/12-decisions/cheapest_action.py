import numpy as np


def _right(probabilities, costs):
    return (probabilities @ costs.T).argmin(axis=1)


def _draw(rng):
    rows, labels, actions = rng.integers(2, 5, size=3)
    hundredths = rng.multinomial(100, rng.dirichlet(np.ones(labels), rows))
    return hundredths / 100, rng.uniform(0, 10, (actions, labels)).round(2)


book.exercise(
    "cheapest_action",
    cases=[
        (
            (
                np.array([[0.95, 0.05], [0.7, 0.3], [0.4, 0.6]]),
                np.array([[0, 10], [2, 0]]),
            ),
            [0, 1, 1],
        ),
        (
            (
                np.array([[0.5, 0.5], [0.02, 0.98]]),
                np.array([[0, 10], [10, 0], [1, 1]]),
            ),
            [2, 1],
        ),
    ],
    solution=_right,
    draw=_draw,
    hints={
        "The likeliest label is not always the cheapest action.": (
            lambda p, costs: p.argmax(axis=1)
        ),
        "Take the lowest expected cost, not the highest.": (
            lambda p, costs: _right(p, -costs)
        ),
        "A row of `costs` is an action, and a column is a label.": (
            lambda p, costs: _right(p, costs.T)
        ),
        "Return the action's number, not its cost.": (
            lambda p, costs: (p @ costs.T).min(axis=1)
        ),
    },
)
