"""A folder's `manifest.json`: what its results rest on, and how two of them conflict."""

import ast
import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from pbcl.errors import InputError, first_line
from pbcl.study.arms import ARM_DEFAULTS, BASELINE, check_arm_names, check_set_names
from pbcl.study.migrations import FORMAT, RELEASED_CODE, upgraded_manifest
from pbcl.support.atomic import atomically

Manifest: TypeAlias = dict[str, Any]

MANIFEST = "manifest.json"
FINGERPRINTS = {"fingerprint": "loss", "own_loss_fingerprint": "loss", "rows_fingerprint": "rows"}
PACKAGE = Path(__file__).parent.parent
TRAINING_CODE = (
    *("bundling.py", "weighting.py", "loss.py", "data/sampling.py"),
    *("study/stages.py", "training/fast/*.py", "training/arm_losses.py", "training/backends.py"),
    *("training/batches.py", "training/devices.py", "training/frozen.py", "training/loop.py"),
    *("training/models.py", "training/plain.py", "training/recipe.py", "training/tiny.py"),
    "training/tokens.py",
)


def read_manifest(folder: Path) -> Manifest:
    if not folder.exists():
        raise InputError(f"{folder}: no such folder or file.")
    if not (file := folder / MANIFEST).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {MANIFEST}.")
    try:
        stored = json.loads(file.read_text("utf-8"))
        if stored["format"] <= FORMAT:
            _check_keys(stored)
            return upgraded_manifest(stored)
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
        for key in keys:
            if key not in entry:
                raise KeyError(key)

    require(stored, "notes", "code")
    require(stored["settings"], "profile", "model", "model_fingerprint", "fine_tuned", "classes")
    require(stored["data"], "train")
    for split in stored["data"].values():
        require(split, "source", "rows", "available", "dropped", "fingerprint")
    for stage in stored["stages"].values():
        require(stage, "seed", "steps", "prediction_seconds", "hardware")
        require(stored["arms"], stage["arm"])
    if "exported" in stored:
        require(stored["exported"], "results", "logits")
    check_arm_names(stored["arms"])
    check_set_names(stored["data"])


def stages_in(manifest: Manifest) -> list[tuple[str, int]]:
    """Each trained (arm, seed), in the order of the arms, then of the seeds."""
    stages = [(stage["arm"], stage["seed"]) for stage in manifest["stages"].values()]
    return sorted(stages, key=lambda stage: (list(manifest["arms"]).index(stage[0]), stage[1]))


def narrowed(manifest: Manifest, arms: set[str], splits: set[str]) -> Manifest:
    """A copy that knows only these arms and splits."""
    return manifest | {
        "arms": {name: arm for name, arm in manifest["arms"].items() if name in arms},
        "data": {name: data for name, data in manifest["data"].items() if name in splits},
        "stages": {key: one for key, one in manifest["stages"].items() if one["arm"] in arms},
    }


class Conflicts(NamedTuple):
    """Why results do not belong together: as a whole, on some splits, or for some arms."""

    whole: list[str]
    splits: dict[str, str]
    arms: dict[str, str]

    def __str__(self) -> str:
        return "; ".join([*self.whole, *self.splits.values(), *self.arms.values()])


def conflicts(there: Manifest, here: Manifest) -> Conflicts:
    """The one test of whether results may be reused or merged."""
    whole = [
        f"{name} is {there['settings'].get(name)} there and {value} here"
        for name, value in here["settings"].items()
        if there["settings"].get(name) != value
    ]
    if code_of(there) != code_of(here):
        whole.append("the code that trains is not the same")
    splits = {
        split: f"the {split} data differs ({old['rows']:,} rows of {old['source']} there, "
        f"{new['rows']:,} rows of {new['source']} here)"
        for split, new in here["data"].items()
        if (old := there["data"].get(split))
        and (old["fingerprint"], old["rows"]) != (new["fingerprint"], new["rows"])
    }
    arms = {}
    for name in (name for name in here["arms"] if name in there["arms"]):
        is_given = name == BASELINE and there["settings"]["fine_tuned"]
        if not is_given and (how := _arm_conflict(name, there["arms"][name], here["arms"][name])):
            arms[name] = how
    return Conflicts(whole, splits, arms)


def _arm_conflict(name: str, old: dict[str, Any], new: dict[str, Any]) -> str | None:
    for field in ARM_DEFAULTS:
        if old[field] != new[field]:
            return f"{field} of {name} is {old[field]} there and {new[field]} here"
    for key, what in FINGERPRINTS.items():
        if key in old and key in new and old[key] != new[key]:
            return f"the {what} of {name} changed after it was trained"
    return None


def code_of(manifest: Manifest) -> str:
    return code_fingerprint() if manifest["code"] in RELEASED_CODE else manifest["code"]


@cache
def code_fingerprint(package: Path = PACKAGE) -> str:
    """Changes with an edit to the code that trains, but not to its comments or messages."""
    files = [file for pattern in TRAINING_CODE for file in sorted(package.glob(pattern))]
    outlines = [_outline(ast.parse(file.read_bytes())) for file in files if file.stem[0] != "."]
    return hashlib.sha256(repr(outlines).encode()).hexdigest()[:16]


def _outline(node: Any) -> Any:
    """A syntax tree as plain lists. Empty fields are left out, since Python's versions add some."""
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    if is_docstring or isinstance(node, ast.Raise | ast.JoinedStr):
        return []
    if isinstance(node, ast.AST):
        fields = [value for _, value in ast.iter_fields(node) if value not in (None, [])]
        return [type(node).__name__, *map(_outline, fields)]
    return [part for part in map(_outline, node) if part != []] if isinstance(node, list) else node
