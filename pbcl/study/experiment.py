"""`run`: from a profile and its overrides to a finished run folder."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from pbcl.data.hub import TINY
from pbcl.data.named import NAMES
from pbcl.data.pairs import Source, describe_pairs
from pbcl.data.sampling import sample_bundles
from pbcl.errors import InputError, notice, option
from pbcl.study.arms import ARMS, BASELINE, Arms, check_arm_names, check_set_names, chosen_arms
from pbcl.study.inputs import (
    SPLITS,
    FoundModel,
    Sets,
    find_data,
    find_model,
    model_fingerprint,
    own_rows,
    refuse_leaks,
)
from pbcl.study.manifest import (
    MANIFEST,
    Manifest,
    code_fingerprint,
    conflicts,
    narrowed,
    read_manifest,
    stages_in,
)
from pbcl.study.migrations import FORMAT
from pbcl.study.profiles import PROFILES, TINY_LEARNING_RATE
from pbcl.study.run import Run
from pbcl.study.store import RunFolder, locked, rows_fingerprint, runs_home
from pbcl.training.recipe import PRECISIONS, Arm, Recipe
from pbcl.weighting import MAX_BATCH_ROWS

MOST_ROWS = 10**9


def run(
    profile: str | None = None,
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    baseline: str | Path | None = None,
    classes: Sequence[str] | None = None,
    frozen: bool | None = None,
    train: Source | None = None,
    validation: Source | None = None,
    test: Source | None = None,
    evaluate: Sets | None = None,
    columns: Mapping[str, str | None] | None = None,
    labels: Mapping[Any, str | None] | None = None,
    rows: int | Literal["all"] | None = None,
    redraw: bool | None = None,
    evaluation_rows: int | None = None,
    arms: Arms | None = None,
    seeds: Sequence[int] | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    max_length: int | None = None,
    device: str | None = None,
    jobs: int = 1,
    capture: bool = False,
    fast: bool = True,
    precision: str | None = None,
) -> Run:
    """Train and predict, reusing what is finished and resuming what is not.

    Args:
        profile: `"smoke"`, `"laptop"`, `"quick"`, `"frozen"`, `"colab"`, `"paper"` or `"study"`.
            By default `"laptop"`, or `"quick"` on a GPU.
        out: The run folder. One that holds a run keeps its sizes and training settings, and
            refuses any change. By default it is one in `$PBCL_RUNS` or `runs/`, named after the
            model and data in use. There a changed arm is replaced, as is any with a function of
            yours, and the result shows only the profile's arms and those asked for.
        model: The encoder to fine-tune: a name on the hub or a folder.
        baseline: A fine-tuned NLI checkpoint to use instead of training a baseline.
        classes: The class order of `baseline`, if its own names do not say.
        frozen: Train only the head in the last stage. By default only the frozen profile does.
        train: Training pairs, as `load_pairs` takes them. If their labels are `entailment` and
            `not_entailment`, every set is scored in those two classes.
        validation: Validation pairs.
        test: Test pairs.
        evaluate: The sets to score on, in place of the profile's: a mapping from a name to pairs,
            or a list of files and of names such as `"anli-r1"`. Validation and test are added,
            unless one of them is listed.
        columns: Your names for the columns of your own pairs, as in `load_pairs`.
        labels: What their labels mean, as in `load_pairs`.
        rows: The most training rows to use, in whole bundles, or `"all"`.
        redraw: Each seed draws its own `rows`, so that the intervals cover that luck. False gives
            all seeds one sample.
        evaluation_rows: The most rows of each other split to predict, in whole bundles.
        arms: The arms to train, if not the profile's: a list of presets' names, or a mapping from
            a name to an `Arm`. The baseline is added if one of them starts from it.
        seeds: The seeds to run, if not the profile's.
        batch_size: Rows a step; by default 32.
        learning_rate: The peak rate, if not the profile's.
        max_length: The most tokens of a training row; by default 128. Scoring reads as many as
            the model can.
        device: `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`; by default the best one present.
        jobs: How many arms or seeds share the device at a time.
        capture: Replay the step from CUDA graphs. Untried on a GPU.
        fast: False trains the unchanged model on padded batches.
        precision: `"float32"` or `"bfloat16"`, for the arithmetic of training. By default float32
            on a CPU, and half precision on CUDA.
    """
    if model and baseline:
        raise InputError(
            f"Give {option('model')} to train a baseline, or {option('baseline')} to bring "
            "one; not both."
        )
    if classes and not baseline:
        raise InputError(
            f"{option('classes')} gives the class order of {option('baseline')}, which is missing."
        )
    path = None if out is None else Path(out).expanduser().absolute()
    stored = _stored_run(path) if path else {}
    profile = profile or stored.get("settings", {}).get("profile") or _default_profile(device)
    if profile not in PROFILES:
        raise InputError(f"There is no profile {profile!r}. Choose from {', '.join(PROFILES)}.")
    usual = PROFILES[profile]
    seeds, jobs = _seeds(usual.seeds if seeds is None else seeds), _count("jobs", jobs, 1, 64)
    if arms is None:
        # A given baseline has no earlier start to go back to.
        arms = [arm for arm in usual.arms if not baseline or ARMS[arm].from_baseline]
    chosen = chosen_arms(arms, baseline is not None or (usual.fine_tuned and model is None))

    found = find_model(usual, model, baseline)
    for name, arm in chosen.items():
        if found.fine_tuned and arm.hypothesis_only and not arm.from_baseline:
            raise InputError(
                f"The {name} arm needs {option('model')}: {option('baseline')} has seen premises."
            )
    asked: dict[str, Any] = {"frozen": frozen, "redraw": redraw, "precision": precision}
    asked |= {"batch_size": batch_size, "learning_rate": learning_rate, "max_length": max_length}
    settings = _settings(profile, found, asked, stored.get("settings", {}))
    settings |= {"classes": list(classes) if classes else None, "fast": bool(fast)}

    given = {"train": train, "validation": validation, "test": test}
    whole, scored, notes = find_data(usual, given, evaluate, columns=columns, labels=labels)
    caps = _caps(whole, usual.rows, stored.get("data", {}), rows, evaluation_rows)
    settings["redraw"] = settings["redraw"] and caps["train"] < len(whole["train"])
    splits, data = _sampled(whole, caps, settings["redraw"])
    for note in found.notes + notes:
        notice(note)
    if evaluate is not None or any(source is not None for source in given.values()):
        refuse_leaks(splits["train"], splits)
    if train is not None:
        describe_pairs(splits["train"])  # for its warning

    # In a default folder an arm with a function is always replaced, so it needs no trial.
    trial = splits | {"train": sample_bundles(splits["train"], caps["train"])} if path else None
    wanted = {
        "format": FORMAT,
        "settings": settings,
        "data": data,
        "code": code_fingerprint(),
        "notes": found.notes + notes,
        "arms": {name: _arm_record(name, arm, trial) for name, arm in chosen.items()},
        "stages": {},
    }

    def complete(folder: RunFolder, stages: list[tuple[str, int]], sets: list[str]) -> None:
        if unfinished := [stage for stage in stages if not _is_finished(folder, *stage, sets)]:
            from pbcl.study.stages import StageRunner  # only now is transformers needed

            runner = StageRunner(
                folder, chosen, splits, device, jobs, capture, may_replace=not path
            )
            runner.complete(unfinished, sets)

    home = path or _default_folder(wanted)
    with locked(home):
        folder, changed_arms, changed_sets = _reuse(home, wanted, may_replace=not path)
        stages = [(arm, seed) for seed in seeds for arm in chosen]
        kept_sets = [split for split in scored if split not in changed_sets]
        complete(folder, [stage for stage in stages if stage[0] not in changed_arms], kept_sets)
        if changed_arms or changed_sets:
            # A changed arm is trained again with every seed that it had, so that none is lost.
            stages += [stage for stage in stages_in(folder.manifest) if stage[0] in changed_arms]
            with folder.replacing(changed_arms, changed_sets) as draft:
                complete(draft, list(dict.fromkeys(stages)), scored)
    return Run(home if path else _as_asked(folder, wanted))


def _reuse(
    path: Path, wanted: Manifest, may_replace: bool
) -> tuple[RunFolder, dict[str, Any], dict[str, Any]]:
    """The folder with the new arms and sets entered, and those that must replace stored ones.

    A result is reused if all that it rests on is as wanted. Otherwise it is replaced in a default
    folder, and the run is refused in one that the user named.
    """
    is_new = not (path / MANIFEST).exists()
    stored = wanted | {"arms": {}, "data": {}} if is_new else read_manifest(path)
    check_arm_names([*stored["arms"], *wanted["arms"]])
    check_set_names([*stored["data"], *wanted["data"]])
    folder = RunFolder(path, stored)
    begun = {arm for arm in stored["arms"] if folder.is_begun(arm)}
    found = conflicts(narrowed(stored, begun, set(stored["data"])), wanted)
    if found.whole or (any(found) and not may_replace):
        is_an_arms = found.arms and not (found.whole or found.splits)
        cure = (
            f"the changed arm a new name, or {option('out')}" if is_an_arms else f"{option('out')}"
        )
        raise InputError(f"{path} holds another run: {found}. Give {cure} a new folder.")

    changed = dict(found.arms)
    for name, arm in wanted["arms"].items():
        if name in begun and name not in changed and (arm["own_loss"] or arm["own_rows"]):
            if may_replace:  # a function may depend on anything
                changed[name] = f"{name} has a function of yours, which may have changed"
            else:
                notice(f"{name} is reused. If you have edited its function, give it a new name.")
    for why in changed.values():
        notice(f"In {path.name}, {why}, so it is trained again.")

    new_arms = {name: arm for name, arm in wanted["arms"].items() if name not in begun}
    new_sets = {name: one for name, one in wanted["data"].items() if name not in stored["data"]}
    folder.remove(new_arms, new_sets)  # files that the manifest does not know cannot be trusted
    stored["stages"] = narrowed(stored, set(stored["arms"]) - set(new_arms), set())["stages"]
    stored["arms"] |= new_arms
    stored["data"] |= new_sets
    stored["code"] = wanted["code"]
    if set(stored["data"]) <= set(wanted["data"]):
        stored["notes"] = wanted["notes"]
    changed_arms = {name: wanted["arms"][name] for name in changed}
    return folder, changed_arms, {split: wanted["data"][split] for split in found.splits}


def _stored_run(path: Path) -> Manifest:
    """Empty if the folder is."""
    if not (path / MANIFEST).exists():
        if path.is_file() or any(path.glob("[!.]*")):
            raise InputError(f"{path} holds something else. Give {option('out')} a new folder.")
        return {}
    if "exported" in (stored := read_manifest(path)):
        raise InputError(f"{path} holds an exported study. Give {option('out')} a new folder.")
    return stored


def _default_folder(wanted: Manifest) -> Path:
    """Named after the model and data really used, and after the code that trains.

    So a stand-in never passes for the real thing, and an edit to the loop is never answered
    with a model trained before it.
    """
    settings, data = wanted["settings"], wanted["data"]
    rows = [(data[split]["fingerprint"], data[split]["rows"]) for split in SPLITS]
    baseline = _arm_record(BASELINE, ARMS[BASELINE], None)
    identity = json.dumps([settings, rows, wanted["code"], baseline], sort_keys=True)
    parts = [settings["profile"], Path(settings["model"]).name, data["train"]["source"]]
    parts.append(hashlib.sha256(identity.encode()).hexdigest()[:8])
    name = "_".join(re.sub(r"[^\w.-]+", "-", part)[:50] for part in parts)
    return (runs_home() / name).absolute()


def _as_asked(folder: RunFolder, wanted: Manifest) -> RunFolder:
    """Other programs share a default folder, and their arms and sets must not show in this one."""
    stored = folder.manifest
    presets = {
        name
        for name in PROFILES[stored["settings"]["profile"]].arms
        if name in stored["arms"] and _arm_record(name, ARMS[name], None) == stored["arms"][name]
    }
    shown = narrowed(stored, {*wanted["arms"], *presets}, set(wanted["data"]))
    return RunFolder(folder.path, shown | {"notes": wanted["notes"]})


def _is_finished(folder: RunFolder, arm: str, seed: int, splits: list[str]) -> bool:
    is_recorded = (arm, seed) in stages_in(folder.manifest)
    return is_recorded and all(folder.is_scored(arm, seed, split) for split in splits)


def _arm_record(name: str, arm: Arm, trial: dict[str, pd.DataFrame] | None) -> dict[str, Any]:
    """An arm as the manifest keeps it. A user's functions are known by their results on a trial."""
    from pbcl.training.loss_fingerprints import loss_fingerprint  # it needs torch

    record = arm.settings() | {"own_loss": arm.loss is not None, "own_rows": arm.rows is not None}
    if arm.loss is None:
        record["fingerprint"] = loss_fingerprint(arm)
    elif trial:
        with suppress(Exception):  # it may need a GPU, and training will report any real fault
            record["own_loss_fingerprint"] = loss_fingerprint(arm)
    if arm.rows is not None and trial:
        record["rows_fingerprint"] = rows_fingerprint(own_rows(name, arm, trial["train"], trial))
    return record


