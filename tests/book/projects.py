"""A copy of the project, changed and built as an instructor would."""

import os
import shutil
import subprocess
import sys
from urllib.parse import unquote, urlsplit

import nbformat
import yaml
from bs4 import BeautifulSoup

import pbcl
from tests.helpers import ROOT

LITTER = ".git .venv _build .*_cache .hypothesis __pycache__ my-files tests"
# run.py itself, except that this environment takes the place of the copy's .venv.
RUN = (
    "import sys, pathlib, run; run.install = lambda _: None;"
    "run.PYTHON = pathlib.Path(sys.executable); run.PROGRAMS = run.PYTHON.parent; run.main()"
)
GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]


def copy_of_the_project(folder):
    def ignored(parent, names):
        trained = ["runs"] if parent in (str(ROOT), str(ROOT / "book")) else []
        return shutil.ignore_patterns(*LITTER.split(), *trained)(parent, names)

    return shutil.copytree(str(ROOT), folder, ignore=ignored)


def environment(project, **settings):
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"  # noqa: PTH120
    ours = {"PYTHONPATH": str(project), "PATH": path, "JUPYTER_PREFER_ENV_PATH": "1"}
    return os.environ | ours | {name: str(value) for name, value in settings.items()}


def python(project, *arguments, folder=None, fails=False, **settings):
    """All that it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder or project,
        env=environment(project, **settings),
        capture_output=True,
        text=True,
    )
    printed = done.stdout + done.stderr
    assert bool(done.returncode) == fails, printed[-6000:]
    return printed


def task(project, *arguments, **options):
    return python(project, "-c", RUN, *arguments, **options)


def commit(project):
    for command in ("init", "add -A", "commit -m course"):
        subprocess.run([*GIT, *command.split()], cwd=project, check=True, capture_output=True)


def edit(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def keep_only(project, *pages):
    chapters = [{"file": f"book/{page}"} for page in pages]
    toc = {"format": "jb-book", "root": "index", "chapters": chapters}
    (project / "_toc.yml").write_text(yaml.safe_dump(toc))


def code(source, *tags):
    return nbformat.v4.new_code_cell(source, metadata={"tags": list(tags)})


def markdown(source):
    return nbformat.v4.new_markdown_cell(source)


def write_chapter(project, name, *cells):
    notebook = nbformat.v4.new_notebook(cells=[markdown(f"# {name}\n\nA sentence."), *cells])
    nbformat.write(notebook, project / "book" / f"{name}.ipynb")


def write_sample_as_snli(folder, monkeypatch):
    """Have the paper's size find the tiny model, and the bundled sample under SNLI's names."""
    sets = {f"snli-{split}": split for split in ("train", "validation", "test")}
    for name, split in (sets | {f"anli-r{number}-test": "test" for number in "123"}).items():
        rows = pbcl.load_pairs(f"sample-{split}")
        rows.to_json(folder / f"{name}.jsonl.gz", orient="records", lines=True)
    for name, value in {"DATA": str(folder), "MODEL": "tiny", "SIZE": "paper"}.items():
        monkeypatch.setenv(f"PBCL_{name}", value)


def dead_links(pages):
    soups = {page: BeautifulSoup(page.read_text("utf-8"), "html.parser") for page in pages}
    dead = []
    for page, soup in soups.items():
        for link in soup.select("a[href]"):
            address = urlsplit(link["href"])
            target = (page.parent / unquote(address.path)).resolve() if address.path else page
            anchor = unquote(address.fragment)
            lacks_anchor = anchor and target in soups and not soups[target].find(id=anchor)
            if not address.scheme and (lacks_anchor or not target.exists()):
                dead.append((page.name, link["href"]))
    return dead
