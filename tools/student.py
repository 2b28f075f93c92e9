"""Make the edition that students get, in a new folder: the last commit, without the solutions."""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import address
import links
import notebooks

FILES = "README.md LICENSE* *.cff _config.yml _toc.yml pyproject.toml requirements*.txt run.py"
FOLDERS = "book pbcl tools benchmarks .github"
LEFT_OUT = "my-files __pycache__ .ipynb_checkpoints student.py assignments.py alone.py"
FOR_INSTRUCTORS = re.compile(r"(?s)<!-- instructors: begin -->.*?<!-- instructors: end -->\n*")
# Rows of tables and lines of commands about what this edition lacks.
ABSENT = re.compile(r"(?m)^(\| `(test|student|assignments|alone)\b|python run\.py test\b).*\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py student", description=__doc__)
    parser.add_argument("folder", type=Path, help="a folder that does not exist yet")
    target = parser.parse_args().folder.resolve()
    if target.exists():
        parser.error(f"{target} exists already")
    with tempfile.TemporaryDirectory() as scratch:
        edition = Path(scratch).resolve() / "edition"
        copy_project(clean_state(Path(scratch)), edition)
        remove_answers(edition)
        shutil.move(edition, target)
    print(f"The student edition is in {target}. To publish it, see book/reference/teaching.md.")


def clean_state(scratch: Path) -> Path:
    """What the instructor has typed or saved since the last commit stays behind."""
    if not (notebooks.ROOT / ".git").exists():
        print("This is no git repository, so cells that you added to a chapter are copied too.")
        return notebooks.ROOT
    archive = scratch / "commit.zip"
    if subprocess.call(["git", "archive", "-o", archive, "HEAD"], cwd=notebooks.ROOT):
        raise SystemExit("The edition is made from the last commit, which git could not read.")
    shutil.unpack_archive(archive, scratch / "commit")
    if outline(scratch / "commit") != outline(notebooks.ROOT):
        raise SystemExit(
            "The edition is made from the last commit, but the title, the chapters or the "
            "exercises have changed since. Commit those changes first."
        )
    print("Copying the last commit. Changes since then are left out.")
    return scratch / "commit"


def outline(root: Path) -> list[Any]:
    """What the site and the assignments have, and so the edition must have too."""
    cases = [
        notebooks.cases_code(path, cell, root)
        for path in notebooks.chapters(root)
        for cell in notebooks.exercises(notebooks.read(path)).values()
    ]
    return [cases, *((root / name).read_text("utf-8") for name in ("_toc.yml", "_config.yml"))]


def copy_project(source: Path, edition: Path) -> None:
    for name in FOLDERS.split():
        trained = ["runs"] if name == "book" else []
        ignore = shutil.ignore_patterns(*LEFT_OUT.split(), *trained)
        shutil.copytree(source / name, edition / name, ignore=ignore)
    for page in notebooks.pages(source):  # an instructor's own may be in another folder
        (target := edition / page.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(page, target)
    for pattern in [*FILES.split(), ".gitignore"]:
        for file in source.glob(pattern):
            shutil.copy(file, edition)


def remove_answers(edition: Path) -> None:
    pages = notebooks.pages(edition)
    for path in [*(edition / "book").rglob("*.ipynb"), *(edition / "book").rglob("*.md")]:
        if path not in pages:
            path.unlink()  # a dropped chapter, or the copy of one in which the instructor worked
    targets = [*pages, edition / "README.md"]
    for path in notebooks.chapters(edition):
        notebook = without_solutions(notebooks.read(path))
        notebooks.write(path, links.notebook_within(targets, notebook, path.parent))
    for page in edition.rglob("*.md"):
        text = ABSENT.sub("", FOR_INSTRUCTORS.sub("", page.read_text("utf-8")))
        page.write_text(links.within(targets, text, page.parent), "utf-8")
    for path in notebooks.chapters(edition):
        notebooks.store(path, edition)
    shutil.rmtree(edition / notebooks.CASES, ignore_errors=True)
    notebooks.follow_the_toc(edition)
    address.write(edition, "", "")  # the instructor's repository has the solutions


def without_solutions(chapter: dict[str, Any]) -> dict[str, Any]:
    notebooks.exercises(chapter)  # refuses one that has no cases
    cells = [cell for cell in chapter["cells"] if not notebooks.tagged(cell, "solution")]
    return chapter | {"cells": cells}


if __name__ == "__main__":
    main()
