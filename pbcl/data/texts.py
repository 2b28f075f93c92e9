"""The rows for a classifier of any kind: one text or two, and perhaps a label."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pbcl.classes import class_name, matching_columns, numbered
from pbcl.data.columns import (
    LABEL_COLUMNS,
    columns_form,
    declared_roles,
    label_cells,
    label_column,
    labels_form,
    read_weights,
    refusal,
    role_column,
)
from pbcl.data.numbering import order_of
from pbcl.data.pairs import COLUMNS, Source, check_texts, source_table
from pbcl.errors import errors_in, option
from pbcl.labels import match_labels

# The first name present is used.
FIRST_OF_TWO = ("text1", "question1", "query", *COLUMNS["premise"])
ROLES = {
    "text": ("text", "sentence", "review", *FIRST_OF_TWO),
    "text_pair": ("text_pair", "text2", "question2", "passage", *COLUMNS["hypothesis"]),
}
NLI_ROLES = {"premise": "text", "hypothesis": "text_pair"}


def load_texts(
    source: Source,
    classes: Sequence[str],
    columns: Mapping[str, str | None] | None,
    labels: Mapping[object, object] | None,
) -> dict[str, Any]:
    """The arguments of `Predictions` beside its logits. `classes` are in the model's order.

    Two more keys are as in `load_pairs`' attrs: `reading` and `assumed_numbers`.
    """
    declared = declared_roles(columns, [*ROLES, *NLI_ROLES, "label", "weight"])
    declared = {NLI_ROLES.get(role, role): names for role, names in declared.items()}
    table, name = source_table(source, {"text": ROLES["text"]} | declared)
    found: dict[str, Any] = {"labels": None, "source": name, "assumed_numbers": False}
    with errors_in(name, table.place):
        read = list(filter(None, (role_column(table, declared, *role) for role in ROLES.items())))
        if read[0] in FIRST_OF_TWO and len(read) == 1 and not declared.keys() & ROLES:
            forms = {"The second text": columns_form("text_pair")}
            forms["There is none"] = option("columns", {"text_pair": None})
            raise refusal(table, f"{read[0]} names the first of two texts.", forms)
        texts = {column: table.text(column) for column in read}
        check_texts(texts, is_needed=(is_kept := np.ones(len(table), dtype=bool)))
        keys = ["premises", "hypotheses"] if len(texts) == 2 else ["texts"]
        found |= zip(keys, texts.values(), strict=True)
        if label := label_column(table, declared, LABEL_COLUMNS):
            class_label = table.class_names(label)
            if numbered(classes) and len(class_label) == len(classes):
                classes = class_label
            names = list(map(class_name, classes))
            is_told = matching_columns(class_label, names) is not None
            order = order_of(names, list(map(class_name, class_label)) if is_told else names, False)
            cells = label_cells(table, label, labels)
            if not numbered(classes):  # `classes` cannot reorder a model's own names
                order = order._replace(form=labels_form())
            match = match_labels(cells, order)
            if (match.columns >= 0).any():
                is_kept = match.columns >= 0
                found["labels"] = np.array([*classes, None], dtype=object)[match.columns]
                found["assumed_numbers"] = not labels and (match.by_number or numbered(classes))
        weight, found["weights"] = read_weights(table, declared, is_kept)
        found["extra"] = table.other_columns([*read, label, weight], guarded=False)
    facts = [f"texts in {' and '.join(read)}", f"labels in {label}" if label else "no labels"]
    facts += [f"weights in {weight}"] if weight else []
    return found | {"classes": classes, "reading": f"Read {name}: {'; '.join(facts)}."}
