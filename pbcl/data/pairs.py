"""Labelled premise-hypothesis pairs, as a DataFrame."""

import hashlib
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pbcl.bundling import bundle
from pbcl.data import named
from pbcl.data.downloads import DOWNLOADED_SETS, download_set
from pbcl.data.reading import Table, read_table
from pbcl.labels import CLASSES, NON_ENTAILMENT, UNLABELLED, nli_class
from pbcl.messages import InputError, notice, quoted

Source: TypeAlias = str | Path | pd.DataFrame

# The first name present is used. The later ones are those of SNLI's, MNLI's and ANLI's releases.
COLUMNS = {
    "premise": ("premise", "sentence1", "context"),
    "hypothesis": ("hypothesis", "sentence2"),
    "label": ("gold_label", "label"),
}
# What some named sets say about a row beyond its label.
DETAILS = {
    "hans-validation": ["heuristic", "subcase"],
    "cad-snli-test": ["kind", "group"],
    "chaosnli-snli": ["label_counts"],
}
FEW_PAIRED_ROWS = 0.25


def load_pairs(source: Source) -> pd.DataFrame:
    """Load a named data set, a file or a DataFrame as `premise`, `hypothesis` and `label`.

    Labels are names. Rows without one are dropped; `attrs["dropped"]` counts them, and
    `attrs["source"]` names the data. A name such as `"snli-train"` comes from
    `$PBCL_DATA/<name>.jsonl.gz` if that exists, and otherwise from its public home.
    """
    dropped = 0
    if isinstance(source, pd.DataFrame):
        name, dropped = source.attrs.get("source", "a DataFrame"), source.attrs.get("dropped", 0)
        if not _is_header(list(source.columns)):
            raise InputError("A DataFrame of pairs needs the columns premise, hypothesis, label.")
        pairs = _pairs_in(Table(Path(name), source, "row"), name)
    else:
        name, pairs = Path(source).name, _load(source)
    labelled = pairs[pairs["label"].notna()].reset_index(drop=True)
    if labelled.empty:
        raise InputError(f"{name}: none of its {len(pairs):,} rows has a label.")
    labelled.attrs = {"source": name, "dropped": dropped + len(pairs) - len(labelled)}
    return labelled


def describe_pairs(source: Source) -> dict[str, Any]:
    """Count the `rows`, `dropped` rows, `bundles` and contrastive `pairs` of a data set.

    Also gives `paired_rows` (the share of rows that are in a pair), the `labels`' counts, the
    `source` and its `credit`. Warns if fewer than a quarter of the rows are in a pair.
    """
    pairs = load_pairs(source)
    labels = pairs["label"].tolist()
    bundles = bundle(pairs["premise"].tolist())
    pair_count = 0
    for rows in bundles:
        counts = Counter(labels[row] for row in rows).values()
        pair_count += (len(rows) ** 2 - sum(count**2 for count in counts)) // 2
    return {
        "source": pairs.attrs["source"],
        "credit": named.credit(pairs.attrs["source"]),
        "rows": len(pairs),
        "dropped": pairs.attrs["dropped"],
        "bundles": len(bundles),
        "pairs": pair_count,
        "paired_rows": checked_paired_share(bundles, labels, pairs.attrs["source"]),
        "labels": dict(sorted(Counter(labels).items())),
    }


def checked_paired_share(bundles: list[list[int]], labels: list[Any], source: str) -> float:
    """The share of rows that are in a pair. Warns if it is small."""
    paired = sum(len(rows) for rows in bundles if len({labels[row] for row in rows}) > 1)
    share = paired / len(labels)
    if share < FEW_PAIRED_ROWS:
        warnings.warn(
            f"Only {share:.0%} of the rows of {source} share a premise with a row "
            "of another label, so the margin loss has little to work on.",
            stacklevel=3,
        )
    return share


def sample_bundles(pairs: pd.DataFrame, rows: int | None) -> pd.DataFrame:
    """At most `rows` rows in whole bundles: always the same ones, in their original order."""
    if rows is None or rows >= len(pairs):
        return pairs
    bundles = bundle(pairs["premise"].tolist())
    chosen: list[int] = []
    for index in np.random.RandomState(0).permutation(len(bundles)):
        if len(chosen) + len(bundles[index]) <= rows:
            chosen += bundles[index]
    if not chosen:
        raise InputError(f"No bundle of {pairs.attrs['source']} fits in {rows} rows. Raise --rows.")
    return pairs.iloc[sorted(chosen)].reset_index(drop=True)


def fingerprint(pairs: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for column in COLUMNS:
        digest.update("\0".join([*pairs[column].tolist(), ""]).encode())
    return digest.hexdigest()[:16]


def _load(source: str | Path) -> pd.DataFrame:
    name = str(source) if source in named.NAMES else ""
    if name in named.SAMPLE_PREMISES:
        return named.from_sample(name)
    file = named.local_copy(name) if name else Path(source).expanduser()
    if file is None and name in DOWNLOADED_SETS:
        return _pairs_in(Table(Path(name), download_set(name), "row"), name)
    if file is None:
        return named.from_hub(name)
    if not file.exists():
        raise InputError(f"{source}: no such file or data set. Names: {', '.join(named.NAMES)}.")
    return _pairs_in(read_table(file, _is_header, "premise, hypothesis and label"), name)


def _is_header(names: list[str]) -> bool:
    return all(set(spellings) & set(names) for spellings in COLUMNS.values())


def _pairs_in(table: Table, set_name: str) -> pd.DataFrame:
    premises, hypotheses, written = (
        table.text(next(name for name in spellings if name in table.cells))
        for spellings in COLUMNS.values()
    )
    meanings = _label_meanings(table, written, two_way=set_name == "hans-validation")
    labels = [meanings[label] for label in written]
    for column, texts in (("premise", premises), ("hypothesis", hypotheses)):
        for position, text in enumerate(texts):
            if not text and labels[position]:
                raise table.error(position, f"the {column} is empty.")
    columns = {"premise": premises, "hypothesis": hypotheses, "label": labels}
    details = [name for name in DETAILS.get(set_name, ()) if name in table.cells]
    return pd.DataFrame(columns | {name: table.cells[name].tolist() for name in details})


def _label_meanings(table: Table, written: list[str], two_way: bool) -> dict[str, str | None]:
    meanings: dict[str, str | None] = {}
    numbered = False
    for label in dict.fromkeys(written):
        name = whole_number(label)
        if name in ("0", "1", "2"):
            meanings[label], numbered = CLASSES[int(name)], True
        elif two_way and name == NON_ENTAILMENT:
            meanings[label] = name
        elif name in UNLABELLED or nli_class(name):
            meanings[label] = nli_class(name)
        else:
            raise table.error(
                written.index(label),
                f"the label {quoted(label)} is not entailment, neutral or contradiction "
                "(or 0, 1, 2; or -, -1 or nothing for no label).",
            )
    if numbered:
        notice(f"{table.path}: labels are read as 0 entailment, 1 neutral, 2 contradiction.")
    return meanings


def whole_number(label: str) -> str:
    """Undo a spreadsheet's "2.0" for the label 2. Any other label stays as it is."""
    number, _, decimals = label.replace(",", ".").replace("\u2212", "-").partition(".")
    is_whole = number.removeprefix("-").isdecimal() and not decimals.strip("0")
    return number if is_whole else label
