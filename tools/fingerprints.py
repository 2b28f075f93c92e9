"""Digests of all that a chapter's outputs depend on. When one changes, the chapter runs again."""

import hashlib
import json
import os
import re
import shutil
import sys
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path
from typing import Any

import notebooks

OTHERS_SETTINGS = "HF_HOME HF_HUB_CACHE HF_HUB_OFFLINE HF_ENDPOINT NLTK_DATA CUDA_VISIBLE_DEVICES"
NOT_FOR_CHAPTERS = re.compile(r"PBCL_(STRICT|REUSE|BROWSER|SITE|REFERENCE|PUBLIC_RUNS|TEST_.*)")
INPUT_FOLDERS = ("PBCL_DATA", "PBCL_MODEL", "PBCL_STUDY")
TAGS_THAT_CHANGE_A_RUN = {"skip-execution", "raises-exception"}


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def of_surroundings() -> str:
    """The package, its libraries, the settings, the data, and the GPU, which decides the size."""
    package = Path(util.find_spec("pbcl").origin).parent  # type: ignore[union-attr, arg-type]
    runner = [Path(__file__).with_name(name) for name in ("kernel.py", "phone.py", "stand_ins.py")]
    settings = {
        name: value
        for name, value in os.environ.items()
        if value and (name.startswith("PBCL_") or name in OTHERS_SETTINGS.split())
        if not NOT_FOR_CHAPTERS.fullmatch(name)
    }
    folders = [Path(settings[name]).expanduser() for name in INPUT_FOLDERS if name in settings]
    contents = [_contents(path) for path in (package, *runner, *folders)]
    return digest(contents, settings, _versions(), bool(shutil.which("nvidia-smi")))


def of_code(notebook: dict[str, Any]) -> str:
    cells = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    tags = [sorted(TAGS_THAT_CHANGE_A_RUN.intersection(notebooks.tags(cell))) for cell in cells]
    return digest([notebooks.text(cell) for cell in cells], tags)


def of_named_files(notebook: dict[str, Any], folder: Path) -> dict[str, str]:
    """The files that the code names in quotes, and the folders and modules beside the notebook."""
    code = "\n".join(notebooks.text(c) for c in notebook["cells"] if c["cell_type"] == "code")
    quoted = re.findall(r"""(?<=["'])[^"'{*\n]+""", code)
    imported = re.findall(r"(?m)^\s*(?:from|import) (\w+)", code)
    found = {}
    for name in {*quoted, *imported, *(f"{module}.py" for module in imported)}:
        with suppress(OSError, ValueError):  # most text in quotes is no path
            path = (folder / name).resolve()
            is_beside = folder.resolve() in path.parents and path.name != "runs"
            if path.is_file() or (path.is_dir() and is_beside):
                found[name] = digest(_contents(path, without=(".md", ".ipynb")))
    return found


def _contents(path: Path, without: tuple[str, ...] = ()) -> dict[str, str]:
    found = {}
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        name = file.relative_to(path)
        is_litter = any(part.startswith((".", "__pycache__")) for part in name.parts)
        if not is_litter and name.suffix not in without:
            with file.open("rb") as stream:
                found[name.as_posix()] = hashlib.file_digest(stream, "sha256").hexdigest()
    return found


def _versions() -> dict[str, str]:
    versions = {"python": sys.version}
    requirements = (notebooks.ROOT / "requirements.txt").read_text("utf-8")
    for name in re.findall(r"(?m)^\w[\w.-]*", requirements):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
