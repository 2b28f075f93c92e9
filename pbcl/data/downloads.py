"""The named sets that are not on the hub, from their authors' own files."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import pandas as pd

from pbcl.atomic import atomically
from pbcl.data.reading import read_table
from pbcl.hub import offline
from pbcl.labels import CLASSES
from pbcl.messages import Unreachable, first_line

TIMEOUT_SECONDS = 10
HANS = "https://raw.githubusercontent.com/tommccoy1/hans/master/heuristics_evaluation_set.txt"
HANS_SHA256 = "c55b62feef9913070e88f38938dc2492018c945ac81f70139346472494124e79"
CONTRAST_SET = (
    "https://raw.githubusercontent.com/acmi-lab/counterfactually-augmented-data/"
    "6f232a1d2a11462a30ce08fb4825b734ab30828e/NLI/{kind}/test.tsv"
)
CHAOSNLI = "https://www.dropbox.com/s/h4j7dqszmpt2679/chaosNLI_v1.0.zip?dl=1"

Fetch = Callable[[str], Path]


def _hans(fetch: Fetch) -> pd.DataFrame:
    file = fetch(HANS)
    if hashlib.sha256(file.read_bytes()).hexdigest() != HANS_SHA256:
        raise ValueError("the file's checksum is not the known one")
    return _release_table(file)


def _contrast_set(fetch: Fetch) -> pd.DataFrame:
    """Row i of the originals has its edits in rows 2i and 2i + 1 of each revised file."""
    parts: list[pd.DataFrame] = []
    for kind, edits in (("original", 1), ("revised_premise", 2), ("revised_hypothesis", 2)):
        rows = _release_table(fetch(CONTRAST_SET.format(kind=kind)))
        if parts and len(rows) != edits * len(parts[0]):
            raise ValueError(f"{kind} does not have two edits of each original")
        parts.append(rows.assign(kind=kind, group=[row // edits for row in range(len(rows))]))
    return pd.concat(parts, ignore_index=True)


def _chaosnli(fetch: Fetch) -> pd.DataFrame:
    with zipfile.ZipFile(fetch(CHAOSNLI)) as archive:
        (member,) = [n for n in archive.namelist() if Path(n).name == "chaosNLI_snli.jsonl"]
        records = [json.loads(line) for line in io.BytesIO(archive.read(member)) if line.strip()]
    return pd.DataFrame(
        {
            "premise": record["example"]["premise"],
            "hypothesis": record["example"]["hypothesis"],
            "label": record["majority_label"],
            "label_counts": dict(zip(CLASSES, record["label_count"], strict=True)),
        }
        for record in records
    )


DOWNLOADED_SETS = {
    "hans-validation": _hans,
    "cad-snli-test": _contrast_set,
    "chaosnli-snli": _chaosnli,
}


def download_set(name: str) -> pd.DataFrame:
    from huggingface_hub import cached_assets_path

    files = []

    def fetch(url: str) -> Path:
        file = cached_assets_path("pbcl", name) / hashlib.sha256(url.encode()).hexdigest()[:16]
        files.append(file)
        if not file.exists():
            if offline():
                raise OSError("HF_HUB_OFFLINE is set")
            with urlopen(url, timeout=TIMEOUT_SECONDS) as response, atomically(file) as draft:
                draft.write_bytes(response.read())
        return file

    try:
        return DOWNLOADED_SETS[name](fetch)
    except (OSError, HTTPException, ValueError, KeyError, zipfile.BadZipFile) as error:
        for file in files:  # an error page must not stay in the cache
            file.unlink(missing_ok=True)
        raise Unreachable(
            f"Cannot download {name} ({first_line(error)}). "
            f"Set PBCL_DATA to a folder that holds {name}.jsonl.gz."
        ) from None


def _release_table(file: Path) -> pd.DataFrame:
    return read_table(file, lambda names: "gold_label" in names, "of SNLI's release").cells
