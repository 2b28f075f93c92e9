"""Results on disk: the run folder, and the export, which has no text or label of its data."""

import gzip
import hashlib
import os
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from pyarrow import parquet

from pbcl.classes import CLASSES
from pbcl.data.pairs import load_pairs
from pbcl.data.prediction_files import load_saved
from pbcl.errors import InputError, NotStored, Unreachable, first_line
from pbcl.predictions import Predictions
from pbcl.study.manifest import Manifest, read_manifest, stages_in, write_manifest
from pbcl.study.migrations import upgraded_table
from pbcl.support.atomic import PARTIAL, atomically
from pbcl.weighting import tokens

Result: TypeAlias = tuple[str, int, str]  # arm, seed, split

LOCK, LOGITS = ".lock", "logits.npz"
PAIR_COLUMNS = ("premise", "hypothesis", "label")
NAME_COLUMNS = dict.fromkeys(("arm", "against", "split"), str)  # an arm may be called 1 or NA


def runs_home() -> Path:
    return Path(os.environ.get("PBCL_RUNS") or "runs").expanduser()


def open_store(folder: str | Path) -> "RunFolder | Export":
    path = Path(folder).expanduser().absolute()
    manifest = read_manifest(path)
    return Export(path, manifest) if "exported" in manifest else RunFolder(path, manifest)


@dataclass
class RunFolder:
    """Where a run's files are, and which of them are whole."""

    path: Path
    manifest: Manifest
    rounded: bool = False  # read logits as an export stores them, so that its tables agree

    def stage(self, arm: str, seed: int) -> Path:
        """A renamed arm's files stay where they were, and its successor's get a number."""
        record = self.manifest["arms"][arm]
        name, number = record.get("trained_as", arm), record.get("try")
        return self.path / (stage_key(name, seed) + (f"@{number:d}" if number else ""))

    def model(self, arm: str, seed: int) -> Path:
        return self.stage(arm, seed) / "model"

    def head(self, arm: str, seed: int) -> Path:
        return self.stage(arm, seed) / "head.safetensors"

    def log(self, arm: str, seed: int) -> Path:
        return self.stage(arm, seed) / "log.csv"

    def checkpoints(self, arm: str, seed: int) -> Path:
        return self.stage(arm, seed) / "checkpoints"

    def predictions(self, arm: str, seed: int, split: str) -> Path:
        return self.stage(arm, seed) / f"{split}.parquet"

    def details(self, split: str) -> Path:
        return self.path / "details" / f"{split}.parquet"

    def results(self) -> list[Result]:
        return [
            (arm, seed, split)
            for arm, seed in stages_in(self.manifest)
            for split in self.manifest["data"]
            if self.predictions(arm, seed, split).exists()
        ]

    def is_scored(self, arm: str, seed: int, split: str) -> bool:
        """A synced drive can lose the end of a file, even after an atomic rename."""
        try:
            rows = parquet.read_metadata(self.predictions(arm, seed, split)).num_rows
        except (OSError, ValueError):
            return False
        return rows == self.manifest["data"][split]["rows"]

    def is_begun(self, arm: str) -> bool:
        return any(file.is_file() for stage in self._stages_of(arm) for file in stage.rglob("*"))

    def read(self, arm: str, seed: int, split: str) -> Predictions:
        file, data = self.predictions(arm, seed, split), self.manifest["data"][split]
        rows = load_saved(file)
        if rows_fingerprint(rows.row_columns()) != data["fingerprint"]:
            raise InputError(
                f"{file} does not hold the {data['rows']:,} rows of {data['source']} that the "
                "manifest lists. Put the right file back, or delete it and run again."
            )
        return rows.with_logits(rows.scores.astype(np.float16)) if self.rounded else rows

    def read_details(self, split: str) -> pd.DataFrame:
        with _naming_damage(path := self.details(split)):
            return pd.read_parquet(path) if path.exists() else pd.DataFrame()

    def read_log(self, arm: str, seed: int) -> pd.DataFrame:
        """Empty if nothing was trained, or if the log is not whole."""
        if steps := self.manifest["stages"][stage_key(arm, seed)]["steps"]:
            with suppress(OSError, ValueError, LookupError):
                if (log := pd.read_csv(self.log(arm, seed)))["step"].iloc[-1] == steps:
                    return log
            warnings.warn(f"{self.log(arm, seed)} is missing or cut short.", stacklevel=2)
        return pd.DataFrame()

    def save_manifest(self) -> None:
        write_manifest(self.path, self.manifest)

    def add_arm(self, name: str, record: dict[str, Any]) -> str | None:
        """Enter an arm with no results. Finished ones of that name get another, which is returned.

        Their files stay as they are, so a finished stage is never written over.
        """
        arms, stages, kept = self.manifest["arms"], self.manifest["stages"], None
        if keys := [key for key, stage in stages.items() if stage["arm"] == name]:
            kept = f"{name[:34]} ({stages[keys[-1]]['finished'][:23]})"
            arms[kept] = {"trained_as": name} | arms.pop(name)
            for stage in [stages.pop(key) for key in keys]:
                stages[stage_key(kept, stage["seed"])] = stage | {"arm": kept}
        number = len(arms) if kept else arms.get(name, {}).get("try")
        arms[name] = record | ({"try": number} if number else {})
        for leftover in self._stages_of(name):  # nothing says what trained it
            shutil.rmtree(leftover)
        return kept

    def add_set(self, split: str, record: dict[str, Any]) -> None:
        """Enter a set with no results, in place of any of that name."""
        for file in [*self.path.glob(f"seed-*/*/{split}.parquet"), self.details(split)]:
            file.unlink(missing_ok=True)
        self.manifest["data"][split] = record

    def _stages_of(self, arm: str) -> list[Path]:
        return list(self.path.glob(f"seed-*/{self.stage(arm, 0).name}"))


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other runs out of a folder, and clear away the drafts of one that was killed."""
    is_new = not path.exists()
    path.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(path / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another process is training in {path}. Wait for it.") from None
    try:
        with lock:
            for draft in list(path.rglob(f"{PARTIAL}*")):
                shutil.rmtree(draft, ignore_errors=True)
                draft.unlink(missing_ok=True)
            yield
    finally:
        if is_new and all(entry.name == LOCK for entry in path.iterdir()):
            shutil.rmtree(path, ignore_errors=True)


def stage_key(arm: str, seed: int) -> str:
    """A character that some system forbids in a file's name is written as in a URL."""
    return f"seed-{seed}/" + re.sub(r"[^\w.-]", lambda found: quote(found[0], safe=""), arm)


