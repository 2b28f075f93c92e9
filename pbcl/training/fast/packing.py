"""Packing a padded batch: several rows share a line, and the attention mask keeps them apart."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch

PACKED_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
# Each classifier's first module after the encoder, which reads only the first token.
FIRST_TOKEN_READERS = {
    "BertForSequenceClassification": "bert.pooler",
    "ElectraForSequenceClassification": "classifier",
    "RobertaForSequenceClassification": "classifier",
    "DebertaV2ForSequenceClassification": "pooler",
}
NARROWEST_LINE = 48
WIDTHS_TRIED = 32  # attention costs grow with the width, so only narrow lines are tried
FULL_ENOUGH = 0.9  # the share of real tokens, as in a batch that is sorted by length


class Layout(NamedTuple):
    """A grid of `lines` by `width` cells, and the cell in which each row starts."""

    first_cells: list[int]
    lines: int
    width: int


def can_pack(model: Any) -> bool:
    """Whether this is one of transformers' own classifiers that give the same logits packed."""
    if (reader := FIRST_TOKEN_READERS.get(type(model).__name__)) is None:
        return False
    config, head = model.config, model.get_submodule(reader)
    head = getattr(head, "original_module", head)  # peft wraps a head that it trains
    if not all(type(part).__module__.startswith("transformers.") for part in (model, head)):
        return False
    if config.model_type == "deberta-v2":  # a convolution would reach into the next row
        return getattr(config, "conv_kernel_size", 0) == 0
    return (
        config._attn_implementation == "sdpa"  # the others misread a boolean mask
        and not getattr(config, "is_decoder", False)
        and not config.chunk_size_feed_forward
    )


def can_pack_batch(model: Any, inputs: dict[str, Any]) -> bool:
    """Whether the model, as it is set now, gives these inputs the same outputs packed."""
    config, ids, mask = model.config, inputs.get("input_ids"), inputs.get("attention_mask")
    if not can_pack(model) or ids is None or mask is None or mask.shape != ids.shape:
        return False
    if config.output_hidden_states or config.output_attentions:
        return False
    if any(layer.gradient_checkpointing for layer in model.base_model.encoder.layer):
        return False
    is_text = mask.bool()
    # DeBERTa counts distances along the line, so no padding may stand before a token.
    if config.model_type == "deberta-v2" and (is_text[:, 1:] > is_text[:, :-1]).any():
        return False
    return len(ids) > 0 and bool(is_text.any(dim=1).all())


@contextmanager
def packed(model: Any, inputs: dict[str, Any]) -> Iterator[dict[str, torch.Tensor]]:
    """The inputs as a packed grid. Within the block, the model gives one output for each row."""
    ids, is_text = inputs["input_ids"], inputs["attention_mask"].bool()
    is_kept = is_text.clone()
    is_kept[:, 0] = True  # the head reads the first column, even if it is padding
    layout = lay_out(is_kept.sum(dim=1).tolist(), model.training)
    first_cells = torch.tensor(layout.first_cells)
    cells = (first_cells[:, None] + is_kept.cumsum(dim=1) - 1)[is_kept]

    def grid(values: torch.Tensor, filler: int = 0) -> torch.Tensor:
        flat = values.new_full([layout.lines * layout.width], filler)
        flat[cells] = values.expand_as(ids)[is_kept]
        return flat.view(layout.lines, layout.width)

    # Empty cells count as one more row, so that each has something to attend to.
    row = grid(torch.arange(len(ids))[:, None], filler=-1)
    mask = (row[:, None, :, None] == row[:, None, None, :]) & grid(is_text, 1)[:, None, None, :]
    grids = {name: grid(inputs[name]) for name in PACKED_INPUTS if name in inputs}
    grids["position_ids"] = grid(_positions(model.config, ids))
    with _first_tokens_only(model, first_cells):
        if model.config.model_type == "deberta-v2":
            with _deberta_on_short_lines(model, mask, layout.width):
                yield grids
        else:
            yield grids | {"attention_mask": mask}


def lay_out(lengths: list[int], is_training: bool = True) -> Layout:
    """The grid with the fewest cells. A batch to score that has little padding keeps its lines."""
    rows, longest = len(lengths), max(lengths)
    if not is_training and sum(lengths) >= FULL_ENOUGH * rows * longest:
        return Layout([row * longest for row in range(rows)], rows, longest)
    narrowest = max(NARROWEST_LINE, longest)
    fits = (_first_fit(lengths, width) for width in range(narrowest, narrowest + WIDTHS_TRIED, 2))
    return min(fits, key=lambda fit: fit.lines * fit.width)


def _first_fit(lengths: list[int], width: int) -> Layout:
    """Put each row, longest first, on the first line with room for it."""
    filled, cells = [0] * len(lengths), [0] * len(lengths)
    last_line: dict[int, int] = {}  # for each length; no earlier line has room for it
    for row, length in sorted(enumerate(lengths), key=lambda entry: -entry[1]):
        line = last_line.get(length, 0)
        while filled[line] + length > width:
            line += 1
        cells[row], last_line[length] = line * width + filled[line], line
        filled[line] += length
    return Layout(cells, max(last_line.values()) + 1, width)


def _positions(config: Any, ids: torch.Tensor) -> torch.Tensor:
    """The position that the unchanged model gives each token."""
    if config.model_type != "roberta":
        return torch.arange(ids.shape[1])
    is_counted = ids != config.pad_token_id
    return is_counted.cumsum(dim=1) * is_counted + config.pad_token_id


@contextmanager
def _first_tokens_only(model: Any, first_cells: torch.Tensor) -> Iterator[None]:
    """After the last attention, keep each row's first token as a sequence of its own.

    The head reads nothing else. So it works unchanged on packed lines, and most of the last
    layer is never computed.
    """

    def select(_: torch.nn.Module, states: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
        return tuple(state.flatten(0, 1).index_select(0, first_cells)[:, None] for state in states)

    with model.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(select):
        yield


@contextmanager
def _deberta_on_short_lines(model: Any, mask: torch.Tensor, width: int) -> Iterator[None]:
    """Hand the mask past the embeddings, which cannot take it, and drop unreachable distances.

    DeBERTa scores each token against 512 relative positions, of which a line uses about 100.
    """

    def masked(_: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return arguments[0], mask, *arguments[2:]

    def nearby(attention: Any, arguments: Any, options: dict[str, Any]) -> Any:
        middle = len(options["rel_embeddings"]) // 2
        attention.pos_ebd_size = span = min(width, middle)
        undo.callback(setattr, attention, "pos_ebd_size", middle)
        distances = options["rel_embeddings"][middle - span : middle + span]
        return arguments, options | {"rel_embeddings": distances}

    encoder = model.base_model.encoder
    with ExitStack() as undo:
        undo.enter_context(encoder.register_forward_pre_hook(masked))
        for layer in encoder.layer if encoder.relative_attention else ():
            hook = layer.attention.self.register_forward_pre_hook(nearby, with_kwargs=True)
            undo.enter_context(hook)
        yield
