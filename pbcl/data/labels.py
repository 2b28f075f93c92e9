"""Where a file's labels meet its classes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pbcl.arrays import nli_column
from pbcl.classes import (
    CLASSES,
    NON_ENTAILMENT,
    TWO_CLASSES,
    UNLABELLED,
    class_name,
    is_integer,
    matching_columns,
    nli_class,
    nli_order,
    spelt_label,
)
from pbcl.data.columns import NAMES, Declared, role_column
from pbcl.data.table import Table
from pbcl.errors import InputError, RowError, option, quoted
from pbcl.misreadings import as_declared, minus_one_in_doubt, signed_labels

TRUTHS = {"false": "0", "true": "1", "no": "0", "yes": "1"}
OPPOSITES = {"no": "yes", "false": "true", "0": "1", "yes": "no", "true": "false", "1": "0"}
# What R, pandas and spreadsheets write for a missing value. A class may still be called so.
MISSING = UNLABELLED | {"na", "n/a", "#n/a", "<na>", "nan", "null"}


class LabelCells(NamedTuple):
    """A column of labels in one spelling: row i has `texts[which[i]]`."""

    texts: list[str]
    which: np.ndarray

    def by_row(self) -> np.ndarray:
        return np.array(self.texts, dtype=object)[self.which]


class Numbering(NamedTuple):
    """Each column's class, and the column that each whole number means, if that is known."""

    classes: list[str]
    columns: dict[str, int]
    is_unnamed: bool = False  # the file only numbers its scores


def label_column(table: Table, declared: Declared, names: Collection[str] = NAMES["label"]) -> str:
    """Of two columns of labels that disagree, one may hold the model's answers."""
    if "label" in declared:
        return role_column(table, declared, "label")
    column, *rivals = [name for name in names if name in table.names] or [""]
    for rival in rivals:
        if table.first_nested(rival) is None and _disagree(table, column, rival):
            raise two_label_columns(f"the columns {column} and {rival} disagree", rival, column)
    return column


def two_label_columns(sign: str, one: str, other: str) -> InputError:
    return InputError(
        f"{sign}, and both look like labels. Declare the true one: "
        f"{option('columns', {'label': one})} or {option('columns', {'label': other})}."
    )


def _disagree(table: Table, column: str, rival: str) -> bool:
    both = zip(label_cells(table, column).by_row(), label_cells(table, rival).by_row(), strict=True)
    pairs = {pair for pair in set(both) if UNLABELLED.isdisjoint(pair)}
    ours, theirs = ({pair[side] for pair in pairs} for side in (0, 1))
    if ours & theirs:
        return any(one != other for one, other in pairs)
    # Names beside their numbers agree if they pair off. Many more values are no labels at all.
    return len(theirs) <= len(ours) + 1 and len(pairs) > max(len(ours), len(theirs))


def label_cells(table: Table, column: str, meanings: Mapping[Any, Any] | None = None) -> LabelCells:
    texts, which = table.distinct(column)
    return LabelCells(mapped_labels(texts, meanings), which)


def mapped_labels(texts: Sequence[str], meanings: Mapping[Any, Any] | None) -> list[str]:
    """`meanings` maps the user's own labels to others, whatever their letter case."""
    if not isinstance(meanings or {}, Mapping):
        raise InputError(
            f"{option('labels')} maps each of your labels to a class, as in 1 to entailment."
        )
    new = {spelt_label(theirs): ours for theirs, ours in (meanings or {}).items()}
    mapped = (new.get(label, label) for label in map(spelt_label, texts))
    return ["" if label is None else spelt_label(label) for label in mapped]


def both_classes(scored: str, given: list[str], labels: set[str]) -> list[str]:
    """One score a row is that of the second class. The user or the labels may name the first."""
    if not scored:
        return ["0", "1"]
    known = set(given) if scored in given else labels - MISSING
    others = {name for name in known - {scored} if is_integer(name) == is_integer(scored)}
    if scored in known and len(others) == 1:
        return [others.pop(), scored]
    return [OPPOSITES.get(scored, f"not_{scored}"), scored]


def numbering(names: list[str], given: list[str], is_ordered: bool = True) -> Numbering:
    """`names` are the classes as the scores have them, and `given` as the user declares them."""
    count = len(names)
    if given and not count == len(given) == len(set(given)):
        raise InputError(f"{option('classes')} must name each of its {count} classes once.")
    if _are_numbered(names):
        codes = as_declared(names)
        if given:
            names = [given[rank] for rank in np.argsort(np.argsort(codes))]
        meant = as_declared(names) if _are_numbered(names) else codes
        by_code = sorted(range(count), key=codes.__getitem__)
        return Numbering(names, {str(meant[column]): column for column in by_code}, True)
    if given and (order := matching_columns(given, names)) is not None:
        return Numbering(names, {str(number): column for number, column in enumerate(order)})
    if given and _are_numbered(given):
        return Numbering(names, {number: column for column, number in enumerate(given)})
    if given:
        raise InputError(f"{option('classes')} must list {quoted(', '.join(names))}.")
    if set(names) in ({"no", "yes"}, {"false", "true"}):
        return Numbering(names, {TRUTHS[name]: names.index(name) for name in sorted(names)})
    is_unusual = nli_order(names) not in (None, CLASSES) or any(map(is_integer, names))
    counted = {str(column): column for column in range(count)}
    return Numbering(names, counted if is_ordered and not is_unusual else {})


def _are_numbered(names: Sequence[str]) -> bool:
    return isinstance(as_declared(names)[0], int)


