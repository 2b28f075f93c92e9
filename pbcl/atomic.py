"""Writing files so that a killed process leaves either the old one or the whole new one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial-"


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder to; it becomes `target` when the block ends."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(PARTIAL + target.name)
    _remove(draft)
    try:
        yield draft
        for file in draft.iterdir() if draft.is_dir() else [draft]:
            if file.is_file():
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
        draft.replace(target)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
