"""Checkpoints of a stage in progress.

Two files are overwritten in turn, so one is whole even if a synced drive loses the end of the
other. None is deleted while it is large, since Google Drive counts its bin against the quota.
"""

import io
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any

import torch

from pbcl.errors import notice


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.slots = [folder / "a.pt", folder / "b.pt"]  # the first is written next

    def save(self, state: dict[str, Any]) -> None:
        data = io.BytesIO()  # torch's own writer hides a full disk behind a RuntimeError
        torch.save(state, data)
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.slots[0].open("wb") as file:
            file.write(data.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        self.slots.reverse()

    def newest(self) -> dict[str, Any] | None:
        """The newest whole checkpoint, if there is one."""
        states = {}
        for path in self.folder.glob("*.pt"):
            if _is_whole(path):
                states[path] = torch.load(path, map_location="cpu", weights_only=True)
            else:
                notice(f"{path} is damaged, so training goes back to before it.")
        if not states:
            return None
        newest = max(states, key=lambda path: states[path]["log"][-1]["step"])
        if self.slots[0] == newest:  # it must not be the next to be overwritten
            self.slots.reverse()
        return states[newest]

    def remove(self) -> None:
        for path in self.folder.glob("*.pt"):
            path.write_bytes(b"")
        shutil.rmtree(self.folder, ignore_errors=True)


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None  # torch.load does not verify the checksums
    except zipfile.BadZipFile:
        return False
