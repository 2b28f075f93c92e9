"""Exporting a run to share it, and merging seeds or arms that were trained apart."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pbcl.classes import CLASSES
from pbcl.data.named import NAMES
from pbcl.errors import InputError, NotStored, notice, option
from pbcl.predictions import Predictions
from pbcl.study import tables
from pbcl.study.arms import ARM_DEFAULTS, BASELINE, PAPER_ARMS, SCALED
from pbcl.study.manifest import MANIFEST, Manifest, conflicts, is_same_arm, read_manifest, stages_in
from pbcl.study.profiles import ANLI
from pbcl.study.run import Run, as_run
from pbcl.study.store import LOGITS, Result, RunFolder, write_export
from pbcl.support.atomic import atomically

SAME_BASELINE = 1e-4  # in NLL and Brier score; an export's rounding moves them less


def export_run(
    run: Run | str | Path, out: str | Path, *, logits: Sequence[str] | None = None
) -> Run:
    """Write a run's manifest, tidy tables and main logits to `out`, replacing an earlier export.

    `logits` names the arms whose logits are kept, or is `"all"`; by default the paper's three.
    The result holds no weights and no text or label of any data set, so it can be shared.
    """
    source, target = _rounded(run), Path(out).expanduser()
    if not source.splits:
        raise InputError(f"{source.path} has no predictions to export.")
    if target.exists() and not _is_empty_or_export(target):
        raise InputError(f"{target} holds something other than an export. Choose a new folder.")
    if target.resolve() == source.path.resolve():
        raise InputError(f"{target}: this would overwrite the input. Choose a new folder.")
    kept = [logits] if isinstance(logits, str) else logits
    if unknown := set(kept or ()) - {"all", *source.arms}:
        raise InputError(f"{source.path} has no arm {min(unknown)!r} to keep the logits of.")
    arms = PAPER_ARMS if kept is None else source.arms if "all" in kept else kept
    return _export([source], source.manifest, target, arms)


def merge_runs(runs: Sequence[Run | str | Path], out: str | Path) -> Run:
    """Join runs with the same settings, data and version of the training in the new folder `out`.

    They may hold different seeds, or different arms of one seed if those share their baseline.
    Weights are left behind. If any of the runs is an export, so is the result, with all the logits
    that are to be had.
    """
    parts, target = [_rounded(run) for run in runs], Path(out).expanduser().absolute()
    if not parts:
        raise InputError("There are no runs to merge.")
    if target.exists():
        raise InputError(f"{target} exists already. Give {option('out')} a new folder.")
    manifest = _merged_manifest(parts)
    folders = [part.store for part in parts if isinstance(part.store, RunFolder)]
    if len(folders) < len(parts):
        return _export(parts, manifest, target, list(manifest["arms"]))
    with atomically(target, replace_folder=False) as draft:
        for folder in reversed(folders):  # where two have a file, the first wins
            _copy_results(folder, RunFolder(draft, manifest))
        RunFolder(draft, manifest).save_manifest()
    return Run(target)


def _rounded(run: Run | str | Path) -> Run:
    store = as_run(run).store
    return Run(replace(store, rounded=True) if isinstance(store, RunFolder) else store)


def _is_empty_or_export(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = {entry.name for entry in folder.iterdir()} - {".DS_Store"}
    ours = {MANIFEST, LOGITS, *(f"{name}.csv.gz" for name in tables.TABLES)}
    return not names or (names <= ours and "exported" in read_manifest(folder))


def _copy_results(source: RunFolder, target: RunFolder) -> None:
    """Predictions, details and logs. The first two are read, to refuse any that is damaged."""
    copies = {source.log(*stage): target.log(*stage) for stage in stages_in(source.manifest)}
    for result in source.results():
        source.read(*result)
        source.read_details(split := result[2])
        copies[source.predictions(*result)] = target.predictions(*result)
        copies[source.details(split)] = target.details(split)
    for file in filter(Path.exists, copies):
        copies[file].parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copies[file])


def _merged_manifest(parts: Sequence[Run]) -> Manifest:
    merged: Manifest = parts[0].manifest | {"data": {}, "arms": {}, "stages": {}}
    first_with: dict[tuple[str, int], Run] = {}
    for part in parts:
        manifest = part.manifest
        if manifest["settings"]["model_fingerprint"]:  # a folder's path differs between machines
            settings = manifest["settings"] | {"model": merged["settings"]["model"]}
            manifest = manifest | {"settings": settings}
        if found := conflicts(merged, manifest) or [
            f"{name} does not have one and the same `version` in both, so its code may differ"
            for name, arm in manifest["arms"].items()
            if name in merged["arms"] and not is_same_arm(merged["arms"][name], arm)
        ]:
            raise InputError(f"{part.path} does not fit the runs before it: {'; '.join(found)}.")
        for arm, seed in stages_in(manifest):
            if (other := first_with.setdefault((arm, seed), part)) is not part:
                _check_same_baseline(other, part, arm, seed)
        for section in ("data", "arms", "stages"):
            for name, entry in manifest[section].items():
                merged[section].setdefault(name, entry)
    for name, arm in merged["arms"].items():  # the merged folder stores each arm under its name
        merged["arms"][name] = {key: arm[key] for key in (*ARM_DEFAULTS, "version")}
    merged["notes"] = list(dict.fromkeys(note for part in parts for note in part.manifest["notes"]))
    return merged


def _check_same_baseline(a: Run, b: Run, arm: str, seed: int) -> None:
    """One seed's arms must come from one baseline, and a GPU does not repeat its training."""
    if arm != BASELINE:
        raise InputError(f"{a.path} and {b.path} both hold seed {seed} of {arm}.")
    if not a.manifest["settings"]["fine_tuned"]:
        scores = [part.table("metrics", arms=[arm]) for part in (a, b)]
        both = scores[0].merge(scores[1], on=["seed", "split"]).query(f"seed == {seed}")
        if both.empty or not all(
            np.allclose(both[f"{name}_x"], both[f"{name}_y"], rtol=0, atol=SAME_BASELINE)
            for name in ("nll", "brier")
        ):
            raise InputError(
                f"{a.path} and {b.path} both hold seed {seed}, but not from the same baseline. "
                "Train a seed's arms in one folder, or from one given baseline."
            )


