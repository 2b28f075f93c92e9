"""NLI's classes, how a class may be spelt, and matching one list of classes with another."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

CLASSES = ("entailment", "neutral", "contradiction")
NON_ENTAILMENT = "non-entailment"  # HANS does not tell neutral from contradiction
TWO_CLASSES = (CLASSES[0], NON_ENTAILMENT)

_DECORATED_NUMBER = re.compile(r"\+\d{1,9}|[-+]?\d{1,9}(\.\d*|(\.\d*)?e[-+]\d\d)")
_NLI_SPELLINGS = {
    **{name: name for name in CLASSES},
    **{name[0]: name for name in CLASSES},  # ANLI's release
    **dict.fromkeys(("entails", "entailed"), "entailment"),
    **dict.fromkeys(("contradicts", "contradictory"), "contradiction"),
    **dict.fromkeys(("non_entailment", "not_entailment", "nonentailment"), NON_ENTAILMENT),
    **dict.fromkeys(("not_entails", "not_entailed", "no_entailment"), NON_ENTAILMENT),
}


def plain(name: object) -> str:
    """A header or label without its letter case and stray spaces."""
    return "_".join(unicodedata.normalize("NFKC", str(name)).lower().split())


def class_name(name: object) -> str:
    """A class as it is read from a predictions file."""
    return plain(name).lstrip("_")


def spelt_label(label: object) -> str:
    """A label in one spelling. A spreadsheet's "2.0" and numpy's "2.000e+00" are 2."""
    name = class_name(label) or str(label)
    number = name.replace(",", ".").replace("\u2212", "-")
    if _DECORATED_NUMBER.fullmatch(number) and float(number).is_integer():
        return str(int(float(number)))
    return number if is_integer(number) else name


def is_integer(text: str) -> bool:
    return text.removeprefix("-").isdecimal() and len(text) < 19


def nli_class(name: object) -> str | None:
    return _NLI_SPELLINGS.get(plain(name).replace("-", "_"))


def nli_order(names: Iterable[object], classes: Sequence[str] = CLASSES) -> tuple[str, ...] | None:
    """`names` in our spelling if they are `classes`, in whatever order."""
    order = tuple(nli_class(name) or "" for name in names)
    return order if sorted(order) == sorted(classes) else None


def usual_spelling(name: object) -> str:
    return nli_class(name) or class_name(name).removeprefix("label_")


def numbered(classes: Iterable[object]) -> bool:
    """Whether the names are only numbers, such as `0` or `LABEL_0`."""
    return all(usual_spelling(name).isdecimal() for name in classes)


def matching_columns(wanted: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    """Where each wanted class stands among `classes`, or None unless both name the same."""
    for spelling in (str, usual_spelling):
        column = {spelling(name): number for number, name in enumerate(classes)}
        columns = [column.get(spelling(name), -1) for name in wanted]
        if sorted(columns) == list(range(len(classes))):
            return columns
    # A file with one score a row and no labels calls its other class not_<class>.
    for one_score, other in (wanted, classes), (classes, wanted):
        if len(one_score) == len(other) == 2 and one_score[0] == f"not_{one_score[1]}":
            names, scored = list(map(usual_spelling, other)), usual_spelling(one_score[1])
            if scored in names:
                return [0, 1] if names[1] == scored else [1, 0]
    return None


def as_nli(names: Sequence[str]) -> tuple[str, ...] | None:
    """A checkpoint's classes as NLI's, if they are. Beside entailment alone, any name will do."""
    entails = [nli_class(name) == CLASSES[0] for name in names]
    if sorted(entails) == [False, True]:
        return tuple(CLASSES[0] if one else NON_ENTAILMENT for one in entails)
    return nli_order(names)
