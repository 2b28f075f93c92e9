"""`run`: from a profile and its overrides to a finished run folder."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from pbcl.data.hub import TINY
from pbcl.data.named import NAMES
from pbcl.data.pairs import Source, describe_pairs
from pbcl.data.sampling import sample_bundles
from pbcl.errors import InputError, notice, one_of, option, within
from pbcl.study import reuse
from pbcl.study.arms import ARMS, Arms, arm_record, chosen_arms
from pbcl.study.inputs import FoundModel, Sets, find_data, find_model, model_fingerprint
from pbcl.study.manifest import TRAINING_VERSION
from pbcl.study.migrations import FORMAT
from pbcl.study.profiles import PROFILES, TINY_LEARNING_RATE
from pbcl.study.run import Run
from pbcl.study.store import locked, rows_fingerprint
from pbcl.training.recipe import PRECISIONS, Recipe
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
            model and data in use. There a changed arm is trained anew, and the result shows only
            the profile's arms and those asked for.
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
    stored = reuse.stored_run(path) if path else {}
    profile = profile or stored.get("settings", {}).get("profile") or _default_profile(device)
    usual = PROFILES[one_of(option("profile"), profile, list(PROFILES))]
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
    if train is not None:
        describe_pairs(splits["train"])  # for its warning
    wanted = {
        "format": FORMAT,
        "training_version": TRAINING_VERSION,
        "settings": settings,
        "data": data,
        "notes": found.notes + notes,
        "arms": {name: arm_record(arm) for name, arm in chosen.items()},
        "stages": {},
    }

    with locked(home := path or reuse.default_folder(wanted)):
        folder = reuse.prepared(home, wanted, is_named=bool(path))
        done = {one for one in folder.results() if folder.is_scored(*one)}
        stages = [(arm, seed) for seed in seeds for arm in chosen]
        if unfinished := [one for one in stages if {(*one, split) for split in scored} - done]:
            from pbcl.study.stages import StageRunner  # only now is transformers needed

            runner = StageRunner(folder, chosen, splits, device, jobs, capture)
            runner.complete(unfinished, scored)
    return Run(reuse.as_asked(folder, wanted, is_named=bool(path)))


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
    if (precision := own.get("precision")) is not None:
        one_of(option("precision"), precision, PRECISIONS)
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
    return within(option(name), value, low, high, whole=True)
