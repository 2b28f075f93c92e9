"""What a file's numbers mean: the classes of its scores, and which label counts which."""

from collections.abc import Sequence

import numpy as np

from pbcl.classes import CLASSES, is_integer, matching_columns, nli_order, spelt_label
from pbcl.data.columns import labels_form
from pbcl.errors import InputError, option, quoted
from pbcl.labels import MISSING, TRUTHS, Order

OPPOSITES = {"no": "yes", "false": "true", "0": "1", "yes": "no", "true": "false", "1": "0"}


def both_classes(scored: str, known: set[str]) -> list[str]:
    """One score a row is that of the second class. The `known` classes may name the first."""
    if not scored:
        return ["0", "1"]
    others = {name for name in known - MISSING - {scored} if is_integer(name) == is_integer(scored)}
    if scored in known and len(others) == 1:
        return [others.pop(), scored]
    return [OPPOSITES.get(scored, f"not_{scored}"), scored]


def order_of(names: list[str], given: list[str], is_declared: bool, counts: bool = True) -> Order:
    """`names` are the classes as the scores have them, and `given` in the order of their numbers.

    If neither says more, a label `counts` the columns.
    """
    if given and not len(names) == len(given) == len(set(given)):
        raise InputError(f"{option('classes')} must name each of its {len(names)} classes once.")
    numbers: Sequence[int] = ()
    if numbers := codes(names):  # as in logit_0, or in a list
        names = [given[rank] for rank in np.argsort(np.argsort(numbers))] if given else names
        numbers = codes(names) or numbers
    elif given:
        numbers = matching_columns(names, given) or codes(given)
        if not numbers:
            raise InputError(f"{option('classes')} must list {quoted(', '.join(names))}.")
    elif set(names) in ({"no", "yes"}, {"false", "true"}):
        numbers = [int(TRUTHS[name]) for name in names]
    elif counts and nli_order(names) in (None, CLASSES) and not any(map(is_integer, names)):
        numbers = range(len(names))
    listed = option("classes", ["NAME", "NAME", "..."])
    form = f"{labels_form()} Or give {listed} in the order that the numbers mean."
    return Order(names, numbers, form, is_declared)


def codes(names: Sequence[str]) -> list[int]:
    """The numbers of classes that are only numbered, as 0 or LABEL_0; otherwise none."""
    spelt = [spelt_label(name).removeprefix("label_") for name in names]
    return list(map(int, spelt)) if all(map(is_integer, spelt)) else []
