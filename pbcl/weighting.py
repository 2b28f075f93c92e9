"""Lexical overlap (Eq. 3) and the weight of a pair (Eq. 4)."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from pbcl.bundling import contrastive_pairs
from pbcl.errors import InputError

if TYPE_CHECKING:
    import torch

MAX_BATCH_ROWS = 4096

# NLTK's English list without the entries that have an apostrophe. It is fixed here, so that
# overlap needs no download and never drifts.
STOPWORDS = frozenset(
    """
    a about above after again against ain all am an and any are aren as at be because been before
    being below between both but by can couldn d did didn do does doesn doing don down during each
    few for from further had hadn has hasn have haven having he her here hers herself him himself
    his how i if in into is isn it its itself just ll m ma me mightn more most mustn my myself
    needn no nor not now o of off on once only or other our ours ourselves out over own re s same
    shan she should shouldn so some such t than that the their theirs them themselves then there
    these they this those through to too under until up ve very was wasn we were weren what when
    where which while who whom why will with won wouldn y you your yours yourself yourselves
    """.split()  # noqa: SIM905
)

# The stopwords that negate. "t" is what is left of "n't".
NEGATING_STOPWORDS = frozenset({"no", "nor", "not", "t"})


def tokens(text: str) -> list[str]:
    """Lower-cased runs of letters and digits."""
    return re.findall(r"[^\W_]+", text.lower())


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem import PorterStemmer  # importing NLTK takes a second or two

    return lru_cache(maxsize=200_000)(PorterStemmer().stem)


@lru_cache(maxsize=MAX_BATCH_ROWS)
def words(text: str, keep_negations: bool = False) -> frozenset[str]:
    """The stems of the words that are not stopwords."""
    stem = _stemmer()
    ignored = STOPWORDS - NEGATING_STOPWORDS if keep_negations else STOPWORDS
    return frozenset(stem(token) for token in tokens(text) if token not in ignored)


def overlap(a: str, b: str, *, keep_negations: bool = False) -> float:
    """Eq. 3: the share of two sentences' words that both contain, from 0 to 1."""
    words_a, words_b = words(a, keep_negations), words(b, keep_negations)
    either = words_a | words_b
    return len(words_a & words_b) / len(either) if either else 0.0


def weight(a: str, b: str, *, keep_negations: bool = False) -> float:
    """Eq. 4: from 0.5 for hypotheses with no word in common to 2 for the same words."""
    return 0.5 + 1.5 * overlap(a, b, keep_negations=keep_negations)


def pair_weights(
    premises: Iterable[str],
    hypotheses: Iterable[str],
    labels: Iterable[Any],
    *,
    flat: bool = False,
    keep_negations: bool = False,
) -> torch.Tensor:
    """Eq. 4 for one batch: a symmetric `[n, n]` tensor, 0 where two rows form no pair.

    Two rows form a pair if they share a premise and differ in label. `flat` gives every pair
    the weight 1. `keep_negations` counts "no", "not", "nor" and "n't" as words.
    """
    import torch

    premises, hypotheses = list(premises), list(hypotheses)
    labels = labels.tolist() if hasattr(labels, "tolist") else list(labels)
    rows = len(premises)
    if not rows == len(hypotheses) == len(labels):
        raise InputError(
            f"pair_weights got {rows} premises, {len(hypotheses)} hypotheses and "
            f"{len(labels)} labels; it needs one of each per row."
        )
    if rows > MAX_BATCH_ROWS:
        raise InputError(
            f"pair_weights builds an [n, n] tensor for one batch of at most {MAX_BATCH_ROWS:,} "
            f"rows, but got {rows:,}. Call it on each batch, not on the whole data set."
        )
    weights = np.zeros((rows, rows), dtype=np.float32)
    for i, j in contrastive_pairs(premises, labels):
        weights[i, j] = weights[j, i] = (
            1.0 if flat else weight(hypotheses[i], hypotheses[j], keep_negations=keep_negations)
        )
    return torch.from_numpy(weights)