def named_labels(
    cells: LabelCells, order: Numbering, given: Sequence[str] = (), scores: np.ndarray | None = None
) -> np.ndarray:
    """Each row's label as the name of a class, or None.

    `given` are the declared classes. The `scores` only serve to fill in a refusal's cure.
    """
    labels, names = set(cells.texts) - MISSING - set(order.classes), order.classes
    column_of = _shifted(order, cells, given, scores)
    if len(names) == 2 and {"0", "1"} <= column_of.keys():
        column_of |= {word: column_of[digit] for word, digit in TRUTHS.items()}
    meanings: dict[str, Any] = dict.fromkeys(MISSING)
    if not order.is_unnamed and set(cells.texts) & set(names):
        column_of = {}  # a number among names is a slip
    meanings |= {label: names[column] for label, column in column_of.items()}
    if nli := nli_order(names) or nli_order(names, TWO_CLASSES):
        for label in filter(nli_class, labels):
            is_two_way = len(names) == 3 and nli_class(label) == NON_ENTAILMENT
            meanings[label] = NON_ENTAILMENT if is_two_way else names[nli_column(label, nli) or 0]
    meanings |= {spelt_label(name): name for name in names}
    if unknown := labels - meanings.keys():
        raise _unknown_label(cells, unknown, order, scores)
    return np.array([meanings[text] for text in cells.texts], dtype=object)[cells.which]


def _shifted(
    order: Numbering, cells: LabelCells, given: Sequence[str], scores: np.ndarray | None
) -> dict[str, int]:
    """The column of each number, where labels count from 1, as R's factors do, or from -1."""
    count, columns, texts = len(order.classes), order.columns, set(cells.texts)
    if set(columns) != set(map(str, range(count))):
        return dict(columns)
    from_zero = [columns[str(number)] for number in range(count)]
    from_one, labels = [str(number + 1) for number in range(count)], texts - MISSING
    # With two classes, a wrong guess would be too easy.
    is_from_one = labels <= set(from_one) if given else count > 2 and labels == set(from_one)
    if is_from_one and str(count) in labels:
        return dict(zip(from_one, from_zero, strict=True))
    signed = signed_labels(count)
    if labels | texts & {"-1"} != set(map(str, signed)) or nli_order(order.classes):
        return dict(columns)
    if not given:
        likeliest = _likeliest_columns(cells, list(map(str, signed)), scores)
        meant = {label: order.classes[n] for label, n in zip(signed, likeliest, strict=True)}
        raise minus_one_in_doubt(count, option("labels", meant), option("labels", {-1: None}))
    if _are_numbered(given):  # declared as 0, 1, ..., so -1 is none of them
        return dict(columns)
    return dict(zip(map(str, signed), from_zero, strict=True))


def _unknown_label(
    cells: LabelCells, unknown: set[str], order: Numbering, scores: np.ndarray | None
) -> RowError:
    """It blames the rarest, which is the likeliest slip."""
    counts = np.bincount(cells.which)
    rarest = min((n for n, text in enumerate(cells.texts) if text in unknown), key=counts.item)
    label, row = cells.texts[rarest], int((cells.which == rarest).argmax())
    labels = sorted(set(cells.texts) - MISSING)
    if are_numbers := all(map(is_integer, labels)):
        labels.sort(key=int)
    listed = quoted(", ".join(order.classes))
    cause = f"the label {quoted(label)} is not one of the classes {listed}."
    if are_numbers and not order.columns:
        cause = f"the label {label} is ambiguous with scores in the order {listed}."
    none_fits = unknown == set(labels)
    if len(labels) == len(order.classes) and (are_numbers or none_fits):
        columns = _likeliest_columns(cells, labels, scores)
        meant = [order.classes[column] for column in columns]
        cure = option("labels", dict(zip(labels, meant, strict=True)))
        if are_numbers and not order.columns and labels[0] in ("0", "1"):
            cure = option("classes", meant)
        elif order.is_unnamed and _are_numbered(order.classes):
            cure = option("classes", as_declared([labels[n] for n in np.argsort(columns)]))
        return RowError(row, f"{cause} Declare which class each label is, as in {cure}.")
    if none_fits and len(labels) < len(order.classes):
        cure = (
            f"List all the classes, in the order that the numbers mean, with {option('classes')}."
        )
    elif len(unknown) <= 10 and not none_fits:
        left_out = option("labels", dict.fromkeys(sorted(unknown)))
        cure = f"Say which class it means with {option('labels')}, or leave such rows out "
        f"with {left_out}."
    else:
        cure = "Soft labels are not read: give each row one class, or leave its label empty."
    return RowError(row, f"{cause} {cure}")


def _likeliest_columns(cells: LabelCells, labels: list[str], scores: np.ndarray | None) -> Any:
    """The column that goes best with each label, so that a cure which is pasted is not swapped."""
    if scores is None or len(scores) != len(cells.which):
        return range(len(labels))
    from scipy.optimize import linear_sum_assignment  # slow to load

    answers = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > scores.mean()
    of_rows = cells.by_row()
    hits = [np.bincount(answers[of_rows == label], minlength=len(labels)) for label in labels]
    return linear_sum_assignment(hits, maximize=True)[1]


def implied_classes(names: list[str], class_label: list[str], is_nli: bool) -> list[str]:
    """The order of a file's classes, if its `ClassLabel` or its being NLI gives that."""
    class_label = list(map(class_name, class_label))
    if class_label and matching_columns(class_label, names) is not None:
        return class_label
    if _are_numbered(names) and len(class_label) == len(names):
        return class_label
    if names == ["0", "1", "2"] and is_nli:
        return list(CLASSES)  # as courses' starter code saves NLI
    return []
