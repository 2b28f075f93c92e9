"""Checking a student's function against the cases that its notebook declares."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from pbcl.errors import InputError

Function = Callable[..., Any]
Case = tuple[tuple[Any, ...], Any]  # the arguments, and the right result
DRAWN_CASES, SEED = 25, 0


class Exercise(NamedTuple):
    cases: list[Case]
    hints: dict[str, list[Any]]  # with what each hint's mistake gives on every case


EXERCISES: dict[str, Exercise] = {}


def exercise(
    name: str,
    cases: Iterable[Case] = (),
    solution: Function | None = None,
    draw: Callable[[np.random.Generator], tuple[Any, ...]] | None = None,
    hints: Mapping[str, Function | list[Any]] | None = None,
) -> None:
    """Declare how the function `name` is checked.

    `cases` are worked by hand. `draw` makes further arguments, which `solution` answers. `hints`
    maps each hint to a function that makes its mistake, or to that function's results.
    """
    cases = list(cases)
    if not all(len(case) == 2 and isinstance(case[0], tuple) for case in cases):
        raise InputError(
            f"A case of {name} is (arguments, result), such as ((2, 3), 5) or ((2,), 4)."
        )
    if solution and (fault := _wrong_result(solution, name, cases)):
        raise InputError(f"The solution fails a case: {fault}")
    if draw:
        if not solution:
            raise InputError(f"{name} has draw=, so it needs solution= to answer those cases.")
        rng = np.random.default_rng(SEED)
        drawn = [draw(rng) for _ in range(DRAWN_CASES)]
        cases += [(arguments, solution(*deepcopy(arguments))) for arguments in drawn]
    if not cases:
        raise InputError(f"{name} has no cases, so every answer would pass.")
    mistakes = {
        hint: _results(mistake, cases) if callable(mistake) else mistake
        for hint, mistake in (hints or {}).items()
    }
    EXERCISES[name] = Exercise([(given, _plain(right)) for given, right in cases], mistakes)


def check(function: Function) -> None:
    """Tell a student whether their function is right. A wrong one does not stop Run All."""
    print(first_fault(function) or f"Right: {function.__name__} passes every case.")


def mark(function: Function, exercise: str) -> None:
    """The check as a marking tool wants it: a wrong answer raises."""
    if fault := first_fault(function, exercise):
        raise AssertionError(fault)


def first_fault(function: Function, name: str | None = None) -> str | None:
    if not callable(function):
        raise InputError("Give the function itself, with no brackets after its name.")
    name = name or getattr(function, "__name__", "")
    if name not in EXERCISES:
        raise InputError(
            f"There is no exercise {name!r}. Keep the function's name as given, and first run the "
            "collapsed cell above it, which has its cases."
        )
    cases, hints = EXERCISES[name]
    try:
        fault = _wrong_result(function, name, cases)
    except NotImplementedError:
        return f"Not solved yet: write the body of {name}, then run this cell again."
    return fault and f"Not yet: {fault}{_hint(hints, _results(function, cases))}"


def as_code(value: Any) -> str:
    """As a student would type it."""
    if isinstance(value, list | tuple):
        items = ", ".join(map(as_code, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_code(k)}: {as_code(v)}" for k, v in value.items()) + "}"
    if maker := {"ndarray": "np.array", "Tensor": "torch.tensor"}.get(type(value).__name__):
        return f"{maker}({as_code(value.tolist())})"
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    return repr(_plain(value))


def _wrong_result(function: Function, name: str, cases: list[Case]) -> str | None:
    for arguments, expected in cases:
        call = f"{name}({', '.join(map(as_code, arguments))})"
        try:
            result = _plain(function(*deepcopy(arguments)))
        except NotImplementedError:
            raise
        except Exception as error:
            return f"{call} raised {type(error).__name__}: {str(error).rstrip('.')}."
        if not _same(result, _plain(expected)):
            return f"{call} gave {result!r}, but should give {_plain(expected)!r}."
    return None


def _results(function: Function, cases: list[Case]) -> list[Any]:
    results = []
    for arguments, _ in cases:
        try:
            with warnings.catch_warnings(action="ignore"):
                results.append(_plain(function(*deepcopy(arguments))))
        except Exception as error:
            results.append(f"<raises {type(error).__name__}>")
    return results


def _hint(hints: dict[str, list[Any]], results: list[Any]) -> str:
    """No hint is better than one about a mistake that the student did not make."""
    for hint, mistaken in hints.items():
        if _same(results, _plain(mistaken)):
            return f" {hint}"
    return " Does your function end in `return`?" if all(one is None for one in results) else ""


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.tolist() if hasattr(value, "tolist") else value


def _same(result: Any, expected: Any) -> bool:
    if isinstance(result, Real) and isinstance(expected, Real):
        return bool(np.isclose(float(result), float(expected), atol=1e-6, equal_nan=True))
    if type(result) is not type(expected):
        return False
    if isinstance(result, list):
        return len(result) == len(expected) and all(map(_same, result, expected))
    if isinstance(result, dict):
        return set(result) == set(expected) and all(_same(result[k], expected[k]) for k in result)
    return result == expected
