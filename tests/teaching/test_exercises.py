"""Every exercise of the book against its own check, and the checking itself."""

import re

import numpy as np
import pytest

import pbcl
from pbcl import teaching
from pbcl.errors import InputError
from pbcl.teaching import checks
from pbcl.teaching.checks import first_fault
from tools import notebooks

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# By "chapter/function": the cases as written, their cell, the starter, and the shown solution.
EXERCISES = {
    f"{path.stem}/{notebooks.exercise_name(cell)}": [
        notebooks.cases_code(path, cells[number - 1]),
        *map(notebooks.text, cells[number - 1 : number + 2]),
    ]
    for path in notebooks.chapters()
    for cells in [notebooks.read(path)["cells"]]
    for number, cell in enumerate(cells)
    if notebooks.tagged(cell, "exercise")
}


class Declared:
    """What an exercise's cells give to `book.exercise`. They may use only `pbcl` and `book`."""

    def __init__(self, key):
        cases, self.cell, self.starter, shown = EXERCISES[key]
        self.code = re.search(r"(?s)```python\n(.*?)```", shown)[1]
        exec(cases, {"book": self, "pbcl": pbcl})

    def exercise(self, name, **given):
        self.name, self.given = name, given
        teaching.exercise(name, **given)

    def function(self, code):
        exec(code, scope := {})
        return scope[self.name]


@pytest.fixture(params=EXERCISES)
def ours(request):
    return Declared(request.param)


def test_a_check_passes_the_shown_solution_on_other_random_inputs_too(ours, monkeypatch):
    assert ours.given["cases"] and ours.given["draw"], "give hand-worked cases, and draw="
    monkeypatch.setattr(checks, "DRAWN_CASES", 300)
    teaching.exercise(ours.name, **ours.given | {"hints": {}})
    assert first_fault(ours.function(ours.code)) is None


def test_the_notebooks_cell_holds_no_function_and_checks_as_its_file_does(ours):
    assert not re.search(r"\b(def|lambda) ", ours.cell), "python tools/notebooks.py NN seals it"
    exec(ours.cell, {"book": teaching})
    assert first_fault(ours.function(ours.code)) is None
    for hint, mistake in ours.given["hints"].items():
        assert first_fault(mistake, ours.name).endswith(hint)


def test_a_check_fails_the_starter_and_any_constant(ours, capsys):
    for _, answer in ours.given["cases"]:
        assert "should give" in first_fault(lambda *_, answer=answer: answer, ours.name)
    exec(ours.starter, {"book": teaching})
    assert capsys.readouterr().out.startswith("Not solved yet")


def test_each_mistake_is_refused_with_its_own_hint(ours):
    for hint, mistake in ours.given["hints"].items():
        assert (first_fault(mistake, ours.name) or "passed").endswith(f". {hint}")


SWAPS = [(" + ", " - "), (" - ", " + "), (" * ", " / "), (" / ", " * "), (" // ", " * ")]
SWAPS += [(" < ", " > "), (" > ", " < "), (" >= ", " > "), (" <= ", " < "), (" == ", " != ")]
SWAPS += [(" != ", " == "), (" & ", " | "), ("~", ""), ("max(", "min("), ("min(", "max(")]
SWAPS += [(".mean(", ".sum("), ("ceil", "floor"), ("axis=1", "axis=0"), ("axis=0", "axis=1")]
SWAPS += [("** 2", "** 1"), ("* 10", "* 5"), ("* 10", "* 20"), ("np.abs", "np.array")]
SWAPS += [(".strip()", ""), (".lower()", ""), ("count=1", "count=0"), (" or ", " and ")]
SWAPS += [(" > ", " >= "), (" < ", " <= "), (" - 1", ""), ("sorted(", "list(")]


def test_a_mutant_that_passes_the_check_is_right_on_many_more_inputs(ours, monkeypatch):
    mutants = [
        ours.code[: found.start()] + new + ours.code[found.end() :]
        for old, new in SWAPS
        for found in re.finditer(re.escape(old), ours.code)
    ]
    passing = [code for code in mutants if first_fault(ours.function(code)) is None]
    assert len(passing) < len(mutants)
    monkeypatch.setattr(checks, "DRAWN_CASES", 500)
    teaching.exercise(ours.name, **ours.given | {"hints": {}})
    for code in passing:
        assert first_fault(ours.function(code)) is None, code


@pytest.fixture
def double():
    cases = [((np.array([2]),), [4]), ((np.array([3]),), [6]), ((np.array([0]),), [0])]
    teaching.exercise("double", cases, hints={"Do not square.": lambda x: x**2})


def test_a_hint_is_shown_only_if_its_mistake_explains_every_case(double):
    assert first_fault(lambda x: x * x, "double").endswith("should give [6]. Do not square.")
    also_gives_9 = first_fault(lambda x: 5 * x - 6, "double")
    assert also_gives_9.endswith("gave [9], but should give [6].")
    assert first_fault(lambda x: None, "double").endswith("end in `return`?")


def test_the_call_in_a_message_can_be_pasted_into_a_cell(double):
    call = re.search(r"Not yet: (.*) gave", first_fault(lambda x: 0, "double"))[1]
    assert eval(call, {"np": np, "double": lambda x: 2 * x}).tolist() == [4]


@pytest.mark.parametrize("given, message", [(0.22, "no brackets"), (len, "no exercise 'len'")])
def test_what_is_no_exercise_gets_one_clear_error(given, message):
    with pytest.raises(InputError, match=message):
        teaching.check(given)


@pytest.mark.parametrize(
    "given, message",
    [
        ({}, "no cases"),
        ({"cases": [(2, 4)]}, r"is \(arguments, result\)"),
        ({"draw": lambda rng: (1,)}, "needs solution="),
        ({"cases": [((2,), 5)], "solution": lambda x: 2 * x}, r"mine\(2\) gave 4"),
    ],
)
def test_a_faulty_declaration_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        teaching.exercise("mine", **given)
