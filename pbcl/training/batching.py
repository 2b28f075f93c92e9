"""Which rows meet in a batch."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np


def shuffled_batches(rows: int, size: int, rng: np.random.Generator) -> list[list[int]]:
    order = rng.permutation(rows).tolist()
    return [order[start : start + size] for start in range(0, rows, size)]


def bundle_batches(
    bundles: Sequence[list[int]], size: int, rng: np.random.Generator
) -> list[list[int]]:
    """Batches of at most `size` rows in whole bundles. Only a larger bundle is split.

    The bundles are shuffled; a batch takes the next one that fits, until none does.
    """
    pieces = []
    for rows in bundles:
        if len(rows) > size:
            rows = rng.permutation(rows).tolist()  # so that a sorted bundle's pieces mix labels
        pieces += [rows[start : start + size] for start in range(0, len(rows), size)]
    pieces = [pieces[index] for index in rng.permutation(len(pieces))]
    waiting: dict[int, deque[int]] = defaultdict(deque)  # places in the queue, by bundle size
    for place, rows in enumerate(pieces):
        waiting[len(rows)].append(place)

    batches: list[list[int]] = []
    while any(waiting.values()):
        batch: list[int] = []
        while fitting := [q for n, q in waiting.items() if q and len(batch) + n <= size]:
            batch += pieces[min(fitting, key=lambda queue: queue[0]).popleft()]
        batches.append(batch)
    return batches
