"""Reading and writing the chapters with the standard library alone."""

import json
import re
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent


def chapters(root: Path = ROOT) -> list[Path]:
    return sorted((root / "book").glob("[0-9]*.ipynb"))


def read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text("utf-8"))


def write(path: Path, notebook: dict[str, Any]) -> None:
    text = json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True)
    path.write_text(text + "\n", "utf-8", newline="\n")


def tagged(cell: dict[str, Any], tag: str) -> bool:
    return tag in cell["metadata"].get("tags", [])


def with_repository(notebook: dict[str, Any], address: str) -> dict[str, Any]:
    """Make the set-up cell install from `address`."""
    (cell,) = [cell for cell in notebook["cells"] if tagged(cell, "setup")]
    line = f"REPOSITORY = {json.dumps(address)}"
    source = re.sub(r"(?m)^REPOSITORY = .*$", lambda _: line, "".join(cell["source"]))
    cell["source"] = source.splitlines(keepends=True)
    return notebook