def _default_profile(device: str | None) -> str:
    from pbcl.training.devices import choose_device  # it needs torch

    return "laptop" if choose_device(device).type == "cpu" else "quick"


def _settings(
    profile: str, model: FoundModel, asked: dict[str, Any], stored: dict[str, Any]
) -> dict[str, Any]:
    """Each as it is asked for, or else as the folder has it, or else as the profile has it."""
    usual = PROFILES[profile]
    own = stored | {name: value for name, value in asked.items() if value is not None}
    frozen = bool(own.get("frozen", usual.frozen))
    usual_rate = usual.learning_rate if frozen == usual.frozen else Recipe.learning_rate
    rate = own.get("learning_rate", TINY_LEARNING_RATE if model.name == TINY else usual_rate)
    if not 0 < rate < float("inf"):
        raise InputError(f"{option('learning_rate')} must be a positive number, not {rate}.")
    if (precision := own.get("precision")) not in (None, *PRECISIONS):
        raise InputError(f"{option('precision')} is {' or '.join(PRECISIONS)}, not {precision!r}.")
    size = _count("batch_size", own.get("batch_size", Recipe.batch_size), 2, MAX_BATCH_ROWS)
    length = _count("max_length", own.get("max_length", Recipe.max_length), 8, 10**6)
    return {
        "profile": profile,
        "model": model.name,
        "model_fingerprint": model_fingerprint(model.name),
        "fine_tuned": model.fine_tuned,
        "frozen": frozen,
        "redraw": bool(own.get("redraw", True)),
        "precision": precision,
        **asdict(Recipe(size, float(rate), max_length=length)),
    }


