"""Exported studies: a run's tables and some logits, without any text or label of its data."""

import gzip
import hashlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.data.named import NAMES
from pbcl.data.pairs import load_pairs
from pbcl.labels import CLASSES
from pbcl.messages import InputError, Unreachable
from pbcl.predictions import Predictions
from pbcl.study.folder import RunFolder
from pbcl.study.profiles import ANLI, PAPER_ARMS
from pbcl.study.results import Run
from pbcl.study.tables import IN_DOMAIN, TABLES
from pbcl.weighting import tokens

RECORDED = Path(__file__).parent / "recorded"
MAX_BYTES = 5_000_000
FILES = {"manifest.json", "logits.npz", *(f"{name}.csv.gz" for name in TABLES)}


def load_run(folder: str | Path = "recorded") -> Run:
    """Open a run folder, finished or not, or an exported study. It needs no model and no GPU.

    The name `"recorded"` means the study that ships with the package, or the one in
    `$PBCL_STUDY`. Its tables need no data; its `predictions` load the data set they were made on.
    """
    if folder == "recorded":
        folder = os.environ.get("PBCL_STUDY") or RECORDED
    exported = RunFolder(folder).read_manifest().get("exported")
    return ExportedRun(folder) if exported else Run(folder)


def export_run(run: Run | str | Path, out: str | Path) -> Run:
    """Write a run's manifest, tidy tables and main logits to `out`, replacing an earlier export.

    The result holds no weights and no text or label of any data set, so it can be shared.
    """
    source = _HalfPrecision(run.path if isinstance(run, Run) else run)
    if source.manifest.get("exported") or not source.splits:
        raise InputError(f"{source.path} has no predictions to export.")
    target = Path(out).expanduser()
    if target.exists() and not _replaceable(target):
        raise InputError(f"{target} holds something other than an export. Choose a new folder.")
    logits, fingerprints = _sorted_logits(source)
    manifest = dict(source.manifest)
    manifest["exported"] = {"results": source._results, "logits": fingerprints}
    if manifest["settings"]["model_fingerprint"]:  # a path on somebody's machine
        manifest["settings"] = manifest["settings"] | {
            "model": Path(manifest["settings"]["model"]).name
        }
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        for name in TABLES:
            text = source.table(name).to_csv(index=False, float_format="%.8g", lineterminator="\n")
            (draft / f"{name}.csv.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
        np.savez_compressed(draft / "logits.npz", **logits)
        RunFolder(draft).write_manifest(manifest)
        size = sum(file.stat().st_size for file in draft.iterdir())
        if target.resolve() == RECORDED.resolve() and size > MAX_BYTES:
            raise InputError(f"The export takes {size:,} bytes; the package ships {MAX_BYTES:,}.")
        shutil.copytree(draft, target, dirs_exist_ok=True, copy_function=shutil.copyfile)
    target.chmod(0o755)  # copytree passes on the scratch folder's private mode
    return ExportedRun(target)


class ExportedRun(Run):
    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        self._joined: dict[str, tuple[pd.DataFrame, np.ndarray]] = {}
        self._files: dict[str, pd.DataFrame] = {}

    def _finished(self) -> list[tuple[str, int, str]]:
        return [(arm, seed, split) for arm, seed, split in self.manifest["exported"]["results"]]

    def _pieces(self, name: str, split: str) -> list[pd.DataFrame]:
        file = self.path / f"{name}.csv.gz"
        if not file.exists():  # exported before this table existed
            return []
        if name not in self._files:
            self._files[name] = pd.read_csv(file)
        rows = self._files[name][self._files[name]["split"] == split]
        return [rows] if len(rows) else []

    def _read(self, arm: str, seed: int, split: str) -> Predictions:
        with np.load(self.path / "logits.npz") as stored:
            if f"{arm}/{seed}/{split}" not in stored:
                raise InputError(f"{self.path} has tables but no logits for {arm} on {split}.")
            logits = stored[f"{arm}/{seed}/{split}"]
        pairs, order = self._data(split)
        texts = {"premises": pairs["premise"], "hypotheses": pairs["hypothesis"]}
        return Predictions(logits[np.argsort(order)], pairs["label"], CLASSES, **texts)

    def _data(self, split: str) -> tuple[pd.DataFrame, np.ndarray]:
        if split not in self._joined:
            name = self.manifest["data"][split]["source"]
            pairs = load_pairs(name)
            order, fingerprint = text_order(pairs["premise"], pairs["hypothesis"], pairs["label"])
            if fingerprint != self.manifest["exported"]["logits"][split]:
                raise Unreachable(f"This copy of {name} is not the one that the study was made on.")
            self._joined[split] = pairs, order
        return self._joined[split]


def text_order(premises: Any, hypotheses: Any, labels: Any) -> tuple[np.ndarray, str]:
    """The rows sorted by their letters and digits, and a fingerprint of them in that order.

    Copies of a data set differ in row order, spacing and punctuation, but agree on both.
    """
    keys = [
        f"{''.join(tokens(premise))} {''.join(tokens(hypothesis))} {label}"
        for premise, hypothesis, label in zip(premises, hypotheses, labels, strict=True)
    ]
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    return order, hashlib.sha256("\n".join(sorted(keys)).encode()).hexdigest()[:16]


class _HalfPrecision(Run):
    """The tables are made from the logits as stored, so that the two agree exactly."""

    def _read(self, arm: str, seed: int, split: str) -> Predictions:
        predictions = super()._read(arm, seed, split)
        predictions.logits = predictions.logits.astype(np.float16)
        return predictions


def _sorted_logits(run: Run) -> tuple[dict[str, Any], dict[str, str]]:
    logits, orders, fingerprints = {}, {}, {}
    for arm, seed, split in run._results:
        data = run.manifest["data"][split]
        reloadable = data["source"] in NAMES and data["rows"] == data["available"]
        if arm in PAPER_ARMS and split in (*IN_DOMAIN, *ANLI) and reloadable:
            rows = run.predictions(arm, split, seed)
            if rows.classes != CLASSES:
                continue
            if split not in orders:
                labels = np.array(rows.classes)[rows.labels]
                orders[split], fingerprints[split] = text_order(
                    rows.premises, rows.hypotheses, labels
                )
            logits[f"{arm}/{seed}/{split}"] = rows.logits[orders[split]]
    return logits, fingerprints


def _replaceable(folder: Path) -> bool:
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else {folder.name + "/"}
    if names - FILES:
        return False
    return not names or bool(RunFolder(folder).read_manifest().get("exported"))
