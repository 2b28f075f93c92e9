"""The data sets that have a name, and where each comes from."""

import os
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pbcl.hub import on_hub
from pbcl.labels import CLASSES
from pbcl.messages import InputError, Unreachable, first_line


class Home(NamedTuple):
    repository: str
    split: str
    credit: str


SNLI_CREDIT = "Bowman et al. 2015, CC BY-SA 4.0"
ANLI_CREDIT = "Nie et al. 2020, CC BY-NC 4.0: non-commercial use only"
SAMPLE_CREDIT = "the bundled sample: model-written and model-labelled"

HUB_SETS = {
    "snli-train": Home("stanfordnlp/snli", "train", SNLI_CREDIT),
    "snli-validation": Home("stanfordnlp/snli", "validation", SNLI_CREDIT),
    "snli-test": Home("stanfordnlp/snli", "test", SNLI_CREDIT),
    "anli-r1-test": Home("facebook/anli", "test_r1", ANLI_CREDIT),
    "anli-r2-test": Home("facebook/anli", "test_r2", ANLI_CREDIT),
    "anli-r3-test": Home("facebook/anli", "test_r3", ANLI_CREDIT),
}
SAMPLE_PREMISES = {
    "sample-train": slice(0, 140),
    "sample-validation": slice(140, 170),
    "sample-test": slice(170, 200),
}
NAMES = (*HUB_SETS, *SAMPLE_PREMISES)


def credit(name: str) -> str | None:
    if name in HUB_SETS:
        return HUB_SETS[name].credit
    return SAMPLE_CREDIT if name in SAMPLE_PREMISES else None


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
    was_offline = datasets.config.HF_HUB_OFFLINE
    # Offline, `datasets` goes straight to what it downloaded earlier.
    datasets.config.HF_HUB_OFFLINE = was_offline or not reachable
    try:
        rows = datasets.load_dataset(home.repository, split=home.split).to_pandas()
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
