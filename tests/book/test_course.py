"""An instructor keeps six chapters, retitles the book, adds an exercise, and makes each output."""

import csv
import re
import shutil

import nbformat
import pytest

from tests.book.projects import (
    commit,
    copy_of_the_project,
    dead_links,
    edit,
    keep_only,
    python,
    task,
)
from tests.helpers import ROOT
from tools import notebooks
from tools.pdf import find_browser

pytestmark = pytest.mark.book

NUMBERS = ["01", "02", "03", "04", "05", "09"]
KEPT = [path.stem for path in notebooks.named(NUMBERS, notebooks.chapters())]
TITLE = "Three weeks of calibration"


def the_manuals_exercise():
    """Its cells as the instructors' page gives them, with no tags."""
    page = (ROOT / "book" / "reference" / "teaching.md").read_text("utf-8")
    section = page.partition("## Adding an exercise")[2].partition("\n## ")[0]
    makers = {"python": nbformat.v4.new_code_cell, "markdown": nbformat.v4.new_markdown_cell}
    blocks = re.findall(r"(?ms)^(```+)(python|markdown)\n(.*?)\n\1$", section)
    return [makers[kind](source) for _, kind, source in blocks]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = copy_of_the_project(tmp_path_factory.mktemp("course") / "project")
    keep_only(project, *KEPT, "reference/glossary")
    edit(project / "_config.yml", "Calibration, tested", TITLE)
    notebook = nbformat.read(project / "book" / "01-data.ipynb", 4)
    notebook.cells += the_manuals_exercise()
    nbformat.write(notebook, project / "book" / "01-data.ipynb")
    commit(project)
    return project


def test_the_site(project):
    assert "WARNING" not in task(project, "book")
    pages = [*(project / "_build" / "html").rglob("*.html")]
    pages = [page for page in pages if "_static" not in page.parts]
    assert {page.stem for page in pages if page.parent.name == "book"} == {*KEPT}
    assert dead_links(pages) == []
    for page in pages:
        text = page.read_text("utf-8")
        assert TITLE in text and "Calibration, tested" not in text, page
    first = (project / "_build/html/book/01-data.html").read_text("utf-8")
    assert "overconfidence" in first and "Subtract the other way" not in first


def test_the_pdf(project):
    if not find_browser():
        pytest.skip("Chromium is not installed")
    assert "WARNING" not in task(project, "pdf")
    assert dead_links([project / "_build" / "singlehtml" / "index.html"]) == []
    assert TITLE.encode() in (project / "_build" / "pbcl.pdf").read_bytes()


def test_the_student_edition(project):
    task(project, "student", edition := project.with_name("edition"))
    assert {path.stem for path in edition.rglob("*.ipynb")} == {"00-contents", *KEPT}
    for page in [*edition.rglob("*.md"), *edition.rglob("*.ipynb")]:
        assert "Calibration, tested" not in page.read_text("utf-8"), page
        for link in re.findall(r"\]\(([\w./-]+)[)#]", notebooks.prose(page)):
            assert (page.parent / link).exists(), (page, link)
    cells = notebooks.read(edition / "book" / "01-data.ipynb")["cells"]
    cases, blank = (notebooks.text(cell) for cell in cells[-3:-1])
    assert "mean(" not in cases + blank and "NotImplementedError" in blank
    answered = blank.replace("raise NotImplementedError", "return (correct - confidence).mean()")
    script = f"from pbcl import teaching as book\n{cases}\n{answered}"
    assert "Subtract the other way" in python(edition, "-c", script)


def test_nbgrader_marks_the_new_exercise(project):
    task(project, "assignments", course := project.with_name("marking"))
    assert {folder.name for folder in (course / "source").iterdir()} == {*KEPT}
    python(project, "-m", "nbgrader", "generate_assignment", "01-data", folder=course)
    answers = {
        "right": "return confidence.mean() - correct.mean()",
        "wrong": "return correct.mean() - confidence.mean()",
        "copied": "return next(r for (c, _), r in SEEN if c.tolist() == confidence.tolist())",
    }
    for student, answer in answers.items():
        file = shutil.copytree(course / "release", course / "submitted" / student)
        notebook = nbformat.read(file := file / "01-data" / "01-data.ipynb", 4)
        cases, cell, test = notebook.cells[-3:]
        cell.source = cell.source.replace("raise NotImplementedError()", answer)
        cell.source += "\nSEEN = " + re.search(r"(?s)cases=(.*),\s+hints=", cases.source)[1]
        test.source = ""  # a student who takes the test out gains nothing by it
        nbformat.write(notebook, file)
    for command in ("autograde 01-data", "export"):
        python(project, "-m", "nbgrader", *command.split(), folder=course)
    rows = csv.DictReader((course / "grades.csv").read_text().splitlines())
    scores = {row["student_id"]: float(row["score"]) for row in rows}
    assert scores == {"right": 1, "wrong": 0, "copied": 0}
    marked = (course / "autograded/wrong/01-data/01-data.ipynb").read_text()
    assert re.search("Not yet: .*Subtract the other way", marked)
