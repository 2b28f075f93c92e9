"""What an instructor hands out: the student edition, and assignments that nbgrader marks."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

import pbcl
from pbcl import teaching
from pbcl.teaching import checks
from tests.book.projects import (
    RUN,
    code,
    commit,
    copy_of_the_project,
    edit,
    environment,
    keep_only,
    markdown,
    python,
    task,
    write_chapter,
)
from tests.helpers import ROOT
from tools import notebooks

PRIVATE = "https://github.com/OWNER/with-solutions"


@pytest.fixture(scope="module", params=["git", "no git"])
def edition(request, tmp_path_factory):
    """The edition of a project with an address, in which the instructor has typed SECRET."""
    project = copy_of_the_project(tmp_path_factory.mktemp("course") / "project")
    task(project, "address", PRIVATE)
    chapter = notebooks.chapters(project)[0]
    edit(chapter, "raise NotImplementedError", "return 'SECRET'")
    shutil.copy(chapter, chapter.with_stem(f"{chapter.stem}-Copy1"))
    if request.param == "git":
        commit(project)
        edit(chapter, "## Exercises", "## Exercises SECRET")
        (project / "book" / "answers.md").write_text("SECRET")
    task(project, "student", project.with_name("edition"))
    return project.with_name("edition")


def test_the_edition_holds_no_answer_and_no_way_to_one(edition):
    for path in filter(Path.is_file, edition.rglob("*")):
        assert not re.search(rb"SECRET|with-solutions|<summary>Solution", path.read_bytes()), path
    assert "solution=" not in (edition / "book/reference/teaching.md").read_text("utf-8")
    assert not (edition / notebooks.CASES).exists()
    for ours, theirs in zip(notebooks.chapters(), notebooks.chapters(edition), strict=True):
        kept = [c for c in notebooks.read(ours)["cells"] if not notebooks.tagged(c, "solution")]
        for cell, copy in zip(kept, notebooks.read(theirs)["cells"], strict=True):
            if notebooks.tagged(cell, "cases"):
                assert not re.search(r"\b(def|lambda) ", notebooks.text(copy))
                assert checks._same(declared(copy), declared(cell))
            elif not notebooks.tagged(cell, "navigation"):
                assert copy["source"] == cell["source"] or notebooks.tagged(cell, "setup")


def declared(cell):
    checks.EXERCISES.clear()
    exec(notebooks.text(cell), {"book": teaching, "pbcl": pbcl})
    return checks._plain(checks.EXERCISES)


def test_the_editions_links_and_tasks_exist(edition):
    tasks = re.search(r"\{(.*?)\}", task(edition, "--help"))[1].split(",")
    assert "book" in tasks and not {"test", "student"} & {*tasks}
    for page in [*edition.rglob("*.md"), *notebooks.chapters(edition)]:
        text = page.read_text("utf-8")
        for link in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|png|svg))[)#]", text):
            assert (page.parent / link).exists(), (page, link)
        assert set(re.findall(r"(?m)^python run\.py (\w+)", text)) <= {*tasks}, page
    workflow = yaml.safe_load((edition / ".github/workflows/book.yml").read_text())
    steps = {step.get("run"): step.get("if") for step in workflow["jobs"]["build"]["steps"]}
    assert steps["bash .ci/run"] == "hashFiles('.ci/run') != ''" and not (edition / ".ci").exists()
    assert steps["python run.py book --strict"] is None


@pytest.mark.skipif(not shutil.which("bash"), reason="the steps are for bash")
def test_the_steps_to_publish_an_edition_work_as_typed(edition, tmp_path):
    page = (ROOT / "book/reference/teaching.md").read_text("utf-8")
    steps = re.search(r"(?s)## Publishing.*?```bash\n(.*?)```", page)[1]
    first, rest = steps.split("\n", 1)
    assert first.startswith("python run.py student ../edition")  # the fixture has done that
    shutil.copytree(edition, tmp_path / "edition")
    subprocess.run(["git", "init", "--bare", remote := tmp_path / "remote"], check=True)
    (tmp_path / "gitconfig").write_text(
        f'[url "{remote}"]\ninsteadOf = https://github.com/OWNER/NAME\n'
        "[user]\nname = test\nemail = test@example.invalid\n"
    )
    settings = environment(tmp_path / "edition", GIT_CONFIG_GLOBAL=tmp_path / "gitconfig")
    script = rest.replace("python run.py", f"python -c {shlex.quote(RUN)}")
    subprocess.run(["bash", "-ec", script], cwd=remote, env=settings, check=True)
    pushed = subprocess.check_output(["git", "show", "main:book/01-data.ipynb"], cwd=remote)
    assert b"https://github.com/OWNER/NAME@main" in pushed and b"Solution" not in pushed


def test_the_edition_takes_an_address_of_its_own(edition, tmp_path):
    edition = shutil.copytree(edition, tmp_path / "edition")
    task(edition, "address", 'https://x/"y', fails=True)
    for name in ("first", "second"):
        task(edition, "address", f"https://github.com/OWNER/{name}.git")
    config = yaml.safe_load((edition / "_config.yml").read_text())
    assert config["repository"]["url"] == "https://github.com/OWNER/second"
    assert config["launch_buttons"]["colab_url"]
    for path in notebooks.chapters(edition):
        assert "https://github.com/OWNER/second@main" in path.read_text("utf-8")


@pytest.fixture
def course(tmp_path):
    task(ROOT, "assignments", tmp_path / "course")
    return tmp_path / "course"


def test_every_exercise_is_in_an_assignment_with_a_point(course):
    for chapter in (path for path in notebooks.chapters() if path.name[0].isdigit()):
        cells = notebooks.read(course / "source" / chapter.stem / chapter.name)["cells"]
        points = sum(cell["metadata"].get("nbgrader", {}).get("points", 0) for cell in cells)
        text = chapter.read_text("utf-8")
        assert points == text.count("<summary>Solution") + text.count("*In words:*"), chapter.name
        for question, answer in zip(cells, cells[2:], strict=False):
            if "BEGIN SOLUTION" in notebooks.text(answer):
                asked = notebooks.text(question).split("**", 2)[2].partition("*In words:*")[0]
                assert "?" not in asked and "`control" not in asked, "it has no cell for that"
        assert not any("<summary>" in notebooks.text(cell) for cell in cells)
    assert "already" in task(ROOT, "assignments", course, fails=True)


ANSWERED = 'def double(x):\n    """Twice x."""\n    return 2 * x\n\nbook.check(double)'
CASES = 'book.exercise("double", [((2,), 4)])'


@pytest.fixture
def project(tmp_path):
    keep_only(project := copy_of_the_project(tmp_path / "project"), "mine")
    return project


def test_an_exercise_needs_no_tag_heading_or_number(project, tmp_path):
    write_chapter(project, "mine", markdown("Double it."), code(CASES), code(ANSWERED))
    for tool in ("student", "assignments"):
        task(project, tool, tmp_path / tool)
        text = next((tmp_path / tool).rglob("mine.ipynb")).read_text()
        assert "Double it." in text and "Twice x." in text and "2 * x" not in text


def test_renewing_a_chapter_moves_its_solution_out_and_leaves_the_others_alone(project):
    cases = 'book.exercise("double", [((2,), 4)], lambda x: 2 * x, lambda rng: (7,))'
    write_chapter(project, "mine", code(cases), code(ANSWERED))
    write_chapter(project, "other", code(ANSWERED))
    keep_only(project, "mine", "other")
    chapter, file = project / "book/mine.ipynb", project / "book/cases/mine/double.py"
    python(project, "tools/notebooks.py", "mine")
    assert "2 * x" not in chapter.read_text() and "((7,), 14)" in chapter.read_text()
    assert file.read_text().strip() == cases
    assert "2 * x" in (project / "book/other.ipynb").read_text()
    edit(file, "(7,)", "(8,)")
    python(project, "tools/notebooks.py", "mine")
    assert "((8,), 16)" in chapter.read_text()


@pytest.mark.parametrize(
    "cells, message",
    [
        ([ANSWERED], "needs book.exercise"),
        ([f"{CASES}\n{ANSWERED}"], "a cell of its own"),
        (["rows = 2", CASES.replace("2", "rows"), ANSWERED], "must run by itself"),
    ],
)
def test_an_exercise_that_could_not_be_marked_is_refused(project, tmp_path, cells, message):
    write_chapter(project, "mine", *map(code, cells))
    assert message in task(project, "assignments", tmp_path / "course", fails=True)
    assert not (tmp_path / "course").exists()


def test_an_edition_that_would_lack_a_new_exercise_is_refused(project, tmp_path):
    write_chapter(project, "mine")
    commit(project)
    write_chapter(project, "mine", code(CASES), code(ANSWERED))
    assert "Commit those changes" in task(project, "student", tmp_path / "edition", fails=True)
