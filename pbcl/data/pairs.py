"""Labelled premise-hypothesis pairs, as a DataFrame."""

import re
from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pbcl.bundling import bundle, checked_paired_share, count_pairs
from pbcl.classes import CLASSES, NON_ENTAILMENT, TWO_CLASSES, nli_class
from pbcl.data import named
from pbcl.data.columns import (
    LABEL_COLUMNS,
    Declared,
    columns_form,
    declared_roles,
    label_cells,
    label_column,
    labels_form,
    read_weights,
    refusal,
    relabelled,
    role_column,
)
from pbcl.data.reading import read_table, source_name
from pbcl.data.scores import score_columns
from pbcl.data.table import Table, unused_name
from pbcl.errors import InputError, RowError, errors_in
from pbcl.labels import MISSING, Order, check_order, match_labels
from pbcl.predictions import WEIGHTS, Predictions
from pbcl.support.atomic import user_path

Source: TypeAlias = str | Path | pd.DataFrame

# The first name present is used. The later ones are those of the well-known sets' releases.
COLUMNS: dict[str, tuple[str, ...]] = {
    "premise": ("premise", "sentence1", "context", "sentence_a"),
    "hypothesis": ("hypothesis", "sentence2", "sentence_b"),
    "label": ("gold_label", *LABEL_COLUMNS, "entailment_judgment", "entailment_label"),
}
# What some named sets say about a row beyond its label.
DETAILS = {
    "hans-validation": ["heuristic", "subcase"],
    "cad-snli-test": ["kind", "group"],
    "chaosnli-snli": ["label_counts"],
    **dict.fromkeys(["begin-wow-dev", "begin-wow-test"], ["system", "message"]),
}
FEVER = dict(zip(("supports", "not_enough_info", "refutes"), CLASSES, strict=True))
SURROGATE = re.compile("[\ud800-\udfff]")


def load_pairs(
    source: Source,
    *,
    columns: Mapping[str, str | None] | None = None,
    labelled: bool = True,
    labels: Mapping[Any, str | None] | None = None,
    extra: bool = False,
) -> pd.DataFrame:
    """Load a named set, a file, a DataFrame or a `Dataset` as `premise`, `hypothesis` and `label`.

    Labels are names. Rows without one are dropped; `attrs["dropped"]` counts them, and
    `attrs["source"]` names the data. A name such as `"snli-train"` comes from
    `$PBCL_DATA/<name>.jsonl.gz` if that exists, and otherwise from its public home.

    `columns` gives your names for those three, as in `{"premise": "question"}`, and `labels`
    what your labels mean, as in `{1: "entailment", 0: "not_entailment"}`. With `labelled=False`,
    labels may be missing: such rows are kept, with the label None. A column `sample_weight`, or
    the one that `columns` names as `weight`, is kept too. `extra` keeps all other columns as well.
    `attrs["reading"]` says in one line how the source was understood.
    """
    declared = declared_roles(columns, [*COLUMNS, "weight"])
    needed = COLUMNS if labelled else {role: COLUMNS[role] for role in ("premise", "hypothesis")}
    table, name = source_table(source, needed | declared)
    earlier = getattr(source, "attrs", {})
    is_known = "dropped" in earlier or name in named.NAMES  # what it means has been settled
    if is_known and WEIGHTS not in table.names:
        declared.setdefault("weight", ())
    found = {role: role_column(table, declared, role, COLUMNS[role]) for role in COLUMNS}
    # Only a predictions file may be one that we wrote, with its formulas defused.
    has_scores = len(score_columns(table.names)) > 1
    with errors_in(source if isinstance(source, str | PathLike) else name, table.place):
        if found["label"] != "gold_label":  # which wins, as in SNLI's release
            found["label"] = label_column(table, declared, COLUMNS["label"])
        classes: np.ndarray = np.full(len(table), None)
        numbers: dict[str, str] = {}
        if found["label"]:
            classes, numbers = _nli_labels(table, found["label"], labels, name, is_known)
        # A row that will be dropped for lack of a label may lack its text as well.
        is_kept = pd.notna(classes) | (not labelled and not any(classes))
        texts = {role: table.text(found[role], has_scores) for role in ("premise", "hypothesis")}
        check_texts(texts, is_kept)
        pairs = pd.DataFrame({role: cells.tolist() for role, cells in texts.items()})
        is_text = labelled or pd.notna(classes).all()
        pairs["label"] = pd.Series(classes.tolist(), dtype=None if is_text else object)
        weight, weights = read_weights(table, declared, is_kept)
        if weights is not None:
            pairs[WEIGHTS] = weights
        details = [key for key in DETAILS.get(name, ()) if key in table.names]
        pairs = pairs.assign(**{key: table[key].tolist() for key in details})
        if extra:
            others = table.other_columns([*found.values(), weight, *details], has_scores)
            others = others.rename(columns=lambda own: unused_name(own, pairs.columns))
            pairs = pd.concat([pairs, others], axis=1)
        kept = pairs[is_kept].reset_index(drop=True) if labelled else pairs
        if kept.empty:
            raise InputError(f"none of its {len(pairs):,} rows has a label.")
    facts = [
        f"{role} in {column}" for role, column in (found | {"weights": weight}).items() if column
    ]
    meanings = "".join(f", {number} being {meaning}" for number, meaning in numbers.items())
    kept.attrs = {"source": name, "dropped": earlier.get("dropped", 0) + len(pairs) - len(kept)}
    kept.attrs["reading"] = f"Read {name}: {'; '.join(facts)}{meanings}."
    is_assumed = bool(numbers) and name not in named.NAMES
    kept.attrs["assumed_numbers"] = is_assumed or (
        not labels and earlier.get("assumed_numbers", False)
    )
    return kept


