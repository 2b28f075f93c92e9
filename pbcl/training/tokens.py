"""A whole data set as token ids."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

CHUNK_ROWS = 5_000  # the tokenizer's own output takes kilobytes a row


@dataclass
class Tokens:
    """Row i is `ids[starts[i] : starts[i] + lengths[i]]`. `cut` marks the rows cut short."""

    ids: np.ndarray
    types: np.ndarray | None
    starts: np.ndarray
    lengths: np.ndarray
    cut: np.ndarray
    pad_id: int
    pad_left: bool

    @property
    def truncated(self) -> int:
        return int(self.cut.sum())

    def subset(self, rows: np.ndarray) -> "Tokens":
        starts, lengths, cut = self.starts[rows], self.lengths[rows], self.cut[rows]
        return replace(self, starts=starts, lengths=lengths, cut=cut)

    def padded(self, rows: np.ndarray, multiple: int, left: bool) -> dict[str, np.ndarray]:
        """What a tokenizer gives for these rows with `pad_to_multiple_of`."""
        lengths = self.lengths[rows, None]
        width = math.ceil(lengths.max() / multiple) * multiple
        positions = np.arange(width) - (width - lengths if left else 0)
        is_text = (positions >= 0) & (positions < lengths)
        places = self.starts[rows, None] + positions * is_text
        grids = {"input_ids": np.where(is_text, self.ids[places], self.pad_id)}
        grids["attention_mask"] = is_text
        if self.types is not None:
            grids["token_type_ids"] = self.types[places] * is_text
        return {name: grid.astype(np.int64) for name, grid in grids.items()}


def tokenize(tokenizer: Any, texts: Sequence[Iterable[str]], limit: int) -> Tokens:
    """`texts` holds one column of texts, or the two of a pair. The ids are a `pipeline`'s."""
    sides = [list(side) for side in texts]
    options = {"return_attention_mask": False, "verbose": False}
    columns: dict[str, list[np.ndarray]] = {}
    lengths: list[int] = []
    for start in range(0, len(sides[0]), CHUNK_ROWS):
        chunk = [side[start : start + CHUNK_ROWS] for side in sides]
        encoded = tokenizer(*chunk, truncation=True, max_length=limit, **options)
        lengths += map(len, encoded["input_ids"])
        for name, values in encoded.items():
            columns.setdefault(name, []).append(np.fromiter(chain(*values), dtype=np.int32))
    cut = np.array(lengths) == limit
    for row in np.flatnonzero(cut):  # it may have fitted exactly
        cut[row] = len(tokenizer(*(side[row] for side in sides), **options)["input_ids"]) > limit
    flat = {name: np.concatenate(parts) for name, parts in columns.items()}
    return Tokens(
        ids=flat["input_ids"],
        types=flat.get("token_type_ids"),
        starts=np.cumsum(lengths) - lengths,
        lengths=np.array(lengths),
        cut=cut,
        pad_id=tokenizer.pad_token_id or 0,  # without one, rows are never padded
        pad_left=tokenizer.padding_side == "left",
    )
