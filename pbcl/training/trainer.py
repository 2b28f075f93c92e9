"""The loss and whole-bundle batches inside an ordinary `transformers.Trainer`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from operator import itemgetter
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset
from transformers import Trainer, TrainerCallback

from pbcl.bundling import bundle
from pbcl.data.pairs import checked_paired_share
from pbcl.loss import BundleLoss, LossParts
from pbcl.messages import InputError
from pbcl.training.sharding import Shard, ShardSampler
from pbcl.weighting import pair_weights

TOKENIZER_OUTPUTS = {"input_ids", "attention_mask", "token_type_ids"}


class BundleTrainer(Trainer):
    """A `transformers.Trainer` that trains with Eq. 5 on batches of whole bundles.

    It takes `Trainer`'s arguments and `bundle_loss`, by default `BundleLoss()`. Beside its tokens
    and an integer `label`, the training set must keep `hypothesis` and `premise`. A `bundle_id`
    column, if there is one, groups the rows in place of the premise.

    A step gives the same update however it is split over processes and accumulation steps.
    Evaluation is unchanged, so `eval_loss` is plain cross-entropy.
    """

    def __init__(self, *args: Any, bundle_loss: BundleLoss | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.compute_loss_func is not None or self.args.label_smoothing_factor:
            raise InputError("BundleTrainer has its own loss: drop compute_loss_func or smoothing.")
        self.bundle_loss = BundleLoss() if bundle_loss is None else bundle_loss
        self.model_accepts_loss_kwargs = False  # so Trainer always averages accumulation steps
        self._epochs = _EpochSetter()
        self.add_callback(self._epochs)
        self._unlogged: list[torch.Tensor] = []

    @property
    def _shard_count(self) -> int:
        return self.args.gradient_accumulation_steps * self.args.world_size

    def get_train_dataloader(self) -> DataLoader[Any]:
        args = self.args
        keys, hypotheses, labels = _bundle_columns(self.train_dataset, self.model.config.num_labels)
        bundles = bundle(keys)
        checked_paired_share(bundles, labels, "train_dataset")
        self._epochs.sampler = sampler = ShardSampler(
            bundles,
            labels,
            step_rows=self._train_batch_size * self._shard_count,
            accumulation=args.gradient_accumulation_steps,
            processes=args.world_size,
            process=args.process_index,
            seed=args.seed if args.data_seed is None else args.data_seed,
        )
        accepted = TOKENIZER_OUTPUTS | set(inspect.signature(self.model.forward).parameters)
        shards = _Shards(self.train_dataset, self.data_collator, accepted, keys, hypotheses, labels)
        # Not passed through accelerate, which would share out the rows a second time.
        return DataLoader(
            shards,
            batch_sampler=sampler,  # type: ignore[arg-type]
            collate_fn=itemgetter(0),
            num_workers=args.dataloader_num_workers,
            pin_memory=args.dataloader_pin_memory and args.device.type == "cuda",
        )

    def compute_loss(
        self, model: Any, inputs: dict[str, Any], return_outputs: bool = False, **kwargs: Any
    ) -> Any:
        if "pair_weights" not in inputs:
            return super().compute_loss(model, inputs, return_outputs, **kwargs)
        inputs, loss = dict(inputs), self.bundle_loss
        labels, weights = inputs.pop("labels"), inputs.pop("pair_weights")
        row_share, pair_share = inputs.pop("shares")
        outputs = model(**inputs)
        own = loss.parts(outputs["logits"], labels, weights)
        strength = loss._strength(self._train_batch_size * self._shard_count)
        margin_share = pair_share if loss.reduction == "mean" else strength
        # Trainer averages over the shards, where the step's loss is their sum.
        parts = LossParts(
            own.cross_entropy * row_share * self._shard_count,
            own.margin * margin_share * self._shard_count,
            own.active * pair_share * self._shard_count,
        )
        self._unlogged.append(torch.stack(parts).detach())
        return (loss._mix(parts), outputs) if return_outputs else loss._mix(parts)

    def log(self, logs: dict[str, float], *args: Any, **kwargs: Any) -> None:
        if "loss" in logs and self._unlogged:
            means = self.accelerator.reduce(torch.stack(self._unlogged).mean(dim=0), "mean")
            logs = logs | dict(zip(LossParts._fields, means.tolist(), strict=True))
            self._unlogged = []
        super().log(logs, *args, **kwargs)


class _EpochSetter(TrainerCallback):
    """Reaches the sampler even through the wrapper that skips batches on resuming."""

    sampler: ShardSampler

    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self.sampler.epoch = int(state.epoch or 0)


@dataclass
class _Shards(Dataset[dict[str, Any]]):
    data: Any
    collate: Callable[[list[dict[str, Any]]], Any]
    accepted: set[str]
    keys: list[str]
    hypotheses: list[str]
    labels: list[int]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, shard: Shard) -> dict[str, Any]:
        keys = [self.keys[row] for row in shard.rows]
        hypotheses = [self.hypotheses[row] for row in shard.rows]
        labels = [self.labels[row] for row in shard.rows]
        features = [
            {name: value for name, value in self.data[row].items() if name in self.accepted}
            for row in shard.rows
        ]
        return {
            **self.collate(features),
            "labels": torch.tensor(labels),
            "pair_weights": pair_weights(keys, hypotheses, labels),
            "shares": torch.tensor([shard.row_share, shard.pair_share]),
        }


def _bundle_columns(data: Any, classes: int) -> tuple[list[str], list[str], list[int]]:
    if not hasattr(data, "__len__") or len(data) == 0:
        raise InputError(
            "BundleTrainer needs a train_dataset with rows and a length, not a stream."
        )
    key = "bundle_id" if "bundle_id" in data[0] else "premise"
    names = [key, "hypothesis", "labels" if "labels" in data[0] else "label"]
    if missing := [name for name in names if name not in data[0]]:
        raise InputError(
            f"train_dataset lacks {' and '.join(missing)}. Keep premise, hypothesis and label "
            "when you tokenise: leave them out of remove_columns."
        )
    rows = data.select_columns(names) if hasattr(data, "select_columns") else data
    keys, hypotheses, labels = [], [], []
    for number in range(len(data)):
        group, hypothesis, label = (_plain(value) for value in itemgetter(*names)(rows[number]))
        if not isinstance(label, Integral) or not 0 <= int(label) < classes:
            raise InputError(
                f"Row {number} of train_dataset has the label {label!r}, not a number from 0 to "
                f"{classes - 1}. Filter out unlabelled rows, and map names to numbers."
            )
        keys.append(str(group))
        hypotheses.append(str(hypothesis))
        labels.append(int(label))
    return keys, hypotheses, labels


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value
