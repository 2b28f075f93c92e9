"""Bundles: the rows that share a premise (Section 3.2 of the paper)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations


def bundle(premises: Iterable[str]) -> list[list[int]]:
    """Group row numbers by premise, in order of first appearance.

    White space around a premise is ignored.
    """
    rows_of = defaultdict(list)
    for row, premise in enumerate(premises):
        rows_of[premise.strip()].append(row)
    return list(rows_of.values())


def contrastive_pairs(
    premises: Iterable[str], labels: Sequence[object]
) -> Iterator[tuple[int, int]]:
    """Each unordered pair of rows with the same premise and different labels."""
    for rows in bundle(premises):
        for i, j in combinations(rows, 2):
            if labels[i] != labels[j]:
                yield i, j
