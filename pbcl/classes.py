"""NLI's classes, how a class may be spelt, and matching one list of classes with another."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from pbcl.errors import InputError, option, quoted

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


def calibrator_columns(fitted: Sequence[str], classes: Sequence[str], any_order: bool) -> list[int]:
    """Where the classes that a calibrator was `fitted` on stand among `classes`.

    `any_order` says that it treats all classes alike, so that numbered ones need no names.
    """
    if (columns := matching_columns(fitted, classes)) is not None:
        return columns
    is_unnamed = len(classes) == len(fitted) and (numbered(classes) or numbered(fitted))
    if is_unnamed and any_order:
        return list(range(len(classes)))
    raise InputError(
        f"The calibrator was fitted on the classes {quoted(', '.join(fitted))}, not on "
        f"{quoted(', '.join(classes))}."
        + (
            f" If they are the same, name the numbered ones with {option('classes')}."
            if is_unnamed
            else ""
        )
    )


def checkpoint_classes(own: Sequence[str], classes: Sequence[str] | None) -> list[str]:
    """A checkpoint's classes in the order of its outputs: its `own`, or the user's for them."""
    if classes is None:
        return list(own)
    given, in_order = list(map(str, classes)), list(range(len(own)))
    if not len(own) == len(given) == len(set(given)):
        raise InputError(
            f"{option('classes')} must name each of the model's {len(own)} classes once."
        )
    if not numbered(own) and matching_columns(given, own) not in (None, in_order):
        raise InputError(
            f"{option('classes')} contradicts the model's own order, {quoted(', '.join(own))}."
        )
    return given


def as_nli(names: Sequence[str]) -> tuple[str, ...] | None:
    """A checkpoint's classes as NLI's, if they are. Beside entailment alone, any name will do."""
    entails = [nli_class(name) == CLASSES[0] for name in names]
    if sorted(entails) == [False, True]:
        return tuple(CLASSES[0] if one else NON_ENTAILMENT for one in entails)
    return nli_order(names)


def nli_checkpoint_classes(
    model: str, own: Sequence[str], classes: Sequence[str] | None
) -> tuple[str, ...]:
    """The same for a checkpoint that has to be one for NLI."""
    if len(own) not in (2, 3):
        raise InputError(f"{model} has {len(own)} classes; an NLI model has 2 or 3.")
    order = as_nli(own if classes is None else classes)
    if order is None or len(order) != len(own):
        expected = CLASSES if len(own) == 3 else TWO_CLASSES
        raise InputError(
            f"{model} calls its classes {quoted(', '.join(own))}. Give their order with "
            f"{option('classes')}, naming each of {', '.join(expected)} once."
        )
    if as_nli(own) not in (None, order):
        raise InputError(f"{option('classes')} contradicts the names in {model}: {', '.join(own)}.")
    return order
