"""A stage's batches: which rows meet, and the weights of their pairs."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from pbcl.bundling import bundle_batches, premise_key
from pbcl.classes import CLASSES, NON_ENTAILMENT
from pbcl.errors import InputError
from pbcl.training.arm_losses import pair_overlaps, takes_overlaps
from pbcl.training.devices import send
from pbcl.training.recipe import Arm, Recipe
from pbcl.weighting import pair_weights


@dataclass(frozen=True)
class Stage:
    """One arm with one seed."""

    name: str
    arm: Arm
    recipe: Recipe
    seed: int

    @property
    def batch_size(self) -> int:
        return self.arm.batch_size or self.recipe.batch_size

    def rate(self, step: int, steps: int) -> float:
        warmup = self.recipe.warmup if self.arm.warmup is None else self.arm.warmup
        return replace(self.recipe, warmup=warmup).rate(step, steps)

    def key(self, count: int) -> list[int]:
        """What seeds an epoch or a step. It omits the arm, so that arms share their luck."""
        return [self.seed, int(self.arm.from_baseline), count]


class Batch(NamedTuple):
    rows: Any  # row numbers, or what the network has made of them
    labels: torch.Tensor
    weights: torch.Tensor
    overlaps: torch.Tensor | None = None  # only for a loss that asks for them


def plan_batches(pairs: pd.DataFrame, stage: Stage) -> list[np.ndarray]:
    """The row numbers of every batch of the stage, in order."""
    rows, size = np.arange(len(pairs)), stage.batch_size
    if stage.arm.paired_only:
        bundles = pairs.groupby(pairs["premise"].map(premise_key))
        rows = rows[bundles["label"].transform("nunique") > 1]
        if not len(rows):
            raise InputError("paired_only leaves no rows: no premise has two different labels.")
    premises = pairs["premise"].iloc[rows].tolist()
    batches: list[np.ndarray] = []
    for epoch in range(stage.arm.epochs):
        if stage.arm.bundled:
            batches += [rows[batch] for batch in bundle_batches(premises, size, stage.key(epoch))]
        else:
            order = np.random.default_rng(stage.key(epoch)).permutation(rows)
            batches += np.split(order, range(size, len(rows), size))
    return batches


class Batches:
    """The batches of a stage by step number. `strength` multiplies their weights."""

    def __init__(
        self,
        pairs: pd.DataFrame,
        stage: Stage,
        classes: list[str],
        strength: float,
        device: torch.device,
    ) -> None:
        self.stage, self.strength, self.device = stage, strength, device
        self.plan = plan_batches(pairs, stage)
        self.premises = pairs["premise"].map(premise_key).to_numpy(dtype=object)
        self.hypotheses = pairs["hypothesis"].to_numpy(dtype=object)
        # Where the labels or the model know only two classes, 0 is entailment and 1 the rest.
        self.two_way = NON_ENTAILMENT in {*classes, *pairs["label"]}
        names = pairs["label"]
        numbers = names != "entailment" if self.two_way else names.map(CLASSES.index)
        self.labels = numbers.to_numpy(dtype="int64")

    def __len__(self) -> int:
        return len(self.plan)

    def __getitem__(self, step: int) -> Batch:
        rows, arm = self.plan[step], self.stage.arm
        premises, labels = self.premises[rows], self.labels[rows]
        options = {"flat": arm.flat, "keep_negations": arm.keep_negations}
        weights = pair_weights(premises, self.hypotheses[rows], labels, **options)
        if arm.other_premises:
            rng = np.random.default_rng([*self.stage.key(step), 1])
            weights = with_strangers(weights.numpy(), premises, labels, rng)
        tensors = [torch.from_numpy(labels), weights * self.strength]
        if takes_overlaps(arm.loss):
            tensors.append(pair_overlaps(self.hypotheses[rows], weights, arm.keep_negations))
        return Batch(rows, *(send(tensor, self.device) for tensor in tensors))


def with_strangers(
    weights: np.ndarray, premises: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> torch.Tensor:
    """Each pair keeps its weight, labels and one row. The other comes from another premise."""
    swapped = np.zeros_like(weights)
    for pair in np.argwhere(np.triu(weights)):
        kept, left = rng.permutation(pair)
        strangers = np.flatnonzero((labels == labels[left]) & (premises != premises[kept]))
        if len(strangers):
            swapped[kept, rng.choice(strangers)] += weights[kept, left]
    return torch.from_numpy(swapped + swapped.T)