def check_numbering(rows: Predictions) -> None:
    """For a model's scores on rows whose `assumed_numbers` were matched to its classes."""
    if rows.labelled:
        with errors_in(rows.source, str):
            check_order(rows.scores, rows.labels, labels_form(), rows.three_way is not None)


def describe_pairs(source: Source) -> dict[str, Any]:
    """Count the `rows`, `dropped` rows, `bundles` and contrastive `pairs` of a data set.

    Also gives `paired_rows` (the share of rows that are in a pair), the `labels`' counts, the
    `source` and its `credit`. Warns if fewer than a quarter of the rows are in a pair.
    """
    pairs = load_pairs(source)
    labels = pairs["label"].tolist()
    bundles = bundle(pairs["premise"].tolist())
    return {
        "source": pairs.attrs["source"],
        "credit": named.credit(pairs.attrs["source"]),
        "rows": len(pairs),
        "dropped": pairs.attrs["dropped"],
        "bundles": len(bundles),
        "pairs": sum(count_pairs(labels[row] for row in rows) for rows in bundles),
        "paired_rows": checked_paired_share(bundles, labels, pairs.attrs["source"]),
        "labels": dict(sorted(Counter(labels).items())),
    }


def source_table(source: Any, needed: Declared) -> tuple[Table, str]:
    """The cells of a name, a file, a DataFrame or a `Dataset`, and what to call them.

    Each role that is `needed` must have a column under one of its names.
    """
    needed = {role: spellings for role, spellings in needed.items() if spellings}

    def lacking(names: list[str]) -> list[str]:
        return [role for role, spellings in needed.items() if set(spellings).isdisjoint(names)]

    name = Path(source).name if isinstance(source, str | PathLike) else source_name(source)
    if isinstance(source, str) and source in named.NAMES:
        source = named.local_copy(name) or named.fetched(name)
    elif isinstance(source, str | PathLike) and not user_path(source).exists():
        raise InputError(f"{source}: no such file or set. Names: {', '.join(named.NAMES)}.")
    table = read_table(source, lambda names: not lacking(names))
    with errors_in(source_name(source), str):
        if roles := lacking(table.names):
            wanted = ", ".join(
                needed[role][0] if len(needed[role]) == 1 else role for role in roles
            )
            raise refusal(table, f"it lacks the columns {wanted}.", {"Yours": columns_form(*roles)})
        table.refuse_if_empty()
    return table, name


def check_texts(texts: Mapping[str, np.ndarray], is_needed: np.ndarray) -> None:
    for column, cells in texts.items():
        for row, text in enumerate(cells):
            if not text and is_needed[row]:
                raise RowError(row, f"the {column} is empty.")
            if not text.isascii() and SURROGATE.search(text):
                raise RowError(row, f"the {column} has half a character, as of a cut emoji.")


def _nli_labels(
    table: Table, column: str, own: Any, name: str, is_known: bool
) -> tuple[np.ndarray, dict[str, str]]:
    """Each label as an NLI class or None, and what any bare numbers were taken for."""
    class_label = dict(enumerate(table.class_names(column)))
    written = label_cells(table, column, own)
    cells = relabelled(relabelled(written, class_label), own) if class_label else written
    present = set(cells.categories) - MISSING
    is_hans = name == "hans-validation" or {*DETAILS["hans-validation"]} <= {*table.names}
    is_two_way = NON_ENTAILMENT in map(nli_class, present) or (is_hans and present <= {"0", "1"})
    classes = TWO_CLASSES if is_two_way else CLASSES
    numbers = {str(n): meaning for n, meaning in enumerate(classes) if str(n) in present}
    order = Order(classes, (), labels_form())
    columns = match_labels(relabelled(cells, numbers | FEVER), order).columns
    if not (is_known or own or class_label or is_two_way):
        # Two values may only say entailed or not. A few rows of three classes may lack one.
        is_telling = {"0", "1"} <= present or "entails" in present
        is_telling |= len(table) >= 30 and not score_columns(table.names)  # which name the classes
        is_signed = set(cells.categories) - {""} == {"-1", "1"}
        if is_signed or (is_telling and set(columns.tolist()) - {-1} == {0, 1}):
            raise InputError(
                "its labels have two values, which may be two of NLI's three classes, or may say "
                f"entailment and not_entailment. {labels_form()}"
            )
    return np.array([*classes, None], dtype=object)[columns], numbers
