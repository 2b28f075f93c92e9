"""The checks of the coding exercises: worked cases, so that no solution is in the package."""

from collections.abc import Callable
from copy import deepcopy
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from pbcl.messages import InputError


class Case(NamedTuple):
    arguments: tuple[Any, ...]
    expected: Any
    hint: str


E, N, C = "entailment", "neutral", "contradiction"
SURE = np.array([0.99, 0.95, 0.9, 0.8, 0.6])
PREMISES = ["a", "b", "a", "c", "d", "c", "e", "b", "f"]

CASES = {
    "count_pairs": [
        Case(([E, N, C],), 3, "Count each unordered pair once."),
        Case(([E, E, E],), 0, "Rows with the same label form no pair."),
        Case(([E, E, N, N, N, C],), 11, "A label may occur several times."),
        Case(([E] * 5 + [N] * 5 + [C] * 5,), 75, "Try it from the count of each label."),
    ],
    "rate_at": [
        Case((0, 100, 10), 0.0, "The warm-up starts from 0."),
        Case((4, 100, 10), 0.4, "During the warm-up the share is step / warmup."),
        Case((10, 100, 10), 1.0, "The peak is at the end of the warm-up."),
        Case((55, 100, 10), 0.5, "The decay runs from the peak to 0 at the last step."),
        Case((0, 100, 0), 1.0, "There may be no warm-up at all."),
    ],
    "pair_loss": [
        Case(([3, 0, 0], [0, 3, 0], 0, 1, 0.5), 0.0, "A hinge is never negative."),
        Case(([1, 1, 1], [1, 1, 1], 0, 2, 0.5), 1.0, "There are two hinges."),
        Case(([2, 1, 0], [2, 1.5, -1], 0, 1, 0.5), 0.5, "Compare one class across the two rows."),
        Case(([0, 2, 1], [1, 0, 4], 2, 1, 1.0), 7.0, "Use the labels and the margin given."),
    ],
    "interleave": [
        Case(([1, 2, 3, 4], ["a", "b"], 2), [1, 2, "a", 3, 4, "b"], "`every` plain ones go first."),
        Case(([1, 2, 3], ["a"], 1), [1, "a", 2, 3], "Keep the plain batches that are left."),
        Case(([1], ["a", "b"], 2), [1, "a", "b"], "Keep the bundled batches that are left."),
    ],
    "brier": [
        Case((np.array([[1.0, 0, 0]]), np.array([1])), 2.0, "Sum over the classes."),
        Case(
            (np.array([[0.5, 0.3, 0.2], [0.1, 0.8, 0.1]]), np.array([0, 1])), 0.22, "Mean of rows."
        ),
        Case((np.array([[0.5, 0.3, 0.2]]), np.array([0])), 0.38, "Count classes from the columns."),
    ],
    "fixed_and_broken": [
        Case(
            (np.array([0, 0, 0, 1, 1], bool), np.array([1, 1, 0, 0, 1], bool)),
            (2, 1),
            "Fixed rows are wrong before and right after.",
        ),
        Case((np.ones(3, bool), np.zeros(3, bool)), (0, 3), "Return fixed first, then broken."),
    ],
    "negated": [
        Case(("A dog is wet.", E), ("A dog is not wet.", C), "The label changes too."),
        Case(("This pair are here.", E), ("This pair are not here.", C), "Match whole words."),
        Case(
            ("He is sure it is on.", E), ("He is not sure it is on.", C), "Negate only the first."
        ),
        Case(("A dog is old.", N), None, "What may be true may also be false."),
        Case(("A dog is not dry.", E), None, "Leave negated sentences alone."),
        Case(("A dog swims.", E), None, "Without 'is' or 'are' there is nothing to negate."),
    ],
    "threshold_for": [
        Case((SURE, np.array([1, 1, 1, 0, 0], bool), 0.0), 0.9, "Rows at the threshold count."),
        Case((SURE, np.array([1, 0, 1, 1, 0], bool), 0.25), 0.8, "Risk can fall again lower down."),
        Case((SURE[::-1], np.array([0, 0, 1, 1, 1], bool), 0.3), 0.8, "Rows come in any order."),
        Case((SURE, np.zeros(5, bool), 0.1), None, "No threshold may be good enough."),
    ],
    "agreement": [
        Case((np.array([[9.0, 0, 0]]), np.array([[60, 30, 10]])), 0.6, "Use shares, not counts."),
        Case(
            (np.array([[0.0, 2, 1], [0, 0, 3]]), np.array([[70, 20, 10], [1, 1, 2]])),
            0.35,
            "Follow the model's class, and divide by each row's own votes.",
        ),
    ],
    "seeds_needed": [
        Case((0.7, 0.5), 8, "Round up."),
        Case((0.25, 0.1), 25, "Halving the effect takes four times the seeds."),
        Case((0.001, 0.03), 2, "One seed says nothing about the spread."),
    ],
    "held_out": [
        Case((PREMISES, 3), [3, 5, 8], "Number the premises, not the rows, from 1."),
        Case((PREMISES, 2), [1, 4, 7, 8], "A premise's rows need not be neighbours."),
        Case((["a", "b", " b "], 2), [1, 2], "White space around a premise does not count."),
    ],
}


def check(function: Callable[..., Any]) -> None:
    """Tell a student whether their function is right. It never raises, so Run All goes on."""
    print(first_fault(function) or f"Right: {function.__name__} passes every case.")


def first_fault(function: Callable[..., Any]) -> str | None:
    name = function.__name__
    if name not in CASES:
        raise InputError(f"There is no exercise {name!r}. Keep the function's name as given.")
    for arguments, expected, hint in CASES[name]:
        call = f"{name}({', '.join(repr(_plain(value)) for value in arguments)})"
        try:
            result = _plain(function(*deepcopy(arguments)))
        except NotImplementedError:
            return f"Not solved yet: write the body of {name}, then run this cell again."
        except Exception as error:
            return f"Not yet: {call} raised {type(error).__name__}: {error}. {hint}"
        if not _same(result, _plain(expected)):
            return f"Not yet: {call} gave {result!r}, but should give {expected!r}. {hint}"
    return None


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _same(result: Any, expected: Any) -> bool:
    if isinstance(result, Number) and isinstance(expected, Number):
        return bool(np.isclose(result, expected))  # type: ignore[call-overload]
    return type(result) is type(expected) and result == expected
