"""What the error categories ask of WordNet."""

import io
import socket
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from pbcl.data.hub import download_failure, offline
from pbcl.errors import notice

# Behind a proxy NLTK's downloader refuses, so the fix that needs no download comes first.
REMEDY = (
    "set NLTK_DATA to a folder that holds corpora/wordnet.zip, "
    "or run `python -m nltk.downloader wordnet` where NLTK may download"
)
DOWNLOAD_TIMEOUT_SECONDS = 10


class Entry(NamedTuple):
    lemmas: frozenset[str]
    antonyms: frozenset[str]
    senses: frozenset[str]
    ancestors: frozenset[str]
    is_modifier: bool


@cache
def load_wordnet() -> Any:
    """NLTK's reader, downloading WordNet on first use. None if it cannot be had."""
    if (reader := _installed()) is None:
        cause = "HF_HUB_OFFLINE is set" if offline() else _download()
        if (reader := _installed()) is None:
            notice(f"WordNet is unavailable, and so are the categories that need it: {REMEDY}.")
            notice(f"The cause: {cause}")
    return reader


def _installed() -> Any:
    from nltk.corpus import wordnet

    try:
        wordnet.ensure_loaded()
    except Exception:  # missing, damaged, or in a place that NLTK refuses
        return None
    return wordnet


def _download() -> str:
    """Why WordNet may still be missing, in NLTK's words: they say how to allow a proxy."""
    import nltk

    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(DOWNLOAD_TIMEOUT_SECONDS)  # the downloader has none of its own
    try:
        nltk.download("wordnet", quiet=True, raise_on_error=True, print_error_to=io.StringIO())
    except (OSError, ValueError, SyntaxError) as error:  # the last: a proxy's page, not the index
        return download_failure(error)
    finally:
        socket.setdefaulttimeout(timeout)
    return "NLTK cannot open its copy"


@cache
def look_up(word: str) -> Entry:
    wordnet = load_wordnet()
    bases = {pos: wordnet.morphy(word, pos) for pos in "nvar"}
    # A word's lemmas come commonest sense first, within each part of speech.
    found = {pos: base and wordnet.lemmas(base, pos) for pos, base in bases.items()}
    lemmas = {pos: some for pos, some in found.items() if some}
    usual = max(lemmas, key=lambda pos: lemmas[pos][0].count(), default=None)
    senses = [lemmas[usual][0].synset()] if usual in ("n", "v") else []
    paths = chain(*(sense.hypernym_paths() for sense in senses))
    antonyms = chain(*(lemma.antonyms() for lemma in chain(*lemmas.values())))
    return Entry(
        lemmas=frozenset([word, *filter(None, bases.values())]),
        antonyms=frozenset(antonym.name() for antonym in antonyms),
        senses=frozenset(sense.name() for sense in senses),
        ancestors=frozenset(above.name() for path in paths for above in path[:-1]),
        is_modifier=usual in ("a", "r"),
    )