def _export(parts: list[Run], manifest: Manifest, target: Path, arms: Sequence[str]) -> Run:
    """One export of runs that hold different results, or the same baseline."""
    owners = {result: part for part in reversed(parts) for result in part.results}
    results = [
        (arm, seed, split)
        for arm, seed in stages_in(manifest)
        for split in manifest["data"]
        if (arm, seed, split) in owners
    ]
    joined = {name: _joined(parts, name) for name in tables.TABLES if name != "differences"}
    joined["differences"] = _differences(parts, owners, results)
    kept = {}
    for arm, seed, split in results:
        data = manifest["data"][split]
        reloadable = data["source"] in NAMES and data["rows"] == data["available"]
        if arm in arms and split in (*tables.IN_DOMAIN, *ANLI) and reloadable:
            rows = _logits(owners, arm, seed, split)
            if rows is not None and rows.classes == CLASSES:
                kept[arm, seed, split] = rows
    write_export(target, manifest, results, joined, kept)
    return Run(target)


def _joined(parts: list[Run], name: str) -> pd.DataFrame:
    table = pd.concat([part.table(name).assign(part=n) for n, part in enumerate(parts)])
    first = table.groupby(["arm", "seed", "split"])["part"].transform("min")
    return table[table["part"] == first].drop(columns="part").sort_values("seed", kind="stable")


def _differences(
    parts: list[Run], owners: dict[Result, Run], results: list[Result]
) -> pd.DataFrame:
    """A part's own rows where it has all the seeds, and otherwise new ones from the logits."""
    stored = {
        key: rows.drop(columns="differs_in")
        for part in parts
        if len(table := part.table("differences"))
        for key, rows in table.groupby(["against", "arm", "split", "seeds"])
    }
    pieces, lost = [], set()
    for split in dict.fromkeys(split for _, _, split in results):
        details = max((part.store.read_details(split) for part in parts), key=len)
        for a, b in tables.comparisons(tables.seeds_by_arm(results, split), split):
            seeds = tables.shared_seeds(results, a, b, split)
            if (a, b, split, len(seeds)) in stored:
                pieces.append(stored[a, b, split, len(seeds)])
                continue
            pairs = [(_logits(owners, a, s, split), _logits(owners, b, s, split)) for s in seeds]
            whole = [(x, y) for x, y in pairs if x is not None and y is not None]
            if len(whole) < len(pairs):
                lost.add(split)
            else:
                pieces.append(tables.comparison_rows(a, b, split, whole, details))
    if lost:
        notice(
            f"Some intervals on {', '.join(sorted(lost))} are left out: their logits are not kept."
        )
    return pd.concat(pieces) if pieces else pd.DataFrame(columns=["arm", "against", "split"])


def _logits(owners: dict[Result, Run], arm: str, seed: int, split: str) -> Predictions | None:
    try:
        return owners[arm.removesuffix(SCALED), seed, split].predictions(arm, split, seed)
    except NotStored:
        return None