def _caps(
    whole: dict[str, pd.DataFrame],
    usual: dict[str, int],
    stored: dict[str, Any],
    rows: int | str | None,
    evaluation_rows: int | None,
) -> dict[str, int]:
    """The most rows of each split: as asked for, or else as stored, or else the profile's."""
    caps = {}
    for split, pairs in whole.items():
        name, asked = ("rows", rows) if split == "train" else ("evaluation_rows", evaluation_rows)
        if asked is not None:
            caps[split] = MOST_ROWS if asked == "all" else _count(name, asked, 1, MOST_ROWS)
        elif split in stored and stored[split]["available"] == len(pairs):
            caps[split] = stored[split]["rows"]
        else:
            caps[split] = usual.get(split, MOST_ROWS)
    return caps


def _sampled(
    whole: dict[str, pd.DataFrame], caps: dict[str, int], redraw: bool
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The rows in use, and their entries in the manifest. With `redraw`, train stays whole."""
    splits, data = {}, {}
    for split, pairs in whole.items():
        is_drawn_later = redraw and split == "train"
        splits[split] = pairs if is_drawn_later else sample_bundles(pairs, caps[split])
        used = min(caps[split], len(splits[split]))
        data[split] = {key: pairs.attrs[key] for key in ("source", "dropped")}
        data[split] |= {"available": len(pairs), "rows": used}
        data[split]["fingerprint"] = rows_fingerprint(splits[split])
        if used < len(pairs) and pairs.attrs["source"] not in NAMES:
            notice(f"Using {used:,} of the {len(pairs):,} rows for {split}.")
    return splits, data


def _seeds(seeds: Sequence[int]) -> list[int]:
    if isinstance(seeds, Integral | str) or len(seeds) == 0:
        raise InputError(
            f"{option('seeds')} must be a list of seeds, such as [0, 1, 2], not {seeds!r}."
        )
    return list(dict.fromkeys(_count("seeds", seed, 0, 2**32 - 1) for seed in seeds))


def _count(name: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"`{name}` takes whole numbers from {low} to {high:,}, not {value!r}.")
    return int(value)