def rows_fingerprint(columns: Any) -> str:
    """Of pairs, in a DataFrame or a mapping of columns."""
    digest = hashlib.sha256()
    for name in PAIR_COLUMNS:
        digest.update("\0".join([*columns.get(name, ()), ""]).encode())
    return digest.hexdigest()[:16]


@dataclass
class Export:
    """A run's tables and some of its logits, which are joined to their data when they are read."""

    path: Path
    manifest: Manifest
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    _data: dict[str, tuple[pd.DataFrame, np.ndarray]] = field(default_factory=dict)

    def results(self) -> list[Result]:
        return [(arm, seed, split) for arm, seed, split in self.manifest["exported"]["results"]]

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            self._tables[name] = upgraded_table(name, self._stored_table)
        return self._tables[name]

    def _stored_table(self, name: str) -> pd.DataFrame:
        with _naming_damage(file := self.path / f"{name}.csv.gz"):
            return pd.read_csv(file, converters=NAME_COLUMNS)

    def read(self, arm: str, seed: int, split: str) -> Predictions:
        key = f"{arm}/{seed}/{split}"
        key = self.manifest["exported"].get("same", {}).get(key, key)
        with _naming_damage(self.path / LOGITS), np.load(self.path / LOGITS) as stored:
            logits = stored.get(key)
        if logits is None:
            raise NotStored(f"{self.path} has tables but no logits for {arm} on {split}.")
        pairs, order = self._pairs(split)
        texts = {"premises": pairs["premise"], "hypotheses": pairs["hypothesis"]}
        return Predictions(logits[np.argsort(order)], pairs["label"], CLASSES, **texts)

    def read_details(self, split: str) -> pd.DataFrame:
        return pd.DataFrame()

    def _pairs(self, split: str) -> tuple[pd.DataFrame, np.ndarray]:
        if split not in self._data:
            pairs = load_pairs(name := self.manifest["data"][split]["source"])
            order, fingerprint = _text_order(pairs)
            if fingerprint != self.manifest["exported"]["logits"][split]:
                raise Unreachable(f"This copy of {name} is not the one that the study was made on.")
            self._data[split] = pairs, order
        return self._data[split]


def write_export(
    target: Path,
    manifest: Manifest,
    results: list[Result],
    tables: Mapping[str, pd.DataFrame],
    predictions: Mapping[Result, Predictions],
) -> None:
    """Equal logits, such as a given baseline's for each seed, are stored once."""
    logits: dict[str, Any] = {}
    orders, fingerprints, same = {}, {}, {}
    first_with: dict[bytes, str] = {}
    for (arm, seed, split), rows in predictions.items():
        if split not in orders:
            orders[split], fingerprints[split] = _text_order(rows.row_columns())
        key, values = f"{arm}/{seed}/{split}", rows.logits[orders[split]].astype(np.float16)
        if (first := first_with.setdefault(values.tobytes(), key)) == key:
            logits[key] = values
        else:
            same[key] = first
    settings = manifest["settings"]
    if settings["model_fingerprint"]:  # a path on somebody's machine
        settings = settings | {"model": Path(settings["model"]).name}
    with atomically(target) as draft:
        draft.mkdir()
        for name, table in tables.items():
            text = table.to_csv(index=False, float_format="%.8g", lineterminator="\n")
            (draft / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        np.savez_compressed(draft / LOGITS, **logits)
        exported = {"results": results, "logits": fingerprints, "same": same}
        write_manifest(draft, manifest | {"settings": settings, "exported": exported})


def _text_order(columns: Any) -> tuple[np.ndarray, str]:
    """The rows sorted by their letters and digits, and a fingerprint of them in that order.

    Copies of a data set differ in row order, spacing and punctuation, but agree on both.
    """
    keys = [
        f"{''.join(tokens(premise))} {''.join(tokens(hypothesis))} {label}"
        for premise, hypothesis, label in zip(*(columns[n] for n in PAIR_COLUMNS), strict=True)
    ]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    return order, hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()[:16]


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each format has its own ways to be damaged
        raise InputError(f"{path} is missing or damaged: {first_line(error)}") from None
