"""Joining runs of different seeds, made on different machines, into one."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pbcl.atomic import atomically
from pbcl.messages import InputError, notice
from pbcl.study.folder import RunFolder, conflicts_between
from pbcl.study.results import Run


def merge_runs(runs: Sequence[Run | str | Path], out: str | Path) -> Run:
    """Copy the predictions and logs of several runs into the new folder `out`, without weights.

    The runs must have the same settings and data, and no seed in common.
    """
    folders = [RunFolder(run.path if isinstance(run, Run) else run) for run in runs]
    target = RunFolder(out)
    if not folders:
        raise InputError("There are no runs to merge.")
    if target.path.exists():
        raise InputError(f"{target.path} exists already. Give --out a new folder.")
    manifests = [folder.read_manifest() for folder in folders]
    merged: dict[str, Any] = manifests[0] | {"data": {}, "arms": {}, "stages": {}}
    home: dict[int, Path] = {}
    for folder, manifest in zip(folders, manifests, strict=True):
        if manifest.get("exported"):
            raise InputError(f"{folder.path} is an export. Merge the run it came from.")
        if conflicts := list(conflicts_between(merged, _portable(manifest, merged))):
            raise InputError(
                f"{folder.path} does not fit the runs before it: {'; '.join(conflicts)}."
            )
        # One seed's arms must come from one baseline, and a GPU does not repeat it exactly.
        for seed in {stage["seed"] for stage in manifest["stages"].values()}:
            if seed in home:
                raise InputError(f"{home[seed]} and {folder.path} both hold seed {seed}.")
            home[seed] = folder.path
        if manifest["code"] != merged["code"]:
            notice(f"{folder.path} was trained with other code than {folders[0].path}.")
        for section in ("data", "arms", "stages"):
            merged[section] |= manifest[section]
    merged["notes"] = list(dict.fromkeys(note for one in manifests for note in one["notes"]))

    with atomically(target.path) as draft:
        for folder in folders:
            for pattern in ("seed-*/*/*.parquet", "seed-*/*/log.csv", "details/*.parquet"):
                for file in folder.path.glob(pattern):
                    copy = draft / file.relative_to(folder.path)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
        RunFolder(draft).write_manifest(merged)
    return Run(target.path)


def _portable(manifest: dict[str, Any], merged: dict[str, Any]) -> dict[str, Any]:
    """A model in a folder is known by its fingerprint, as its path differs between machines."""
    settings = manifest["settings"]
    if settings["model_fingerprint"]:
        settings = settings | {"model": merged["settings"]["model"]}
    return manifest | {"settings": settings}
