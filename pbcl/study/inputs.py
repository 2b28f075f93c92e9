"""Finding the model and data that a profile asks for, or what may stand in for them."""

import hashlib
import os
import warnings
from pathlib import Path

import pandas as pd

from pbcl.data.named import credit
from pbcl.data.pairs import Source, load_pairs, sample_bundles
from pbcl.hub import TINY, model_available
from pbcl.labels import CLASSES
from pbcl.messages import InputError, Unreachable, notice
from pbcl.study.profiles import MINILM, Profile

SPLITS = ("train", "validation", "test")


class Finder:
    """`notes` collects what stood in and what was left out."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.strict = os.environ.get("PBCL_STRICT", "") not in ("", "0")
        self.may_substitute = profile.stand_ins and not self.strict
        self.notes: list[str] = []

    def model(self, given: str | Path | None) -> str:
        if given is None and self.profile.model != TINY:
            given = os.environ.get("PBCL_MODEL") or None
        wanted = self.profile.model if given is None else os.path.expanduser(given)  # noqa: PTH111
        if model_available(wanted):
            is_folder = wanted != TINY and Path(wanted).is_dir()
            return str(Path(wanted).resolve()) if is_folder else wanted
        if given is not None or not self.may_substitute:
            raise Unreachable(
                f"The model {wanted} is neither a folder nor to be had from the hub. "
                "Name one that is with --model or PBCL_MODEL."
            )
        found = MINILM if model_available(MINILM) else TINY
        name = "a tiny random ELECTRA" if found == TINY else found
        self._note(f"{wanted} could not be reached, so {name} stands in.")
        return found

    def data(
        self, given: dict[str, Source | None], train_rows: int | None, evaluation_rows: int | None
    ) -> dict[str, pd.DataFrame]:
        own = {split: load_pairs(source) for split, source in given.items() if source is not None}
        missing = [split for split in SPLITS if split not in own]
        try:
            usual = {split: load_pairs(f"{self.profile.data}-{split}") for split in missing}
        except Unreachable as error:
            if not self.may_substitute:
                raise Unreachable(f"{error} Or give --{', --'.join(missing)}.") from None
            usual = {split: load_pairs(f"sample-{split}") for split in missing}
            self._note(
                "SNLI could not be reached, so the bundled sample (model-written and "
                f"model-labelled) stands in for {', '.join(missing)}."
            )
        splits = {split: (own | usual)[split] for split in SPLITS} | self._extra()
        if not splits["train"]["label"].isin(CLASSES).all():
            raise InputError("Training needs the labels entailment, neutral and contradiction.")
        for split, pairs in splits.items():
            cap = (
                train_rows if split == "train" else evaluation_rows or self.profile.rows.get(split)
            )
            splits[split] = sample_bundles(pairs, cap)
            splits[split].attrs = {**pairs.attrs, "available": len(pairs)}
            if split in own and len(splits[split]) < len(pairs):
                notice(f"Using {len(splits[split]):,} of the {len(pairs):,} rows for {split}.")
        if own:
            _warn_of_leaks(splits)
        return splits

    def _extra(self) -> dict[str, pd.DataFrame]:
        found, missing = {}, []
        for split, name in self.profile.extra.items():
            try:
                found[split] = load_pairs(name)
            except Unreachable:
                if self.strict:
                    raise
                missing.append(name)
        if missing:
            self._note(
                f"Left out, because they could not be reached: {', '.join(missing)}. "
                "To add them, run again with a network, or with their files in PBCL_DATA."
            )
        names = [self.profile.extra[split] for split in found]
        if restricted := [name for name in names if "non-commercial" in str(credit(name))]:
            notice(f"For non-commercial use only (CC BY-NC 4.0): {', '.join(restricted)}.")
        return found

    def _note(self, text: str) -> None:
        self.notes.append(text)
        notice(text)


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


def _warn_of_leaks(splits: dict[str, pd.DataFrame]) -> None:
    for split in ("validation", "test"):
        share = splits[split]["premise"].isin(splits["train"]["premise"]).mean()
        if share > 0.01:
            warnings.warn(
                f"{share:.0%} of the {split} rows have a premise that is also trained on, "
                "so their scores may be too good. Split your data by premise.",
                stacklevel=4,
            )
