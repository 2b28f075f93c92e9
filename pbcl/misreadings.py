"""On its way out."""

from typing import Any

from pbcl.arrays import could_be_probabilities, undeclared_kind
from pbcl.labels import check_order

TOO_MANY_FOR_CHANCE = 20


def refuse_probabilities_as_logits(scores: Any) -> None:
    if could_be_probabilities(scores):
        raise undeclared_kind()


def refuse_other_order(rows: Any) -> None:
    check_order(rows.logits, rows.labels, "", False)
