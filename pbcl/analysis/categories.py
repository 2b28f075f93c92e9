"""The error categories of Tables 4 to 7: one rule each. A row may be in several."""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np
import pandas as pd

from pbcl.analysis.wordnet import Entry, load_wordnet, look_up
from pbcl.bundling import contrastive_pairs, premise_key
from pbcl.predictions import Predictions
from pbcl.support.progress import if_slow
from pbcl.weighting import STOPWORDS, overlap, tokens, words

NEGATION = re.compile(
    r"\b(no|not|never|none|nobody|noone|nothing|nowhere|neither|nor|cannot|without)\b|n['’]t\b",
    re.IGNORECASE,
)
NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
QUANTIFIERS = frozenset(
    {"all", "any", "both", "each", "every", "everybody", "everyone", "few", "many", "most"}
    | {"multiple", "only", "several", "some", *NUMBERS}
)
HIGH_CONTRAST, LOW_CONTRAST = 0.5, 0.2
HIGH_OVERLAP, LOW_OVERLAP = 0.6, 0.2


def negation(premise: str, hypothesis: str) -> bool:
    """One sentence has a negation and the other has none."""
    return bool(NEGATION.search(premise)) != bool(NEGATION.search(hypothesis))


def quantifier(premise: str, hypothesis: str) -> bool:
    """The hypothesis has a quantifier or a number that the premise lacks."""
    return bool(_quantifiers(hypothesis) - _quantifiers(premise))


def antonym(premise: str, hypothesis: str) -> bool:
    """A word only in the premise is the antonym of a word only in the hypothesis."""
    swaps = product(_only_in(premise, hypothesis), _only_in(hypothesis, premise))
    return any(a.antonyms & b.lemmas or b.antonyms & a.lemmas for a, b in swaps)


def hypernym(premise: str, hypothesis: str) -> bool:
    """A word only in one sentence is a kind of a word only in the other."""
    swaps = product(_only_in(premise, hypothesis), _only_in(hypothesis, premise))
    return any(old.senses & new.ancestors or new.senses & old.ancestors for old, new in swaps)


def modifier(premise: str, hypothesis: str) -> bool:
    """The hypothesis adds an adjective or an adverb."""
    return any(new.is_modifier for new in _only_in(hypothesis, premise))


RULES: dict[str, Callable[[str, str], bool]] = {
    rule.__name__: rule for rule in (negation, quantifier, antonym, hypernym, modifier)
}
NEED_WORDNET = ("antonym", "hypernym", "modifier")
# These count one kind of mistake, among the rows on which it can be made.
MISTAKEN_FOR = {"false_entailment": "entailment", "false_contradiction": "contradiction"}


def categorize(predictions: Predictions) -> pd.DataFrame:
    """One boolean column a category. Without WordNet, those that need it hold <NA>."""
    assert predictions.premises is not None and predictions.hypotheses is not None
    labels = np.array(predictions.classes)[predictions.labels].tolist()
    texts = tuple(predictions.premises), tuple(predictions.hypotheses)
    return _categorize(*texts, tuple(labels), load_wordnet() is not None).copy()


def category_mistakes(predictions: Predictions) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each category that is available: which rows are its errors, and which are in it."""
    predicted = np.array(predictions.classes)[predictions.predicted]
    found = {}
    for name, column in categorize(predictions).dropna(axis=1).items():
        member = column.to_numpy(dtype=bool)
        mistake = predicted == MISTAKEN_FOR[name] if name in MISTAKEN_FOR else ~predictions.correct
        found[name] = member & mistake, member
    return found


def category_errors(predictions: Predictions) -> pd.DataFrame:
    """Each category's rows, errors, error rate and share of all errors; NaN if unavailable."""
    counts = {
        name: (member.sum(), errors.sum())
        for name, (errors, member) in category_mistakes(predictions).items()
    }
    table = pd.DataFrame.from_dict(counts, orient="index", columns=["rows", "errors"], dtype=float)
    table = table.reindex(categorize(predictions).columns).reset_index(names="category")
    return table.assign(
        error_rate=table["errors"] / table["rows"],
        share_of_errors=table["errors"] / (~predictions.correct).sum(),
    )


@lru_cache(maxsize=8)
def overlaps(premises: tuple[str, ...], hypotheses: tuple[str, ...]) -> np.ndarray:
    return np.array(list(map(overlap, premises, hypotheses)))


@lru_cache(maxsize=8)  # every arm and seed asks about the same rows
def _categorize(
    premises: tuple[str, ...], hypotheses: tuple[str, ...], labels: tuple[str, ...], wordnet: bool
) -> pd.DataFrame:
    rules = {name: rule for name, rule in RULES.items() if wordnet or name not in NEED_WORDNET}
    pairs = if_slow("Categorising", list(zip(premises, hypotheses, strict=True)), "row")
    found = [{name: rule(*pair) for name, rule in rules.items()} for pair in pairs]
    closest: dict[str, float] = {}
    for i, j in contrastive_pairs(premises, labels):
        premise = premise_key(premises[i])
        closest[premise] = max(closest.get(premise, 0), overlap(hypotheses[i], hypotheses[j]))
    contrast = np.array([closest.get(premise_key(premise), np.nan) for premise in premises])
    shared, label = overlaps(premises, hypotheses), np.array(labels)
    columns = {
        "high_contrast": contrast >= HIGH_CONTRAST,
        "low_contrast": contrast < LOW_CONTRAST,
        "high_overlap": shared > HIGH_OVERLAP,
        "low_overlap": shared < LOW_OVERLAP,
        "false_entailment": (shared > HIGH_OVERLAP) & (label != "entailment"),
        "false_contradiction": (shared < LOW_OVERLAP) & (label != "contradiction"),
    }
    return pd.DataFrame(found, columns=list(RULES)).assign(**columns).astype("boolean")


def _quantifiers(text: str) -> set[str]:
    spelled = {str(value): name for value, name in enumerate(NUMBERS, start=1)}
    return {spelled.get(t, t) for t in tokens(text) if t in QUANTIFIERS or t.isdecimal()}


@lru_cache(maxsize=2)  # three rules ask about the same row
def _only_in(text: str, other: str) -> list[Entry]:
    """WordNet's entries for the content words of `text` whose stems `other` lacks."""
    content = set(tokens(text)) - STOPWORDS - QUANTIFIERS
    return [look_up(word) for word in content if word.isalpha() and not words(word) <= words(other)]
