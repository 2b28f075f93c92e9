"""What the site offers for running a notebook elsewhere: the notebook, the wheel, and the steps."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from html import escape
from pathlib import Path

import links
import notebooks

FOLDER = "downloads"
COLAB = "https://colab.research.google.com"
LAST_STEPS = [
    "If the notebook trains, choose <em>Runtime &gt; Change runtime type</em> and pick a GPU.",
    "In the set-up cell, tick <code>KEEP_RUNS_ON_DRIVE</code>. Colab wipes its own disk when it "
    "disconnects.",
    "Choose <em>Runtime &gt; Run all</em>, and let Colab use your Drive. After a disconnect, "
    "choose it again: what you need is found on Drive.",
]


def wheel_name() -> str:
    project = tomllib.loads((notebooks.ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    return f"{project['name']}-{project['version']}-py3-none-any.whl"


def write(site: Path, chapters: list[Path]) -> None:
    """Put the wheel and each notebook, without outputs or links to other files, on the site."""
    shutil.rmtree(folder := site / FOLDER, ignore_errors=True)
    folder.mkdir()
    for path in chapters:
        notebook = notebooks.cleaned(notebooks.read(path))
        cells = [cell for cell in notebook["cells"] if not notebooks.tagged(cell, "navigation")]
        alone = links.notebook_within([], notebook | {"cells": cells}, path.parent)
        notebooks.write(folder / path.name, alone)
    _build_wheel(folder)


def _build_wheel(folder: Path) -> None:
    """From a copy, since setuptools would leave files in the project and pack deleted ones."""
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(notebooks.ROOT / "pbcl", Path(copy, "pbcl"))
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(notebooks.ROOT / name, copy)
        offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
        command = [sys.executable, "-m", "pip", "wheel", "--quiet", *offline, "-w", folder, copy]
        subprocess.run(list(map(str, command)), check=True)


def offer(chapter: Path, folder_url: str, repository: str, branch: str) -> str:
    """The HTML for the top of a chapter's page. `repository` is on GitHub, or empty."""
    buttons = [_button("Download the notebook", f"{folder_url}/{chapter.name}", "download")]
    if repository:
        file = chapter.relative_to(notebooks.ROOT).as_posix()
        address = repository.replace("https://github.com", f"{COLAB}/github")
        buttons.insert(0, _button("Open in Colab", f"{address}/blob/{branch}/{file}"))
        steps = ["Choose <em>Open in Colab</em>, above.", *LAST_STEPS]
    else:
        buttons.append(_button("Download the wheel", f"{folder_url}/{wheel_name()}", "download"))
        steps = [
            "Download the notebook and the wheel, which is the package <code>pbcl</code>.",
            f'In <a href="{COLAB}">Colab</a>, choose <em>File &gt; Upload notebook</em>.',
            LAST_STEPS[0],  # before the upload, which a new runtime would lose
            "Click the folder icon on the left, and upload the wheel. Its name must still end in "
            "<code>any.whl</code>.",
            *LAST_STEPS[1:],
        ]
    items = "".join(f"<li>{step}</li>" for step in steps)
    is_open = " open" if chapter.stem == "replicate" else ""
    return (
        f'<div class="run-it"><p>{" ".join(buttons)}</p><details{is_open}>'
        f"<summary>How to run it in Colab</summary><ol>{items}</ol></details></div>"
    )


def _button(words: str, address: str, attributes: str = "") -> str:
    return f'<a class="button" href="{escape(address)}" {attributes}>{words}</a>'
