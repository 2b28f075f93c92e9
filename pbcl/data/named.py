"""The data sets that have a name, and where each comes from."""

import os
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pbcl.data.downloads import DOWNLOADED_SETS
from pbcl.hub import on_hub
from pbcl.labels import CLASSES
from pbcl.messages import InputError, Unreachable, first_line


class Home(NamedTuple):
    repository: str
    split: str
    file: str | None = None  # given where the other splits are too large to download in passing


HUB_SETS = {
    "snli-train": Home("stanfordnlp/snli", "train"),
    "snli-validation": Home("stanfordnlp/snli", "validation"),
    "snli-test": Home("stanfordnlp/snli", "test"),
    "anli-r1-test": Home("facebook/anli", "test_r1"),
    "anli-r2-test": Home("facebook/anli", "test_r2"),
    "anli-r3-test": Home("facebook/anli", "test_r3"),
    "mnli-validation-matched": Home(
        "nyu-mll/multi_nli", "validation_matched", "data/validation_matched-00000-of-00001.parquet"
    ),
}
SAMPLE_PREMISES = {
    "sample-train": slice(0, 140),
    "sample-validation": slice(140, 170),
    "sample-test": slice(170, 200),
}
NAMES = (*HUB_SETS, *DOWNLOADED_SETS, *SAMPLE_PREMISES)

CREDITS = {
    "snli": "Bowman et al. 2015, CC BY-SA 4.0",
    "anli": "Nie et al. 2020, CC BY-NC 4.0, non-commercial use only",
    "mnli": "Williams et al. 2018, mixed terms",
    "hans": "McCoy et al. 2019, MIT",
    "cad": "Kaushik et al. 2020, Apache-2.0 and CC BY-SA 4.0",
    "chaosnli": "Nie et al. 2020, CC BY-NC 4.0, non-commercial use only",
    "sample": "model-written and model-labelled for this project",
}


def credit(name: str) -> str | None:
    return CREDITS[name.split("-")[0]] if name in NAMES else None


def local_copy(name: str) -> Path | None:
    folder = os.environ.get("PBCL_DATA")
    if not folder:
        return None
    if not Path(folder).expanduser().is_dir():
        raise InputError(
            f"PBCL_DATA is {folder}, which is not a folder. Give an absolute path: "
            "notebooks run in a folder of their own."
        )
    path = Path(folder).expanduser() / f"{name}.jsonl.gz"
    return path if path.is_file() else None


def from_sample(name: str) -> pd.DataFrame:
    lines = files("pbcl.data").joinpath("sample.tsv").read_text("utf-8").splitlines()[1:]
    rows = [
        (premise, hypothesis, label)
        for premise, *hypotheses in (line.split("\t") for line in lines[SAMPLE_PREMISES[name]])
        for hypothesis, label in zip(hypotheses, CLASSES, strict=True)
    ]
    return pd.DataFrame(rows, columns=["premise", "hypothesis", "label"])


def from_hub(name: str) -> pd.DataFrame:
    """All rows of a set; those without a gold label have the label None."""
    import datasets

    home = HUB_SETS[name]
    reachable = Path(home.repository).is_dir() or on_hub(home.repository, "dataset")
    one_file = {"data_files": {home.split: home.file}, "verification_mode": "no_checks"}
    one_file = one_file if home.file else {}
    was_offline = datasets.config.HF_HUB_OFFLINE
    # Offline, `datasets` goes straight to what it downloaded earlier.
    datasets.config.HF_HUB_OFFLINE = was_offline or not reachable
    try:
        rows = datasets.load_dataset(home.repository, split=home.split, **one_file).to_pandas()
    except Exception as error:  # a failed download surfaces as many types
        cause = first_line(error) if reachable else "the hub does not answer or does not serve it"
        raise Unreachable(
            f"Cannot load {name} from {home.repository} ({cause}). "
            f"Set PBCL_DATA to a folder that holds {name}.jsonl.gz."
        ) from None
    finally:
        datasets.config.HF_HUB_OFFLINE = was_offline
    return pd.DataFrame(
        {
            "premise": rows["premise"].str.strip(),
            "hypothesis": rows["hypothesis"].str.strip(),
            "label": rows["label"].map(dict(enumerate(CLASSES))),
        }
    )
