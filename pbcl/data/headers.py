"""Which columns a predictions file needs, and what to declare if it seems to lack them."""

from typing import Any

import numpy as np

from pbcl.data.columns import NAMES, Declared, role_column
from pbcl.data.layouts import layout_of
from pbcl.data.numbers import number, unpacked
from pbcl.data.scores import score_columns
from pbcl.data.table import Table
from pbcl.errors import option, quoted

SCORES = "logit_<class> or prob_<class> for each class (or a list in logits or probs)"
RECIPES = "For a chat API's log-probabilities, see Other layouts in the manual's Data and files."


class WantedHeader:
    def __init__(self, declared: Declared, labelled: bool) -> None:
        self.declared, self.labelled = declared, labelled
        roles = [role for role in declared if labelled or role in ("scores", "confidence")]
        self.needed = [name for role in roles for name in declared[role]]
        parts = [", ".join(self.needed) or "label" * labelled, "" if "scores" in roles else SCORES]
        self.in_words = " and ".join(filter(None, parts))

    def score_columns(self, names: list[str]) -> list[str]:
        if "scores" in self.declared:
            return list(self.declared["scores"])
        taken = {name for columns in self.declared.values() for name in columns}
        return score_columns([name for name in names if name not in taken])

    def fits(self, names: list[str]) -> bool:
        def has(role: str) -> bool:
            return not set(names).isdisjoint(self.declared.get(role, NAMES[role]))

        if not set(self.needed) <= set(names):
            return False
        if self.score_columns(names) or layout_of(names):
            return has("label") or not self.labelled
        has_outcomes = has("correct") or (has("label") and has("prediction"))
        return has("confidence") and (has_outcomes or not self.labelled)

    def advice(self, table: Table) -> str:
        """The declaration that a table's first rows suggest."""
        if absent := [name for name in self.needed if name not in table.names]:
            return f"No column is named {quoted(absent[0])}."
        top = dict(zip(table.names, table.cells.head(200).T.to_numpy().tolist(), strict=True))
        known = self.score_columns(table.names)
        scores = known or [name for name, cells in top.items() if _are_scores(name, cells)]
        roles = ("label", "correct", "prediction")
        label, correct, prediction = (role_column(table, self.declared, role) for role in roles)
        rivals = [name for name in NAMES["label"] if name in top]
        guess = {} if known else {"scores": ",".join(scores)}
        if len(scores) == 1 and len(rivals) == 2 and "label" in rivals:  # as a pipeline gives
            guess = {"confidence": scores[0], "prediction": "label", "label": rivals[1]}
        elif len(scores) == 1 and (correct or (label and prediction)):
            guess = {"confidence": scores[0]}
        elif self.labelled and not label:  # labels have few values, but more than one
            others = [name for name in top if name not in (*scores, prediction)]
            values = {name: len(set(map(str, top[name]))) for name in others}
            guess["label"] = min(values, key=lambda n: (values[n] < 2, values[n]), default="")
        if not guess or not all(guess.values()):
            return "" if known else RECIPES
        advice = f"Declare what its columns are, as in {option('columns', guess)}."
        if scores == ["confidence"] and label:
            own = option("columns", {"correct": label})
            advice += f" If {label} says whether the answer was correct, declare {own} instead."
        return advice


def _are_scores(name: str, cells: list[Any]) -> bool:
    if name in NAMES["weight"] or not cells:
        return False
    if isinstance(first := unpacked(cells[0]), list):
        return bool(first) and all(np.isfinite(number(entry)) for entry in first)
    values = np.array([number(cell) for cell in cells])
    return bool(np.isfinite(values).all() and (values % 1).any())
