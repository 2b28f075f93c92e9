"""Checkpoints of a stage in progress."""

import zipfile
from pathlib import Path
from typing import Any

import torch

from pbcl.atomic import atomically
from pbcl.messages import notice

KEPT = 2  # a synced drive can lose the end of the newest, even after an atomic rename


def save_checkpoint(folder: Path, step: int, state: dict[str, Any]) -> None:
    with atomically(folder / f"step-{step:09d}.pt") as draft, draft.open("wb") as file:
        torch.save(state, file)
    for old in sorted(folder.glob("step-*.pt"))[:-KEPT]:
        old.unlink()


def load_checkpoint(folder: Path) -> dict[str, Any] | None:
    """The newest whole checkpoint, if there is one."""
    for path in sorted(folder.glob("step-*.pt"), reverse=True):
        if _is_whole(path):
            return torch.load(path, map_location="cpu", weights_only=True)
        notice(f"{path} is damaged, so training goes back to before it.")
    return None


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None  # torch.load does not verify the checksums
    except zipfile.BadZipFile:
        return False
