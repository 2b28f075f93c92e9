"""A folder's `manifest.json`: what its results rest on, and how two of them conflict."""

import json
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeAlias

from pbcl.errors import InputError, first_line
from pbcl.study.arms import ARM_DEFAULTS, check_arm_names, check_set_names
from pbcl.study.migrations import FORMAT, OLDER_SETTINGS, upgraded_manifest
from pbcl.support.atomic import atomically
from pbcl.training.recipe import Recipe

Manifest: TypeAlias = dict[str, Any]

MANIFEST = "manifest.json"
# Results of two versions are never mixed. tests/study/test_manifest.py says when to raise it.
TRAINING_VERSION = 1


def read_manifest(folder: Path) -> Manifest:
    if not folder.exists():
        raise InputError(f"{folder}: no such folder or file.")
    if not (file := folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.")
    try:
        stored = json.loads(file.read_text("utf-8"))
        if stored["format"] <= FORMAT:
            _check_keys(stored := upgraded_manifest(stored))
            return stored
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"{file} is damaged or not ours: {cause}") from None
    raise InputError(
        f"{folder} has format {stored['format']}, and this pbcl reads up to {FORMAT}. Upgrade pbcl."
    )


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with atomically(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest, indent=2) + "\n", "utf-8")


def _check_keys(stored: Manifest) -> None:
    def require(entry: dict[str, Any], *keys: str) -> None:
        if missing := [key for key in keys if key not in entry]:
            raise KeyError(missing[0])

    require(stored, "notes", "training_version")
    require(stored["settings"], "profile", "model", "model_fingerprint", "fine_tuned", "classes")
    require(stored["settings"], *OLDER_SETTINGS, *asdict(Recipe()))
    require(stored["data"], "train")
    for split in stored["data"].values():
        require(split, "source", "rows", "available", "dropped", "fingerprint")
    for stage in stored["stages"].values():
        require(stage, "seed", "steps", "prediction_seconds", "finished", "hardware", "versions")
        require(stored["arms"], stage["arm"])
    for arm in stored["arms"].values():
        require(arm, *ARM_DEFAULTS, "version")
    if "exported" in stored:
        require(stored["exported"], "results", "logits")
    check_arm_names(stored["arms"])
    check_set_names(stored["data"])


def stages_in(manifest: Manifest) -> list[tuple[str, int]]:
    """Each trained (arm, seed), in the order of the arms, then of the seeds."""
    stages = [(stage["arm"], stage["seed"]) for stage in manifest["stages"].values()]
    return sorted(stages, key=lambda stage: (list(manifest["arms"]).index(stage[0]), stage[1]))


def narrowed(manifest: Manifest, arms: Collection[str], splits: Collection[str]) -> Manifest:
    """A copy that knows only these arms and splits."""
    return manifest | {
        "arms": {name: arm for name, arm in manifest["arms"].items() if name in arms},
        "data": {name: data for name, data in manifest["data"].items() if name in splits},
        "stages": {key: one for key, one in manifest["stages"].items() if one["arm"] in arms},
    }


def conflicts(there: Manifest, here: Manifest) -> list[str]:
    """How the settings, the data and the arms' settings differ, where both have them."""
    old, new = (
        one["settings"] | {"the version of pbcl's training": one["training_version"]}
        for one in (there, here)
    )
    found = [(name, old.get(name), value) for name, value in new.items()]
    for name in (name for name in here["arms"] if name in there["arms"]):
        old, new = there["arms"][name], here["arms"][name]
        found += [(f"{field} of {name}", old[field], new[field]) for field in ARM_DEFAULTS]
    return [f"{name} is {a} there and {b} here" for name, a, b in found if a != b] + [
        f"the {split} data differs ({_rows(there, split)} there, {_rows(here, split)} here)"
        for split in changed_sets(there, here)
    ]


def changed_sets(there: Manifest, here: Manifest) -> list[str]:
    return [
        split
        for split, new in here["data"].items()
        if any(there["data"].get(split, new)[key] != new[key] for key in ("fingerprint", "rows"))
    ]


def is_same_arm(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """Code of the user's own counts as the same only under a version that they gave it."""
    is_known = new["version"] is not None or not (new["own_loss"] or new["own_rows"])
    return is_known and all(old[field] == new[field] for field in (*ARM_DEFAULTS, "version"))


def _rows(manifest: Manifest, split: str) -> str:
    return "{rows:,} rows of {source}".format(**manifest["data"][split])
