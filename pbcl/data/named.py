"""The data sets that have a name, and where each comes from."""

import csv
import hashlib
import os
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

import pandas as pd

from pbcl.classes import CLASSES, TWO_CLASSES
from pbcl.data.hub import Fetch, data_file, download_failure, downloads_for, load_split
from pbcl.data.reading import read_table
from pbcl.errors import InputError, Unreachable
from pbcl.support.atomic import user_path

HUB_SETS = {
    **{f"snli-{part}": ("stanfordnlp/snli", part) for part in ("train", "validation", "test")},
    **{f"anli-r{number}-test": ("facebook/anli", f"test_r{number}") for number in (1, 2, 3)},
}
# Its other splits are too large to download in passing.
MNLI = "nyu-mll/multi_nli", "data/validation_matched-00000-of-00001.parquet"
HANS = "https://raw.githubusercontent.com/tommccoy1/hans/master/heuristics_evaluation_set.txt"
HANS_SHA256 = "c55b62feef9913070e88f38938dc2492018c945ac81f70139346472494124e79"
CONTRAST_SET = (
    "https://raw.githubusercontent.com/acmi-lab/counterfactually-augmented-data/"
    "6f232a1d2a11462a30ce08fb4825b734ab30828e/NLI/{kind}/test.tsv"
)
# A third party's copy, since the authors' own link is dead.
CHAOSNLI = "earino/chaosnli", "raw/chaosNLI_snli.jsonl", "eb7cc18dbfa0f161d93a2b22c7856ca0faafcf2b"
CHAOSNLI_SHA256 = "99f9015ddda7d85f66a087452bc30d53974314fe27e7d589e2f41ad44bd509c1"
BEGIN = (
    "https://raw.githubusercontent.com/google/BEGIN-dataset/"
    "6e65f0d5a1ed1b9574643a7640ff1678d4e979b5/wow/begin_{part}_wow.tsv"
)
BEGIN_SHA256 = {
    "dev": "2ebfc95a1ff267e12dcce3250da4d158e1811c62e9e1a0d56f110efc9ace0178",
    "test": "d5c106a42042c3abd481563f1157e07c95c107dbcdf67f23564d874e8a4d6e7e",
}
SAMPLE_PREMISES = {
    "sample-train": slice(0, 140),
    "sample-validation": slice(140, 170),
    "sample-test": slice(170, 200),
}
CREDITS = {
    "snli": "Bowman et al. 2015, CC BY-SA 4.0",
    "anli": "Nie et al. 2020, CC BY-NC 4.0, non-commercial use only",
    "mnli": "Williams et al. 2018, mixed terms",
    "hans": "McCoy et al. 2019, MIT",
    "cad": "Kaushik et al. 2020, Apache-2.0 and CC BY-SA 4.0",
    "chaosnli": "Nie et al. 2020, CC BY-NC 4.0, non-commercial use only; a third party's copy",
    "begin": "Dziri, Rashkin, Linzen and Reitter 2022, CC BY 4.0; sources from Dinan et al. 2019",
    "sample": "model-written and model-labelled for this project",
}


def credit(name: str) -> str | None:
    return CREDITS[name.split("-")[0]] if name in NAMES else None


def local_copy(name: str) -> Path | None:
    folder = os.environ.get("PBCL_DATA")
    if not folder or name not in NAMES or name in SAMPLE_PREMISES:
        return None
    if not user_path(folder).is_dir():
        fix = "Give an absolute path: notebooks run in a folder of their own."
        raise InputError(f"PBCL_DATA is {folder}, which is not a folder. {fix}")
    path = user_path(folder) / f"{name}.jsonl.gz"
    return path if path.is_file() else None


def needs_download(name: str) -> bool:
    return name not in SAMPLE_PREMISES and local_copy(name) is None


def fetched(name: str) -> pd.DataFrame:
    """All rows of a set, from the package or its public home."""
    if name in SAMPLE_PREMISES:
        return from_sample(name)
    try:
        if name in HUB_SETS:
            return load_split(*HUB_SETS[name])
        with downloads_for(name) as fetch:
            return DOWNLOADED_SETS[name](fetch)
    except Exception as error:  # a failed download surfaces as many types
        fix = f"Set PBCL_DATA to a folder that holds {name}.jsonl.gz."
        raise Unreachable(f"Cannot download {name} ({download_failure(error)}). {fix}") from None


def from_sample(name: str) -> pd.DataFrame:
    lines = files("pbcl.data").joinpath("sample.tsv").read_text("utf-8").splitlines()[1:]
    rows = [
        (premise, hypothesis, label)
        for premise, *hypotheses in (line.split("\t") for line in lines[SAMPLE_PREMISES[name]])
        for hypothesis, label in zip(hypotheses, CLASSES, strict=True)
    ]
    return pd.DataFrame(rows, columns=["premise", "hypothesis", "label"])


def _verified(file: Path, sha256: str) -> Path:
    if hashlib.sha256(file.read_bytes()).hexdigest() != sha256:
        raise ValueError("the file's checksum is not the known one")
    return file


def _contrast_set(fetch: Fetch) -> pd.DataFrame:
    """Row i of the originals has its edits in rows 2i and 2i + 1 of each revised file."""
    parts: list[pd.DataFrame] = []
    for kind, edits in (("original", 1), ("revised_premise", 2), ("revised_hypothesis", 2)):
        rows = _release_table(fetch(CONTRAST_SET.format(kind=kind)))
        if parts and len(rows) != edits * len(parts[0]):
            raise ValueError(f"{kind} does not have two edits of each original")
        parts.append(rows.assign(kind=kind, group=[row // edits for row in range(len(rows))]))
    return pd.concat(parts, ignore_index=True)


def _chaosnli(_: Fetch) -> pd.DataFrame:
    rows = pd.read_json(_verified(data_file(*CHAOSNLI), CHAOSNLI_SHA256), lines=True)
    votes = [dict(zip(CLASSES, counts, strict=True)) for counts in rows["label_count"]]
    texts = pd.DataFrame(rows["example"].tolist())[["premise", "hypothesis"]]
    return texts.assign(label=rows["majority_label"], label_counts=votes)


def _begin(part: str, fetch: Fetch) -> pd.DataFrame:
    """A source is the premise of its answers. The few answers called generic get no label."""
    file = _verified(fetch(BEGIN.format(part=part)), BEGIN_SHA256[part])
    rows = pd.read_csv(file, sep="\t", quoting=csv.QUOTE_NONE, dtype=str, keep_default_na=False)
    meanings = dict(zip(("Fully attributable", "Not fully attributable"), TWO_CLASSES, strict=True))
    names = {"knowledge": "premise", "response": "hypothesis", "model_name": "system"}
    labels = rows["begin_label"].map(meanings).fillna("-")
    return rows.rename(columns=names)[[*names.values(), "message"]].assign(label=labels)


def _release_table(file: Path) -> pd.DataFrame:
    table = read_table(file, lambda names: "gold_label" in names)
    return pd.DataFrame({name: table.text(name) for name in table.names})


DOWNLOADED_SETS: dict[str, Callable[[Fetch], pd.DataFrame]] = {
    "mnli-validation-matched": lambda _: pd.read_parquet(data_file(*MNLI)),
    "hans-validation": lambda fetch: _release_table(_verified(fetch(HANS), HANS_SHA256)),
    "cad-snli-test": _contrast_set,
    "chaosnli-snli": _chaosnli,
    **{f"begin-wow-{part}": partial(_begin, part) for part in BEGIN_SHA256},
}
NAMES = (*HUB_SETS, *DOWNLOADED_SETS, *SAMPLE_PREMISES)
