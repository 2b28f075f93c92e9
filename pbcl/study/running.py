"""`run`: from a profile and its overrides to a finished run folder."""

from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from pbcl.data.pairs import Source, describe_pairs, fingerprint
from pbcl.hub import TINY
from pbcl.messages import InputError, notice
from pbcl.study.folder import RunFolder
from pbcl.study.inputs import Finder, model_fingerprint
from pbcl.study.naming import code_fingerprint, default_folder
from pbcl.study.profiles import ARMS, BASELINE, PROFILES, TINY_LEARNING_RATE
from pbcl.study.results import Run
from pbcl.training.recipe import Recipe
from pbcl.weighting import MAX_BATCH_ROWS


def run(
    profile: str = "quick",
    out: str | Path | None = None,
    *,
    model: str | Path | None = None,
    baseline: str | Path | None = None,
    classes: Sequence[str] | None = None,
    train: Source | None = None,
    validation: Source | None = None,
    test: Source | None = None,
    rows: int | Literal["all"] | None = None,
    evaluation_rows: int | None = None,
    arms: Sequence[str] | None = None,
    seeds: Sequence[int] | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    device: str | None = None,
    jobs: int = 1,
    capture: bool = False,
) -> Run:
    """Train and predict, reusing what is finished and resuming what is not.

    Args:
        profile: `"smoke"`, `"quick"`, `"colab"`, `"paper"` or `"study"`.
        out: The run folder. By default one in `$PBCL_RUNS` or `runs/`, named after the model,
            data and training code in use.
        model: The encoder to fine-tune: a name on the hub or a folder.
        baseline: A fine-tuned NLI checkpoint to use instead of training a baseline.
        classes: The class order of `baseline`, if its own names do not say.
        train: Training pairs, as `load_pairs` takes them.
        validation: Validation pairs.
        test: Test pairs.
        rows: The most training rows to use, in whole bundles, or `"all"`.
        evaluation_rows: The most rows of each other split to predict, in whole bundles.
        arms: The arms to train, if not the profile's. The baseline is always included, since
            the others start from it.
        seeds: The seeds to run, if not the profile's.
        batch_size: Rows a step; by default 32.
        learning_rate: The peak rate; by default 5e-5.
        device: `"cpu"`, `"cuda"`, `"cuda:1"` or `"mps"`; by default the best one present.
        jobs: How many arms or seeds share the device at a time.
        capture: Replay the step from CUDA graphs. Untried on a GPU.
    """
    _check_options(profile, model, baseline, classes, learning_rate)
    arms = _arms(PROFILES[profile].arms if arms is None else arms)
    seeds = _seeds(PROFILES[profile].seeds if seeds is None else seeds)
    if baseline and "hypothesis-only" in arms:
        raise InputError("The hypothesis-only arm needs --model: --baseline has seen premises.")
    if evaluation_rows is not None:
        evaluation_rows = _whole_number("evaluation-rows", evaluation_rows, 1, 10**9)
    jobs = _whole_number("jobs", jobs, 1, 64)
    size = Recipe.batch_size if batch_size is None else batch_size
    size = _whole_number("batch-size", size, 2, MAX_BATCH_ROWS)
    if rows is None:
        cap = PROFILES[profile].rows.get("train")
    else:
        cap = None if rows == "all" else _whole_number("rows", rows, 1, 10**9)

    finder = Finder(PROFILES[profile])
    name = finder.model(baseline or model)
    splits = finder.data(
        {"train": train, "validation": validation, "test": test}, cap, evaluation_rows
    )
    if train is not None:
        describe_pairs(splits["train"])  # for its warning
    usual_rate = TINY_LEARNING_RATE if name == TINY else Recipe.learning_rate
    recipe = Recipe(size, learning_rate or usual_rate)
    wanted: dict[str, Any] = {
        "settings": {
            "profile": profile,
            "model": name,
            "model_fingerprint": model_fingerprint(name),
            "fine_tuned": baseline is not None,
            "classes": list(classes) if classes else None,
            **asdict(recipe),
        },
        "data": {
            split: {**pairs.attrs, "rows": len(pairs), "fingerprint": fingerprint(pairs)}
            for split, pairs in splits.items()
        },
        "arms": {arm: asdict(ARMS[arm]) for arm in arms},
        "code": code_fingerprint(),
        "notes": finder.notes,
    }

    folder = RunFolder(default_folder(wanted) if out is None else out)
    with folder.locked():
        manifest = folder.claim(wanted)
        if manifest["code"] != wanted["code"]:
            notice(f"{folder.path} was begun with other training code. Its results are reused.")
        if unfinished := _unfinished(folder, arms, seeds, [s for s in splits if s != "train"]):
            from pbcl.study.stages import Stages  # only now is torch needed

            Stages(folder, manifest, splits, recipe, device, capture).complete(unfinished, jobs)
    return Run(folder.path)


def _unfinished(
    folder: RunFolder, arms: list[str], seeds: list[int], splits: list[str]
) -> dict[int, list[str]]:
    lacking: dict[int, list[str]] = {}
    for seed in seeds:
        for arm in arms:
            if not all(folder.predictions(arm, seed, split).exists() for split in splits):
                lacking.setdefault(seed, []).append(arm)
    return lacking


def _arms(arms: Sequence[str]) -> list[str]:
    names = [arms] if isinstance(arms, str) else list(arms)
    for name in names:
        if name not in ARMS:
            raise InputError(f"There is no arm {name!r}. The arms are {', '.join(ARMS)}.")
    return list(dict.fromkeys([BASELINE, *names]))


def _seeds(seeds: Sequence[int]) -> list[int]:
    if isinstance(seeds, Integral | str) or len(seeds) == 0:
        raise InputError(f"seeds must be a list of seeds, such as [0, 1, 2], not {seeds!r}.")
    return list(dict.fromkeys(_whole_number("seeds", seed, 0, 2**32 - 1) for seed in seeds))


def _whole_number(flag: str, value: Any, low: int, high: int) -> int:
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"--{flag} takes whole numbers from {low} to {high:,}, not {value!r}.")
    return int(value)


def _check_options(
    profile: str, model: object, baseline: object, classes: object, learning_rate: float | None
) -> None:
    if profile not in PROFILES:
        raise InputError(f"There is no profile {profile!r}. Choose from {', '.join(PROFILES)}.")
    if model and baseline:
        raise InputError("Give --model to train a baseline, or --baseline to bring one; not both.")
    if classes and not baseline:
        raise InputError("--classes gives the class order of --baseline, which is missing.")
    if learning_rate is not None and not 0 < learning_rate < float("inf"):
        raise InputError(f"--learning-rate must be a positive number, not {learning_rate}.")
