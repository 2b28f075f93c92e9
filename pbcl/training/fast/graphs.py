"""Replaying the training step from CUDA graphs, one for each shape of batch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from pbcl.errors import first_line, notice
from pbcl.loss import IGNORED
from pbcl.training.batches import Batch
from pbcl.training.fast.packing import can_pack

Replay = Callable[[], torch.Tensor]
WIDTH_STEP = 32  # batches are padded to a multiple of this, so that a few graphs serve them all


def can_capture(model: Any, device: torch.device, precision: torch.dtype, jobs: int) -> bool:
    if device.type != "cuda" or precision == torch.float16:
        notice("Capture needs a CUDA GPU of capability 8.0 or more, so this run is eager.")
        return False
    # DeBERTa copies constants from the host in every pass, which a graph cannot record.
    if not can_pack(model) or model.config.model_type == "deberta-v2":
        notice("Capture is for BERT, ELECTRA and RoBERTa, so this run is eager.")
        return False
    # Earlier graphs all read their dropout's seed from one tensor, which parallel runs overwrite.
    if jobs > 1 and torch.__version__ < "2.13":
        notice("Capture with several jobs needs torch 2.13 or later, so this run is eager.")
        return False
    return True


class CapturedStep:
    """Stands in for a `Step` on a `WholeModel`, and fills each batch up to `size` rows.

    A shape's first batch runs eagerly, as the warm-up that capture needs. Its second is captured
    and replayed. So every batch updates the model exactly once, and nothing has to be undone.
    """

    def __init__(self, step: Any, size: int) -> None:
        self.step, self.size = step, size
        self.rate = torch.zeros((), device=step.device)  # a graph would freeze a plain number
        step.optimizer.param_groups[0]["capturable"] = step.device.type == "cuda"
        self.warm: set[int] = set()
        self.graphs: dict[int, tuple[Batch, Replay]] = {}
        self.pool: object = None
        self.failed = False

    @property
    def is_replaying(self) -> bool:
        return bool(self.graphs) and not self.failed

    def __call__(self, batch: Batch, rate: float) -> torch.Tensor:
        batch = self._filled(batch)
        self.rate.fill_(rate)
        shape = batch.rows["input_ids"].shape[1]
        if self.failed or shape not in self.warm:
            self.warm.add(shape)
            return self.step(batch, self.rate)
        if shape not in self.graphs:
            try:
                self.graphs[shape] = batch, self.capture(batch)
            except RuntimeError as error:
                notice(f"This model cannot be captured, so it runs eagerly: {first_line(error)}")
                self.failed = True
                self.step.optimizer.zero_grad()
                return self.step(batch, self.rate)
        inputs, replay = self.graphs[shape]
        for name, values in batch.rows.items():
            inputs.rows[name].copy_(values)
        inputs.labels.copy_(batch.labels)
        inputs.weights.copy_(batch.weights)
        return replay()

    def _filled(self, batch: Batch) -> Batch:
        spare = self.size - len(batch.rows)
        rows = np.concatenate([batch.rows, np.repeat(batch.rows[:1], spare)])
        return Batch(
            self.step.network.inputs(rows, WIDTH_STEP),
            functional.pad(batch.labels, (0, spare), value=IGNORED),
            functional.pad(batch.weights, (0, spare, 0, spare)),
        )

    def capture(self, inputs: Batch) -> Replay:
        """Record a step on `inputs` without running it."""
        device = self.step.device
        stream = torch.cuda.current_stream(device)
        graph = torch.cuda.CUDAGraph()
        # Runs that replay at the same time must have been captured on streams of their own.
        own = None if stream == torch.cuda.default_stream(device) else stream
        # The outer context restores the stream even if ending the capture raises.
        with torch.cuda.stream(stream), torch.cuda.graph(graph, pool=self.pool, stream=own):  # type: ignore[arg-type]
            figures = self.step(inputs, self.rate)
        self.pool = graph.pool()  # one run's graphs never overlap, so they share memory

        def replay() -> torch.Tensor:
            graph.replay()
            return figures.clone()

        return replay
