"""Write each chapter's exercises as an assignment of an nbgrader course."""

import argparse
import re
from pathlib import Path
from typing import Any

import links
import notebooks
import sealing

Cell = dict[str, Any]

OPENING = """# {title}

Work in the chapter, then put your answers here. Each function must run in this notebook, with the
imports that it needs. Names such as `control` and `run` are the chapter's, so work out the written
answers there. Run every cell before you hand it in."""
IN_WORDS = "*In words:*"  # where a question goes on from a function to a written answer
IMPORTS = "import pbcl\nfrom pbcl import teaching as book"
CONFIG = """c = get_config()
c.ExecutePreprocessor.timeout = 300
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py assignments", description=__doc__)
    parser.add_argument("folder", type=Path, help="the course's folder, new or not")
    course = parser.parse_args().folder
    sheets = {
        course / "source" / path.stem / path.name: sheet
        for path in notebooks.chapters()
        if (sheet := worksheet(path))
    }
    if not sheets:
        parser.error("no chapter in _toc.yml has exercises")
    if course.is_file() or any(target.exists() for target in sheets):
        parser.error(f"{course} is a file, or has these assignments already")
    for target, sheet in sheets.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        notebooks.write(target, sheet)
    if not (config := course / "nbgrader_config.py").exists():
        config.write_text(CONFIG, "utf-8")
    print(f"The assignments are in {course / 'source'}.")


def worksheet(path: Path) -> dict[str, Any] | None:
    """Only the exercises, so that marking trains no model."""
    chapter = notebooks.cleaned(notebooks.read(path))
    cases, questions = notebooks.exercises(chapter), _questions(chapter["cells"])
    if not questions:
        return None
    # The instructor's address would lead to the solutions.
    cells = notebooks.with_repository(chapter, "")["cells"]
    set_up = [cell for cell in cells if notebooks.tagged(cell, "setup")] or [_cell("code", IMPORTS)]
    sheet = [_cell("markdown", OPENING.format(title=notebooks.title(path))), *set_up]
    for number, (question, exercise) in enumerate(questions, 1):
        sheet.append(_cell("markdown", links.within([], question, path.parent)))
        if exercise is not None:
            code = notebooks.cases_code(path, cases[notebooks.exercise_name(exercise)])
            sheet += _coding_cells(exercise, code, path.name)
        if exercise is None or IN_WORDS in question:
            sheet.append(_cell("markdown", "", f"written-{number}", solution=True, grade=True))
    return chapter | {"cells": [cell | {"id": f"cell-{n:02}"} for n, cell in enumerate(sheet)]}


def _questions(cells: list[Cell]) -> list[tuple[str, Cell | None]]:
    """Each numbered question under "Exercises", and the text above any other coding exercise."""
    found: list[tuple[str, Cell | None]] = []
    text_above, is_listed, under_heading = "", False, False
    for cell in cells:
        if notebooks.tagged(cell, "exercise"):
            found.append((found.pop()[0] if is_listed else text_above, cell))
            text_above, is_listed = "", False
        elif cell["cell_type"] == "markdown" and not notebooks.tagged(cell, "solution"):
            *before, text_above = re.split(r"(?m)^## (.*)", notebooks.text(cell))
            under_heading = before[-1].strip() == "Exercises" if before else under_heading
            numbered = re.search(r"(?ms)^\*\*\d+\. .*", text_above) if under_heading else None
            found += [(numbered[0], None)] if numbered else []
            is_listed = bool(numbered)
    return found


def _coding_cells(exercise: Cell, cases: str, chapter: str) -> list[Cell]:
    """The mark also rests on cases that students do not see, so a table of results earns none."""
    name, signature = notebooks.exercise_name(exercise), notebooks.signature(exercise)
    answer = f"{signature}\n    ### BEGIN SOLUTION\n    ...\n    ### END SOLUTION"
    mark, unseen = f'book.mark({name}, "{name}")', sealing.sealed(cases, chapter, unseen=True)
    test = f"{mark}\n### BEGIN HIDDEN TESTS\n{unseen}\n{mark}\n### END HIDDEN TESTS"
    seen = _cell("code", sealing.sealed(cases, chapter), f"{name}-cases")
    seen["metadata"] |= notebooks.FOLDING
    return [
        seen,
        _cell("code", answer, name, solution=True),
        _cell("code", test, f"{name}-test", grade=True),
    ]


def _cell(
    kind: str, source: str, name: str = "", solution: bool = False, grade: bool = False
) -> dict[str, Any]:
    marking = {"schema_version": 3, "grade_id": name, "solution": solution, "grade": grade}
    marking |= {"locked": not solution, "task": False} | ({"points": 1} if grade else {})
    cell = {"cell_type": kind, "source": source, "metadata": {"nbgrader": marking} if name else {}}
    return cell | ({"outputs": [], "execution_count": None} if kind == "code" else {})


if __name__ == "__main__":
    main()
