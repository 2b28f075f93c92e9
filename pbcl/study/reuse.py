"""What a run takes over from the folder that it trains in, and what it refuses there."""

import hashlib
import json
import re
from pathlib import Path

from pbcl.errors import InputError, notice, option
from pbcl.study.arms import ARMS, arm_record, check_arm_names, check_set_names
from pbcl.study.inputs import SPLITS
from pbcl.study.manifest import (
    MANIFEST,
    Manifest,
    changed_sets,
    conflicts,
    is_same_arm,
    narrowed,
    read_manifest,
)
from pbcl.study.profiles import PROFILES
from pbcl.study.store import RunFolder, runs_home


def stored_run(path: Path) -> Manifest:
    """The manifest of a folder that the user named. It is empty if the folder is."""
    if not (path / MANIFEST).exists():
        if path.is_file() or any(path.glob("[!.]*")):
            raise InputError(f"{path} holds something else. Give {option('out')} a new folder.")
        return {}
    if "exported" in (stored := read_manifest(path)):
        raise InputError(f"{path} holds an exported study. Give {option('out')} a new folder.")
    return stored


def default_folder(wanted: Manifest) -> Path:
    """Named after the model and data really used, so a stand-in never passes for the real thing."""
    settings, data = wanted["settings"], wanted["data"]
    rows = [(data[split]["fingerprint"], data[split]["rows"]) for split in SPLITS]
    identity = json.dumps([settings, rows, wanted["training_version"]], sort_keys=True)
    parts = [settings["profile"], Path(settings["model"]).name, data["train"]["source"]]
    parts.append(hashlib.sha256(identity.encode()).hexdigest()[:8])
    name = "_".join(re.sub(r"[^\w.-]+", "-", part)[:50] for part in parts)
    return (runs_home() / name).absolute()


def prepared(path: Path, wanted: Manifest, is_named: bool) -> RunFolder:
    """The folder with the wanted arms and sets entered. A named one refuses other settings."""
    is_new = not (path / MANIFEST).exists()
    stored = narrowed(wanted, (), ()) if is_new else read_manifest(path)
    check_arm_names([*stored["arms"], *wanted["arms"]])
    check_set_names([*stored["data"], *wanted["data"]])
    folder = RunFolder(path, stored)
    begun = [arm for arm in stored["arms"] if folder.is_begun(arm)]
    fixed = narrowed(stored, begun, stored["data"]) if is_named else narrowed(stored, (), SPLITS)
    if found := conflicts(fixed, wanted):
        raise InputError(
            f"{path} holds another run: {'; '.join(found)}. Give {option('out')} a new folder, "
            "or a changed arm a new name."
        )
    for name, arm in wanted["arms"].items():
        is_reused = name in stored["arms"] and is_same_arm(stored["arms"][name], arm)
        if not is_reused and (kept := folder.add_arm(name, arm)):
            notice(
                f"{name} is trained anew, since it has changed or has code of yours without a "
                f"`version`. Its earlier results stay in the folder, as the arm {kept!r}."
            )
    changed = changed_sets(stored, wanted)
    for split, data in wanted["data"].items():
        if split in changed or split not in stored["data"]:
            folder.add_set(split, data)
    if set(stored["data"]) <= set(wanted["data"]):
        stored["notes"] = wanted["notes"]
    return folder


def as_asked(folder: RunFolder, wanted: Manifest, is_named: bool) -> RunFolder:
    """Without an arm's earlier tries, and without what other programs left in a default folder."""
    stored, arms = folder.manifest, folder.manifest["arms"]
    if is_named:
        shown = [name for name in arms if "trained_as" not in arms[name]]
        return RunFolder(folder.path, narrowed(stored, shown, stored["data"]))
    shown = [
        name
        for name in PROFILES[stored["settings"]["profile"]].arms
        if name in arms and is_same_arm(arms[name], arm_record(ARMS[name]))
    ]
    manifest = narrowed(stored, [*wanted["arms"], *shown], wanted["data"])
    return RunFolder(folder.path, manifest | {"notes": wanted["notes"]})
