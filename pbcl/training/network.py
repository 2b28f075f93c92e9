"""A classifier joined to a data set's tokens: row numbers in, logits out."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import torch

from pbcl.errors import InputError
from pbcl.training.devices import send
from pbcl.training.fast import UsedWords, can_pack, fast_logits
from pbcl.training.models import class_order
from pbcl.training.tokens import Tokens

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 8192


class WholeModel:
    """A classifier in training. Call `finish` before the model itself is used again."""

    def __init__(self, model: Any, tokens: Tokens, fast: bool = True) -> None:
        self.model, self.tokens, self.fast = model.train(), tokens, fast
        self.device, self.classes = model.device, class_order(model)
        self.table, self.used_words = model.get_input_embeddings(), None
        pad_id = getattr(model.config, "pad_token_id", tokens.pad_id)
        if pad_id != tokens.pad_id and not can_pack(model):  # those go by the mask alone
            raise InputError(
                f"The model's pad_token_id is {pad_id} and its tokenizer's is {tokens.pad_id}, so "
                "it would read padding as text. Make them the same."
            )
        if fast and can_pack(model):
            self.used_words = UsedWords(
                self.table.weight, torch.tensor(np.unique(tokens.ids)).long()
            )
            model.set_input_embeddings(self.used_words)
        self.weights = dict(model.named_parameters())

    def inputs(self, rows: np.ndarray, multiple: int = 1) -> dict[str, torch.Tensor]:
        return model_inputs(self.model, self.tokens, rows, multiple)

    def logits(self, rows: np.ndarray | dict[str, torch.Tensor]) -> torch.Tensor:
        """Of row numbers, or of what `inputs` has made of them."""
        return _logits(self.model, rows if isinstance(rows, dict) else self.inputs(rows), self.fast)

    def finish(self) -> Any:
        """The trained model."""
        if self.used_words is not None:
            self.table.weight.data[self.used_words.words] = self.used_words.weight.data
            self.model.set_input_embeddings(self.table)
        return self.model.eval()


def model_inputs(
    model: Any, tokens: Tokens, rows: np.ndarray, multiple: int = 1
) -> dict[str, torch.Tensor]:
    """The rows on the model's device, padded to the longest, rounded up to a multiple."""
    is_encoder = can_pack(model)  # its head reads the first token, so that must not be padding
    padded = tokens.padded(rows, multiple, left=tokens.pad_left and not is_encoder)
    inputs = {name: send(torch.from_numpy(grid), model.device) for name, grid in padded.items()}
    if is_encoder and model.device.type == "cuda" and model.config.model_type != "deberta-v2":
        # Given a flat mask, transformers waits for the GPU to see whether there is any padding.
        mask = inputs["attention_mask"].bool()[:, None, None, :]
        inputs["attention_mask"] = mask.expand(-1, 1, mask.shape[-1], -1).contiguous()
    return inputs


def logits_by_batch(
    model: Any, tokens: Tokens, fast: bool = True, alone: Collection[int] = ()
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    """Row numbers and their logits, longest first, so that a lack of memory shows at once.

    Each row in `alone` has a batch to itself.
    """
    model.eval()
    budget = CPU_BATCH_TOKENS if model.device.type == "cpu" else GPU_BATCH_TOKENS
    if getattr(model.config, "pad_token_id", None) is None:
        budget = 1  # such a decoder refuses a batch of several rows
    order = np.argsort(-tokens.lengths, kind="stable")
    order, batches = order[~np.isin(order, list(alone))], []
    while len(order):
        longest = tokens.lengths[order[0]]
        rows = order[: max(1, budget // longest)]
        if not can_pack(model):  # each kind has its own rules for padding, so it gets none
            rows = rows[tokens.lengths[rows] == longest]
        batches.append(rows)
        order = order[len(rows) :]
    for rows in batches + [np.array([row]) for row in alone]:
        with torch.inference_mode():
            logits = _logits(model, model_inputs(model, tokens, rows), fast)
        yield rows, logits


def _logits(model: Any, inputs: dict[str, torch.Tensor], fast: bool) -> torch.Tensor:
    return fast_logits(model, inputs) if fast else model(**inputs).logits
