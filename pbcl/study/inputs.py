"""The model and data that a run is asked for, or what may stand in for them."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from pbcl.bundling import premise_key
from pbcl.classes import CLASSES, NON_ENTAILMENT
from pbcl.data.hub import TINY, model_available, why_unreachable
from pbcl.data.named import NAMES, credit
from pbcl.data.pairs import Source, load_pairs
from pbcl.errors import InputError, Unreachable, notice, option
from pbcl.predictions import WEIGHTS
from pbcl.study.arms import check_set_names
from pbcl.study.profiles import BEYOND_SNLI, MINILM, Profile, is_strict
from pbcl.support.atomic import user_path
from pbcl.training.recipe import Arm

Sets: TypeAlias = Sequence[str | Path | tuple[str, Source]] | Mapping[str, Source]

SPLITS = ("train", "validation", "test")
COINCIDENCE = 0.005  # official splits share a few premises by chance, up to this share of rows


class FoundModel(NamedTuple):
    name: str
    fine_tuned: bool
    notes: list[str]  # what stood in


def find_model(
    profile: Profile, model: str | Path | None = None, baseline: str | Path | None = None
) -> FoundModel:
    given = baseline or model
    if given is None and profile.model != TINY and not profile.fine_tuned:
        given = os.environ.get("PBCL_MODEL") or None
    fine_tuned = profile.fine_tuned if given is None else baseline is not None
    wanted = profile.model if given is None else str(given)
    if wanted != TINY and user_path(wanted).is_dir():
        return FoundModel(str(user_path(wanted).resolve()), fine_tuned, [])
    if model_available(wanted):
        return FoundModel(wanted, fine_tuned, [])
    if given is not None or not profile.takes_stand_ins:
        raise Unreachable(
            f"The model {wanted} is neither a folder nor to be had from the hub "
            f"({why_unreachable(wanted)}). Name one that is with "
            f"{option('baseline') if fine_tuned else option('model') + ' or PBCL_MODEL'}."
        )
    # A real encoder would need minutes for each seed's baseline, where this profile takes seconds.
    found = MINILM if not fine_tuned and model_available(MINILM) else TINY
    name = "a tiny random ELECTRA" if found == TINY else found
    note = f"{wanted} could not be reached ({why_unreachable(wanted)}), so {name} stands in."
    return FoundModel(found, False, [note])


def model_fingerprint(name: str) -> str | None:
    """A folder's weights can change while its name stays."""
    if name == TINY or not Path(name).is_dir():
        return None
    digest = hashlib.sha256()
    for path in sorted(Path(name).iterdir()):
        if path.suffix in (".safetensors", ".bin") or path.name == "config.json":
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def find_data(
    profile: Profile, given: dict[str, Source | None], evaluate: Sets | None, **reading: Any
) -> tuple[dict[str, pd.DataFrame], list[str], list[str]]:
    """Every split's pairs, the splits to score, and notes on what stood in or was left out.

    `reading` goes to `load_pairs`, for the user's own data.
    """
    sets = _named_sets({} if evaluate is None else evaluate)
    listed = [split for split in SPLITS[1:] if split in sets]
    sources = {k: source for k, source in [*given.items(), *sets.items()] if source is not None}
    own = [split for split, one in sources.items() if not (isinstance(one, str) and one in NAMES)]
    splits, notes = {}, []
    for split, source in sources.items():
        splits[split] = load_pairs(source, **(reading if split in own else {}))
        _refuse_weights(splits[split])
        if isinstance(source, str | Path) and split in own:
            notice(splits[split].attrs["reading"])

    missing = [split for split in SPLITS if split not in splits]
    try:
        splits |= {split: load_pairs(f"{profile.data}-{split}") for split in missing}
    except Unreachable as error:
        if not profile.takes_stand_ins:
            raise Unreachable(f"{error} Or give `{'`, `'.join(missing)}`.") from None
        splits |= {split: load_pairs(f"sample-{split}") for split in missing}
        notes.append(
            "SNLI could not be reached, so the bundled sample (model-written and "
            f"model-labelled) stands in for {', '.join(missing)}."
        )

    left_out = []
    for split, name in profile.extra.items() if evaluate is None else ():
        try:
            splits[split] = load_pairs(name)
        except Unreachable:
            if is_strict():
                raise
            left_out.append(name)
    if left_out:
        notes.append(
            f"Left out, because they could not be reached: {', '.join(left_out)}. "
            "To add them, run again with a network, or with their files in PBCL_DATA."
        )

    name = splits["train"].attrs["source"]
    for split, pairs in splits.items():
        # Two named sets are their makers' splits, which share a few premises by chance.
        is_official = not {"train", split} & set(own) and pairs.attrs["source"] != name
        if split != "train" and not is_official:
            _refuse_leak(splits["train"]["premise"], name, split, pairs)

    extra = [split for split in splits if split not in SPLITS]
    names = [splits[split].attrs["source"] for split in extra]
    if restricted := [name for name in names if "non-commercial" in str(credit(name))]:
        notice(f"For non-commercial use only (CC BY-NC 4.0): {', '.join(restricted)}.")
    if is_two_class(splits["train"]):
        splits = {split: _in_two_classes(pairs) for split, pairs in splits.items()}
    ordered = {split: splits[split] for split in [*SPLITS, *extra]}
    return ordered, [*(listed or SPLITS[1:]), *extra], notes


