"""The rows for a classifier of any kind: one text or two, and perhaps a label."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pbcl.classes import LABEL_COLUMNS, class_name, matching_columns, numbered
from pbcl.data.columns import declared_roles, read_weights
from pbcl.data.labels import label_cells, label_column, named_labels, numbering
from pbcl.data.pairs import COLUMNS, Source, check_texts, source_table
from pbcl.errors import errors_in, notice

# The first name present is used.
ROLES = {
    "text": ("text", "sentence", "review", "text1", "question1", "query", *COLUMNS["premise"]),
    "text_pair": ("text_pair", "text2", "question2", "passage", *COLUMNS["hypothesis"]),
}
NLI_ROLES = {"premise": "text", "hypothesis": "text_pair"}


def load_texts(
    source: Source,
    classes: Sequence[str],
    columns: Mapping[str, str | None] | None,
    labels: Mapping[object, object] | None,
) -> dict[str, Any]:
    """The arguments of `Predictions` beside its logits. `classes` are in the model's order."""
    declared = declared_roles(columns, [*ROLES, *NLI_ROLES, "label", "weight"])
    declared = {NLI_ROLES.get(role, role): names for role, names in declared.items()}
    spellings = ROLES | declared
    needed = {role: spellings[role] for role in ("text", *declared)}
    table, name = source_table(source, needed)
    with errors_in(name, table.place):
        read = [column for role in ROLES if (column := table.first(spellings[role]))]
        texts = {column: table.text(column) for column in read}
        check_texts(texts, is_needed=[True] * len(table))
        keys = ["premises", "hypotheses"] if len(texts) == 2 else ["texts"]
        found: dict[str, Any] = dict(zip(keys, texts.values(), strict=True))
        found |= {"labels": None, "classes": classes, "source": name}
        is_kept = np.ones(len(table), dtype=bool)
        if label := label_column(table, declared, LABEL_COLUMNS):
            class_label = table.class_names(label)
            if numbered(classes) and len(class_label) == len(classes):
                found["classes"] = classes = class_label
            names = [class_name(one) for one in classes]
            meant = class_label if matching_columns(class_label, names) else names
            order = numbering(names, list(map(class_name, meant)))
            counted = list(order.columns) if class_label else []  # a `ClassLabel` counts from 0
            written = named_labels(label_cells(table, label, labels), order, counted)
            if (has_label := pd.notna(written)).any():
                columns_of = pd.Index(order.classes).get_indexer(written)
                is_kept = has_label
                found["labels"] = np.where(has_label, np.array(classes, object)[columns_of], None)
        weight, found["weights"] = read_weights(table, declared, is_kept)
        found["extra"] = table.other_columns([*read, label, weight], guarded=False)
    facts = [f"texts in {' and '.join(read)}", f"labels in {label}" if label else "no labels"]
    notice(f"Read {name}: {'; '.join(facts + [f'weights in {weight}'] * bool(weight))}.")
    return found
