"""Turning row numbers into batches that wait on the device."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch.nn import functional

from pbcl.loss import IGNORED
from pbcl.training.devices import send
from pbcl.training.models import class_order
from pbcl.training.packing import WIDTH_STEP, can_pack, pack, pad
from pbcl.training.step import Batch, Step
from pbcl.weighting import pair_weights


class Feeder:
    """With `fixed_shapes`, batches are filled up to `size` rows and come in few grid shapes."""

    def __init__(
        self,
        step: Step,
        pairs: pd.DataFrame,
        size: int,
        *,
        fixed_shapes: bool = False,
        flat: bool = False,
        keep_negations: bool = False,
    ) -> None:
        self.step, self.size, self.fixed_shapes = step, size, fixed_shapes
        self.weighting = {"flat": flat, "keep_negations": keep_negations}
        self.premises = pairs["premise"].to_numpy(dtype=object)
        self.hypotheses = pairs["hypothesis"].to_numpy(dtype=object)
        numbers = {name: number for number, name in enumerate(class_order(step.model))}
        self.labels = pairs["label"].map(numbers).to_numpy(dtype="int64")
        self.widest = -(-int(step.tokens.lengths.max()) // WIDTH_STEP) * WIDTH_STEP

    def __call__(self, rows: Sequence[int]) -> Batch:
        tokens, device, rows = self.step.tokens, self.step.device, list(rows)
        labels = torch.from_numpy(self.labels[rows])
        weights = pair_weights(self.premises[rows], self.hypotheses[rows], labels, **self.weighting)
        weights *= self.step.loss._strength(self.size)
        if self.fixed_shapes:
            spare = self.size - len(rows)
            rows += rows[:1] * spare
            labels = functional.pad(labels, (0, spare), value=IGNORED)
            weights = functional.pad(weights, (0, spare, 0, spare))
        if can_pack(self.step.model):
            layout = pack(tokens, rows, self.widest if self.fixed_shapes else None)
        else:
            layout = pad(tokens, rows, WIDTH_STEP if self.fixed_shapes else 1)
        layout = layout._replace(places=send(layout.places, device))
        return Batch(layout, send(labels, device), send(weights, device))
