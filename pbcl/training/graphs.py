"""Replaying the training step from CUDA graphs, one for each shape of batch."""

from collections.abc import Callable

import torch

from pbcl.messages import first_line, notice
from pbcl.training.step import Batch, Step

Replay = Callable[[], torch.Tensor]


class CapturedStep:
    """Stands in for a Step whose batches come in a few fixed shapes.

    A shape's first batch runs eagerly, as the warm-up that capture needs. Its second is captured
    and replayed. So every batch updates the model exactly once, and nothing has to be undone.
    """

    def __init__(self, step: Step) -> None:
        self.step = step
        self.warm: set[tuple[int, int]] = set()
        self.graphs: dict[tuple[int, int], tuple[Batch, Replay]] = {}
        self.pool: object = None
        self.failed = False

    def __call__(self, batch: Batch) -> torch.Tensor:
        shape = (batch.layout.lines, batch.layout.width)
        if self.failed or shape not in self.warm:
            self.warm.add(shape)
            return self.step(batch)
        if shape not in self.graphs:
            layout = batch.layout._replace(places=batch.layout.places.clone())
            inputs = Batch(layout, batch.labels.clone(), batch.weights.clone())
            try:
                self.graphs[shape] = inputs, self.capture(inputs)
            except RuntimeError as error:
                notice(f"This model cannot be captured, so it runs eagerly: {first_line(error)}")
                self.failed = True
                self.step.clear_gradients()
                return self.step(batch)
        inputs, replay = self.graphs[shape]
        inputs.layout.places.copy_(batch.layout.places)
        inputs.labels.copy_(batch.labels)
        inputs.weights.copy_(batch.weights)
        return replay()

    def capture(self, inputs: Batch) -> Replay:
        """Record a step on `inputs` without running it."""
        device = self.step.device
        stream = torch.cuda.current_stream(device)
        graph = torch.cuda.CUDAGraph()
        # Runs that replay at the same time must have been captured on streams of their own.
        own = None if stream == torch.cuda.default_stream(device) else stream
        # The outer context restores the stream even if ending the capture raises.
        with torch.cuda.stream(stream), torch.cuda.graph(graph, pool=self.pool, stream=own):  # type: ignore[arg-type]
            parts = self.step(inputs)
        self.pool = graph.pool()  # one run's graphs never overlap, so they share memory

        def replay() -> torch.Tensor:
            graph.replay()
            return parts.clone()

        return replay
