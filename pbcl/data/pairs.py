"""Labelled premise-hypothesis pairs, as a DataFrame."""

import re
from collections import Counter
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from pbcl.bundling import bundle, checked_paired_share, count_pairs
from pbcl.classes import (
    CLASSES,
    LABEL_COLUMNS,
    NON_ENTAILMENT,
    TWO_CLASSES,
    UNLABELLED,
    is_integer,
    nli_class,
    plain,
)
from pbcl.data import named
from pbcl.data.columns import Declared, declared_roles, read_weights
from pbcl.data.labels import label_column, mapped_labels
from pbcl.data.reading import read_table, source_name
from pbcl.data.table import Table
from pbcl.errors import InputError, RowError, errors_in, option, quoted
from pbcl.misreadings import SURELY_ALL_CLASSES, minus_one_in_doubt
from pbcl.predictions import WEIGHTS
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
    spellings = COLUMNS | declared
    roles = [*COLUMNS, *declared] if labelled else ["premise", "hypothesis", *declared]
    table, name = source_table(source, {role: spellings[role] for role in roles})
    # What we have read before, or know, was settled then.
    earlier = getattr(source, "attrs", {})
    is_settled = "dropped" in earlier or name in named.NAMES
    if is_settled and WEIGHTS not in table.names:
        declared.setdefault("weight", ())
    found = {role: table.first(spellings[role]) for role in COLUMNS}
    # Only a predictions file may be one that we wrote, with its formulas defused.
    guarded = any(column.startswith("logit_") for column in table.names)
    with errors_in(source if isinstance(source, str | PathLike) else name, table.place):
        if found["label"] != "gold_label":  # which wins, as in SNLI's release
            found["label"] = label_column(table, declared, COLUMNS["label"])
        blank = [""] * len(table)
        texts = {role: table.text(c, guarded) if c else blank for role, c in found.items()}
        is_hans = name == "hans-validation" or {*DETAILS["hans-validation"]} <= {*table.names}
        written, class_label = texts.pop("label"), table.class_names(found["label"])
        classes, numbering = _nli_labels(written, class_label, labels, is_hans, is_settled)
        # A row that will be dropped for lack of a label may lack its text as well.
        is_kept = pd.notna(classes) | (not labelled and not any(classes))
        check_texts(texts, is_kept.tolist())
        label = pd.Series(classes, dtype=None if labelled or None not in classes else object)
        pairs = pd.DataFrame(texts | {"label": label})
        weight, weights = read_weights(table, declared, is_kept)
        if weights is not None:
            pairs[WEIGHTS] = weights
        details = [key for key in DETAILS.get(name, ()) if key in table.names]
        pairs = pairs.assign(**{key: table[key].tolist() for key in details})
        if extra:
            others = table.other_columns([*found.values(), weight, *details], guarded)
            clashes = {own: f"original_{own}" for own in others if plain(own) in pairs}
            pairs = pd.concat([pairs, others.rename(columns=clashes)], axis=1)
        kept = pairs[is_kept].reset_index(drop=True) if labelled else pairs
        if kept.empty:
            raise InputError(f"none of its {len(pairs):,} rows has a label.")
    found["weights"] = weight
    facts = [f"{role} in {column}" for role, column in found.items() if column]
    kept.attrs = {"source": name, "dropped": earlier.get("dropped", 0) + len(pairs) - len(kept)}
    kept.attrs["reading"] = f"Read {name}: {'; '.join(facts)}{numbering}."
    return kept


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

    def is_header(names: list[str]) -> bool:
        return all(set(spellings) & set(names) for spellings in needed.values())

    def advice(table: Table) -> str:
        lacking = {
            role: "COLUMN" for role, spellings in needed.items() if not table.first(spellings)
        }
        return f"Say which they are with {option('columns', lacking)}."

    name = Path(source).name if isinstance(source, str | PathLike) else source_name(source)
    if isinstance(source, str) and source in named.NAMES:
        source = named.local_copy(name) or named.fetched(name)
    elif isinstance(source, str | PathLike) and not user_path(source).exists():
        raise InputError(f"{source}: no such file or set. Names: {', '.join(named.NAMES)}.")
    wanted = ", ".join(role if role in names else names[0] for role, names in needed.items())
    return read_table(source, is_header, wanted, advice), name


def check_texts(texts: Mapping[str, list[str]], is_needed: list[bool]) -> None:
    for column, cells in texts.items():
        for row, text in enumerate(cells):
            if not text and is_needed[row]:
                raise RowError(row, f"the {column} is empty.")
            if not text.isascii() and SURROGATE.search(text):
                raise RowError(row, f"the {column} has half a character, as of a cut emoji.")


def _nli_labels(
    written: list[str],
    class_label: list[str],
    own: Mapping[Any, Any] | None,
    is_hans: bool,
    is_settled: bool,
) -> tuple[list[str | None], str]:
    """Each label as an NLI class or None, and in words what any bare numbers were taken for.

    `class_label` is what the data says that its numbers mean, and `own` what the user says.
    """
    distinct = list(dict.fromkeys(written))
    names = {str(number): name for number, name in enumerate(mapped_labels(class_label, own))}
    mapped = (names.get(label, label) for label in mapped_labels(distinct, own))
    spelt = dict(zip(distinct, mapped, strict=True))
    present = set(spelt.values()) - UNLABELLED
    is_two_way = NON_ENTAILMENT in map(nli_class, present) or (is_hans and present <= {"0", "1"})
    order = TWO_CLASSES if is_two_way else CLASSES
    counted = {str(number): name for number, name in enumerate(order)}
    meanings = {label: nli_class(label) or (counted | FEVER).get(label) for label in present}
    for label, name in spelt.items():
        if name in present and meanings[name] not in order:
            mixed = " Other rows have a label of two-class NLI." * is_two_way
            raise RowError(
                written.index(label),
                f"the label {quoted(name if label in names else label)} is not one of "
                f"{', '.join(order)} (or {', '.join(counted)}; or -, -1 or nothing for no label)."
                f"{mixed} Say what it means, as in {option('labels', {name: 'CLASS'})}, or "
                f"leave such rows out with {option('labels', {name: None})}.",
            )
    if not (is_settled or own or names):
        _refuse_two_values(set(spelt.values()), set(meanings.values()), len(written))
    numbers = sorted(filter(is_integer, present))
    in_words = "".join(f", {number} being {counted[number]}" for number in numbers)
    return [meanings.get(spelt[label]) for label in written], in_words


def _refuse_two_values(labels: set[str], classes: set[str | None], rows: int) -> None:
    """Labels that may only say entailed or not, though they were read as some of three classes."""
    if labels - {""} == {"-1", "1"}:
        as_class = option("labels", {1: CLASSES[0], -1: NON_ENTAILMENT})
        raise minus_one_in_doubt(2, as_class, option("labels", {-1: None}))
    are_numbers = {"0", "1"} <= labels
    is_telling = are_numbers or "entails" in labels or rows >= SURELY_ALL_CLASSES
    if classes == set(CLASSES[:2]) and is_telling:
        two: dict[Any, str] = {CLASSES[1]: NON_ENTAILMENT}
        three: dict[Any, str] = {CLASSES[1]: CLASSES[1]}
        if are_numbers:
            two, three = dict(enumerate(TWO_CLASSES)), dict(enumerate(CLASSES[:2]))
        raise InputError(
            "its labels have two values, and none is contradiction. If they only say entailed "
            f"or not, declare what they mean, as in {option('labels', two)}; if there are "
            f"three classes, {option('labels', three)}."
        )
