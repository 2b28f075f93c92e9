"""The plain path: the unchanged model, on batches padded to their longest row."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from pbcl.errors import InputError, notice
from pbcl.training.models import class_order
from pbcl.training.tokens import Tokens

CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 8192


class WholeModel:
    """A classifier in training, joined to a data set's tokens: row numbers in, logits out."""

    def __init__(self, model: Any, tokens: Tokens) -> None:
        self.model, self.tokens, self.device = model.train(), tokens, model.device
        self.classes, self.weights = class_order(model), dict(model.named_parameters())
        self.check_padding()

    def check_padding(self) -> None:
        ours = self.tokens.pad_id
        if (theirs := getattr(self.model.config, "pad_token_id", ours)) != ours:
            raise InputError(
                f"The model's pad_token_id is {theirs} and its tokenizer's is {ours}, so it would "
                "read padding as text. Make them the same."
            )

    def logits(self, rows: np.ndarray) -> torch.Tensor:
        return self.model(**padded(self.tokens, rows)).logits

    def finish(self) -> Any:
        """The trained model."""
        return self.model.eval()


def padded(tokens: Tokens, rows: np.ndarray) -> dict[str, torch.Tensor]:
    """The model's inputs, as its tokenizer would pad them."""
    side = "left" if tokens.pad_left else "right"
    spans = list(zip(tokens.starts[rows], tokens.starts[rows] + tokens.lengths[rows], strict=True))

    def grid(values: torch.Tensor, filler: int) -> torch.Tensor:
        return pad_sequence([values[start:end] for start, end in spans], True, filler, side).long()

    inputs = {
        "input_ids": grid(tokens.ids, tokens.pad_id),
        "attention_mask": grid(tokens.ids.new_ones(1).expand(len(tokens.ids)), 0),
    }
    return inputs | ({} if tokens.types is None else {"token_type_ids": grid(tokens.types, 0)})


def logits_by_batch(
    model: Any, tokens: Tokens, context: Callable[[], Any] = nullcontext
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    """A batch holds rows of one length, since each kind of model has its own rules for padding."""
    one_at_a_time = getattr(model.config, "pad_token_id", None) is None  # a decoder insists on it
    model.eval()
    for rows in longest_first(tokens, 1 if one_at_a_time else batch_tokens(model), mixed=False):
        with torch.inference_mode(), context():
            logits = model(**padded(tokens, rows)).logits
        yield rows, logits


def batch_tokens(model: Any) -> int:
    return CPU_BATCH_TOKENS if model.device.type == "cpu" else GPU_BATCH_TOKENS


def longest_first(tokens: Tokens, budget: int, mixed: bool) -> Iterator[np.ndarray]:
    """Batches of up to `budget` tokens. A lack of memory then shows at once."""
    order = np.argsort(-tokens.lengths, kind="stable")
    while len(order):
        longest = tokens.lengths[order[0]]
        rows = order[: max(1, budget // longest)]
        rows = rows if mixed else rows[tokens.lengths[rows] == longest]
        yield rows
        order = order[len(rows) :]


def can_capture(device: torch.device, precision: torch.dtype, jobs: int) -> bool:
    notice("Capture is part of the fast path, so this run is eager.")
    return False


def wrap_step(step: Any, size: int, capture: bool) -> Any:
    return step


def run_jobs(jobs: Iterable[Callable[[], None]], at_once: int, device: torch.device) -> None:
    for job in jobs:
        job()
