"""Placing a batch's pairs in a grid of tokens, and reading their logits off it.

Padding gives each pair a line of the grid. Packing puts several on one line and keeps them
apart with the attention mask, so that almost no arithmetic is spent on empty cells.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch

from pbcl.training.tokens import Tokens

NARROWEST_LINE = 48
WIDTH_STEP = 32


class Layout(NamedTuple):
    """`places` is [3, pairs]: each pair's start among the tokens, length and first grid cell."""

    places: torch.Tensor
    lines: int
    width: int


def can_pack(model: Any) -> bool:
    config = model.config
    return (
        config.model_type in ("bert", "electra")
        and config._attn_implementation == "sdpa"  # the others misread a boolean mask
        and not getattr(config, "is_decoder", False)
    )


def pack(tokens: Tokens, rows: Sequence[int], width: int | None = None) -> Layout:
    """Several pairs a line, at the given width or at the one that wastes least."""
    lengths = tokens.lengths[rows].tolist()
    # Attention costs grow with the width, so only narrow lines are tried.
    narrowest = max(NARROWEST_LINE, *lengths)
    widths = [width] if width else range(narrowest, narrowest + WIDTH_STEP, 2)
    fits = {width: _first_fit(lengths, width) for width in widths}
    width = min(fits, key=lambda width: fits[width][1] * width)
    cells, lines = fits[width]
    return Layout(torch.from_numpy(np.array([tokens.starts[rows], lengths, cells])), lines, width)


def pad(tokens: Tokens, rows: Sequence[int], multiple: int = 1) -> Layout:
    """One pair a line, as wide as the longest, rounded up to a multiple."""
    lengths = tokens.lengths[rows]
    width = -(-int(lengths.max()) // multiple) * multiple
    cells = np.arange(len(rows)) * width + (width - lengths if tokens.pad_left else 0)
    places = np.array([tokens.starts[rows], lengths, cells])
    return Layout(torch.from_numpy(places), len(rows), width)


def _first_fit(lengths: list[int], width: int) -> tuple[list[int], int]:
    """Put each pair, longest first, on the first line with room for it."""
    filled: list[int] = []
    cells = [0] * len(lengths)
    for pair in sorted(range(len(lengths)), key=lambda pair: -lengths[pair]):
        line = next((i for i, used in enumerate(filled) if used + lengths[pair] <= width), None)
        if line is None:
            line = len(filled)
            filled.append(0)
        cells[pair] = line * width + filled[line]
        filled[line] += lengths[pair]
    return cells, len(filled)


def pair_logits(model: Any, tokens: Tokens, layout: Layout) -> torch.Tensor:
    """The model's logits, one row a pair. The grid is filled on the device, with no waiting."""
    starts, lengths, first_cells = layout.places
    cells = torch.arange(layout.lines * layout.width, device=starts.device)
    cells = cells.view(layout.lines, layout.width)
    offsets = cells[..., None] - first_cells
    inside, pair = ((offsets >= 0) & (offsets < lengths)).int().max(dim=-1)
    used = inside.bool()
    position = (cells - first_cells[pair]) * used
    token = starts[pair] + position

    inputs = {"input_ids": tokens.ids[token].long().masked_fill(~used, tokens.pad_id)}
    if tokens.types is not None:
        inputs["token_type_ids"] = tokens.types[token].long() * used
    if not can_pack(model):
        return model(**inputs, attention_mask=inside.long()).logits
    pair = pair.masked_fill(~used, -1)  # empty cells attend to each other, so no row is all masked
    same_pair = pair[:, None, :, None] == pair[:, None, None, :]
    with _first_tokens_only(model, first_cells):
        return model(**inputs, attention_mask=same_pair, position_ids=position).logits


@contextmanager
def _first_tokens_only(model: Any, first_cells: torch.Tensor) -> Iterator[None]:
    """After the last attention, keep each pair's first token as a sequence of its own.

    The head reads nothing else. So it works unchanged on packed lines, and most of the last
    layer is never computed.
    """

    def select(_: torch.nn.Module, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return tuple(state.flatten(0, 1).index_select(0, first_cells)[:, None] for state in states)

    with model.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(select):
        yield
