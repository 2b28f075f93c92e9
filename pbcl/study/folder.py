"""The run folder on disk: where things are, and its manifest."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pbcl.atomic import atomically
from pbcl.messages import InputError

FORMAT = 1
SECTIONS = ("settings", "data", "arms", "stages")


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().absolute()
        self.manifest_path = self.path / "manifest.json"

    def stage(self, arm: str, seed: int) -> Path:
        return self.path / f"seed-{seed}" / arm

    def model(self, arm: str, seed: int) -> Path:
        return self.stage(arm, seed) / "model"

    def log(self, arm: str, seed: int) -> Path:
        return self.stage(arm, seed) / "log.csv"

    def checkpoints(self, arm: str, seed: int) -> Path:
        return self.stage(arm, seed) / "checkpoints"

    def predictions(self, arm: str, seed: int, split: str) -> Path:
        return self.stage(arm, seed) / f"{split}.parquet"

    def details(self, split: str) -> Path:
        return self.path / "details" / f"{split}.parquet"

    def read_manifest(self) -> dict[str, Any]:
        if not self.manifest_path.is_file():
            raise InputError(f"{self.path} is not a run folder: it has no manifest.json.")
        try:
            manifest = json.loads(self.manifest_path.read_text("utf-8"))
            if manifest["format"] > FORMAT:
                raise InputError(
                    f"{self.path} has format {manifest['format']}, and this pbcl reads up to "
                    f"{FORMAT}. Upgrade pbcl."
                )
            return manifest | {section: dict(manifest[section]) for section in SECTIONS}
        except InputError:
            raise
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.manifest_path} is damaged or not ours: {error!r}") from None

    def write_manifest(self, manifest: dict[str, Any]) -> None:
        with atomically(self.manifest_path) as draft:
            draft.write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")

    def claim(self, wanted: dict[str, Any]) -> dict[str, Any]:
        """The manifest to go on with: a new one, or the stored one if it agrees with `wanted`.

        Arms and evaluation splits may be added to a run. Nothing else may change.
        """
        if not self.manifest_path.exists():
            if self.path.exists() and not self.is_empty():
                raise InputError(f"{self.path} holds something else. Give --out a new folder.")
            return {"format": FORMAT, **wanted, "stages": {}}
        stored = self.read_manifest()
        if stored.get("exported"):
            raise InputError(f"{self.path} holds an exported study. Give --out a new folder.")
        if conflicts := list(conflicts_between(stored, wanted)):
            raise InputError(
                f"{self.path} holds a run with other settings: {'; '.join(conflicts)}. "
                "Give --out a new folder."
            )
        for section in ("data", "arms"):
            stored[section] |= {
                k: v for k, v in wanted[section].items() if k not in stored[section]
            }
        if all(split in wanted["data"] for split in stored["data"]):
            stored["notes"] = wanted["notes"]
        return stored

    @contextmanager
    def locked(self) -> Iterator[None]:
        # The lock lives elsewhere because network and synced drives may not support one.
        name = hashlib.sha256(bytes(self.path.resolve())).hexdigest()[:16]
        try:
            lock = FileLock(Path(tempfile.gettempdir()) / f"pbcl-{name}.lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"Another process is training in {self.path}. Wait for it.") from None
        with lock:
            yield

    def is_empty(self) -> bool:
        return self.path.is_dir() and all(
            entry.name.startswith(".") for entry in self.path.iterdir()
        )


def conflicts_between(stored: dict[str, Any], wanted: dict[str, Any]) -> Iterator[str]:
    for name, value in wanted["settings"].items():
        if (there := stored["settings"].get(name)) != value:
            yield f"{name} is {there} there and {value} here"
    for split, data in wanted["data"].items():
        there = stored["data"].get(split, data)
        if there["fingerprint"] != data["fingerprint"]:
            yield (
                f"the {split} data differs ({there['rows']:,} rows of {there['source']} there, "
                f"{data['rows']:,} rows of {data['source']} here)"
            )
    for arm, settings in wanted["arms"].items():
        for name, there in stored["arms"].get(arm, {}).items():
            if settings.get(name, there) != there:
                yield f"{name} of {arm} is {there} there and {settings.get(name)} here"