def is_two_class(pairs: pd.DataFrame) -> bool:
    return bool((pairs["label"] == NON_ENTAILMENT).any())


def _in_two_classes(pairs: pd.DataFrame) -> pd.DataFrame:
    """Training on two classes does not teach neutral from contradiction, so no set asks for it."""
    merged = pairs.assign(label=pairs["label"].replace(list(CLASSES[1:]), NON_ENTAILMENT))
    return merged.drop(columns="label_counts", errors="ignore")


def own_rows(
    name: str, arm: Arm, pairs: pd.DataFrame, splits: dict[str, pd.DataFrame]
) -> pd.DataFrame:
    """What the arm's function makes of the training pairs, which it gets a copy of."""
    assert arm.rows is not None
    changed = arm.rows(pairs.copy())
    if not isinstance(changed, pd.DataFrame):
        kind = type(changed).__name__
        raise InputError(f"The rows function of {name} returned {kind}, not a DataFrame of pairs.")
    changed = changed.copy()
    changed.attrs = {"source": f"the rows of {name}"}
    changed = load_pairs(changed)
    if dropped := changed.attrs["dropped"]:
        notice(f"The rows of {name}: those without a label ({dropped:,}) are left out.")
    _refuse_weights(changed)
    added = changed["premise"][~changed["premise"].isin(splits["train"]["premise"])]
    for split in (split for split in splits if split != "train"):
        _refuse_leak(added, changed.attrs["source"], split, splits[split])
    return changed


def _refuse_leak(premises: pd.Series, source: str, split: str, pairs: pd.DataFrame) -> None:
    is_leaked = pairs["premise"].map(premise_key).isin(set(map(premise_key, premises.unique())))
    if is_leaked.mean() > COINCIDENCE:
        raise InputError(
            f"{is_leaked.sum():,} of the {len(pairs):,} {split} rows have a premise that is also "
            f"in {source}, which is trained on, so their scores would be too good. Split your "
            "data by premise, as sklearn's GroupShuffleSplit does."
        )


def _refuse_weights(pairs: pd.DataFrame) -> None:
    if WEIGHTS in pairs:
        raise InputError(
            f"{pairs.attrs['source']} has row weights, and a run counts every row once. To go "
            f"on without them, remove that column or give {option('columns', {'weight': None})}."
        )


def _named_sets(evaluate: Sets) -> dict[str, Any]:
    """Each set's source; None for validation and test as they are."""
    listed = evaluate.items() if isinstance(evaluate, Mapping) else evaluate
    sets: dict[str, Any] = {}
    for one in [listed] if isinstance(listed, str | Path | pd.DataFrame) else listed:
        name, source = one if isinstance(one, tuple) else _named_set(one)
        if name in sets and str(sets[name]) != str(source):
            raise InputError(f"Two sets would be called {name}. Give each its own name.")
        sets[name] = source
    check_set_names([*SPLITS, *sets])
    if "train" in sets:
        raise InputError("A set to score on cannot be called train. Give it another name.")
    return sets


def _named_set(source: Any) -> tuple[str, Any]:
    """One of the usual splits, a named data set, or a file, which lends its name."""
    if not isinstance(source, str | Path):
        raise InputError('Pairs in memory need a name: give evaluate={"mine": pairs}.')
    for split, name in BEYOND_SNLI.items():
        if source in (split, name):
            return split, name
    if source in SPLITS:
        return str(source), None
    name = Path(source).name.partition(".")[0]
    return f"own-{name}" if name in SPLITS else name, source
