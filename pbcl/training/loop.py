"""Training one stage: the step, then the loop around it."""

from collections.abc import Generator
from math import inf
from pathlib import Path

import pandas as pd
import torch

from pbcl.classes import CLASSES, TWO_CLASSES
from pbcl.training.arm_losses import arm_loss, margin_strength, reported_parts, two_way_logits
from pbcl.training.batches import Batch, Batches, Stage
from pbcl.training.devices import autocast, backward, choose_precision, seed_dropout
from pbcl.training.fast import CapturedStep
from pbcl.training.frozen import Head
from pbcl.training.network import WholeModel
from pbcl.training.progress import Progress, uninterrupted


class Step:
    """A network with its loss and optimiser. `two_way` trains on entailment against the rest.

    The loss gets the classes in the order that `Run.predictions` has, whatever the network's.
    """

    def __init__(
        self,
        network: WholeModel | Head,
        loss: torch.nn.Module,
        clip: float | None = 1.0,
        precision: torch.dtype | None = None,
        two_way: bool = False,
    ) -> None:
        self.network, self.device, self.clip = network, network.device, clip or inf
        self.loss, self.two_way = loss.to(self.device), two_way
        ours = CLASSES if len(network.classes) == len(CLASSES) else TWO_CLASSES
        self.columns = torch.tensor(list(map(network.classes.index, ours)), device=self.device)
        self.precision = precision or choose_precision(self.device)
        self.parameters = [*network.weights.values(), *loss.parameters()]
        self.optimizer = torch.optim.AdamW(self.parameters, weight_decay=0.0, fused=True)

    def __call__(self, batch: Batch, rate: float | torch.Tensor) -> torch.Tensor:
        """Update the network on one batch, and return the figures for the log."""
        with autocast(self.device, self.precision):
            logits = self.network.logits(batch.rows).float().index_select(1, self.columns)
        if self.two_way:
            logits = two_way_logits(logits, entailment_column=0)
        more = {} if batch.overlaps is None else {"overlaps": batch.overlaps}
        loss = self.loss(logits, batch.labels, batch.weights, **more)

        backward(loss, self.parameters, self.precision)
        norm = torch.nn.utils.clip_grad_norm_(self.parameters, self.clip)
        self.optimizer.param_groups[0]["lr"] = rate
        self.optimizer.step()
        self.optimizer.zero_grad()

        parts = reported_parts(self.loss, logits, batch.labels, batch.weights)
        return torch.stack([*parts, loss.detach(), norm, norm > self.clip])


def train(
    network: WholeModel | Head,
    pairs: pd.DataFrame,
    stage: Stage,
    checkpoints: Path,
    precision: torch.dtype | None = None,
    capture: bool = False,
) -> Generator[None, None, pd.DataFrame]:
    """Train, yielding after each step so that stages can take turns, and return the log.

    Its `attrs["captured"]` says whether CUDA graphs were in use.
    """
    loss = arm_loss(stage.arm)
    strength = margin_strength(loss, stage.batch_size)
    batches = Batches(pairs, stage, network.classes, strength, network.device)
    step = Step(network, loss, stage.arm.clip, precision, batches.two_way)
    graphs = CapturedStep(step, stage.batch_size) if capture else None
    update = graphs or step

    with Progress(step, stage, len(batches), checkpoints) as progress:  # resumes, logs and saves
        for index in range(progress.done, len(batches)):
            rate = stage.rate(index, len(batches))
            seed_dropout(network.device, *stage.key(index))
            with uninterrupted():
                progress.record(update(batches[index], rate), rate)
            yield
    log = pd.DataFrame(progress.log)
    log.attrs["captured"] = graphs is not None and graphs.is_replaying
    return log
