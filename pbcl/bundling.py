"""Bundles: the rows that share a premise (Section 3.2 of the paper)."""

import unicodedata
import warnings
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from numbers import Integral

import numpy as np

from pbcl.errors import InputError

FEW_PAIRED_ROWS = 0.25


def bundle(premises: Iterable[str]) -> list[list[int]]:
    """Group row numbers by premise, in order of first appearance.

    Premises that differ only in their white space, or in how a letter is encoded, are the same.
    """
    rows_of = defaultdict(list)
    for row, premise in enumerate(premises):
        rows_of[premise_key(premise)].append(row)
    return list(rows_of.values())


def premise_key(premise: str) -> str:
    return " ".join(unicodedata.normalize("NFC", premise).replace("\u200b", "").split())


def contrastive_pairs(
    premises: Iterable[str], labels: Sequence[object]
) -> Iterator[tuple[int, int]]:
    """Each unordered pair of rows with the same premise and different labels."""
    for rows in bundle(premises):
        for i, j in combinations(rows, 2):
            if labels[i] != labels[j]:
                yield i, j


def count_pairs(labels: Iterable[object]) -> int:
    """How many contrastive pairs one bundle has, without listing them."""
    counts = Counter(labels).values()
    return (sum(counts) ** 2 - sum(count**2 for count in counts)) // 2


def checked_paired_share(bundles: list[list[int]], labels: Sequence[object], source: str) -> float:
    """The share of rows that are in a pair. Warns if it is small."""
    paired = sum(len(rows) for rows in bundles if len({labels[row] for row in rows}) > 1)
    share = paired / len(labels)
    if share < FEW_PAIRED_ROWS:
        few = f"Only {share:.0%} of the rows of {source} share a premise with a row of another"
        warnings.warn(f"{few} label, so the margin loss has little to work on.", stacklevel=3)
    return share


def bundle_batches(
    premises: Iterable[str], size: int = 32, seed: int | Sequence[int] = 0
) -> list[list[int]]:
    """One epoch's batches, as lists of row numbers: at most `size` rows, in whole bundles.

    Every row comes once. Only a bundle of more than `size` rows is split. Give each epoch
    another `seed`. The result also serves as a `DataLoader`'s `batch_sampler`.
    """
    if not isinstance(size, Integral) or size < 1:
        raise InputError(f"size must be a whole number of at least 1, not {size!r}.")
    queue = shuffled_bundles(bundle(premises), size, np.random.default_rng(seed))
    return [[row for rows in batch for row in rows] for batch in fill_batches(queue, size)]


def shuffled_bundles(
    bundles: Sequence[list[int]], size: int, rng: np.random.Generator
) -> list[list[int]]:
    pieces = []
    for rows in bundles:
        if len(rows) > size:
            rows = rng.permutation(rows).tolist()  # so that a sorted bundle's pieces mix labels
        pieces += [rows[start : start + size] for start in range(0, len(rows), size)]
    return [pieces[index] for index in rng.permutation(len(pieces))]


def fill_batches(queue: Sequence[list[int]], size: int) -> list[list[list[int]]]:
    """A batch takes the first bundle in the queue that fits, until none does."""
    waiting: dict[int, deque[int]] = defaultdict(deque)  # places in the queue, by bundle size
    for place, rows in enumerate(queue):
        waiting[len(rows)].append(place)
    batches = []
    while any(waiting.values()):
        batch, room = [], size
        while fitting := [places for rows, places in waiting.items() if places and rows <= room]:
            batch.append(queue[min(fitting, key=lambda places: places[0]).popleft()])
            room -= len(batch[-1])
        batches.append(batch)
    return batches
