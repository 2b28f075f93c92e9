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
    """Batches of at most `size` rows in whole bundles. Only a larger bundle is split."""
    queue = shuffled_bundles(bundles, size, rng)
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
