"""The loss and whole-bundle batches inside an ordinary `transformers.Trainer`."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from transformers import Trainer, TrainerCallback
from transformers.trainer_utils import get_last_checkpoint

from pbcl.bundling import bundle, checked_paired_share
from pbcl.classes import CLASSES, as_nli, matching_columns, numbered
from pbcl.errors import InputError, option, quoted
from pbcl.loss import BundleLoss, LossParts
from pbcl.training.arm_losses import (
    is_summed,
    margin_strength,
    pair_overlaps,
    reported_parts,
    takes_overlaps,
    two_way_logits,
)
from pbcl.training.learned_loss import LearnedLoss
from pbcl.training.sharding import Shard, ShardSampler
from pbcl.weighting import pair_weights

TOKENIZER_OUTPUTS = {"input_ids", "attention_mask", "token_type_ids"}
ENOUGH_FOR_ALL_CLASSES = 30  # so many rows of three classes all but never lack one


class BundleTrainer(Trainer):
    """A `transformers.Trainer` that trains with Eq. 5 on batches of whole bundles.

    It takes `Trainer`'s arguments and `bundle_loss`, by default `BundleLoss()`. Beside its tokens
    and an integer `label`, the training set must keep `hypothesis` and `premise`. A `bundle_id`
    column, if there is one, groups the rows in place of the premise.

    `classes` says what the label numbers mean, where that is not the model's own order. With
    `["entailment", "not_entailment"]`, or a `ClassLabel` of those names, a three-class NLI model
    learns two classes: the second is the sum of its other two. The loss, `compute_metrics` and
    `predict` then get one logit for each of `classes`, and the saved model keeps its own.

    `bundle_loss` may be any callable `(logits, labels, weights) -> scalar`. A step gives the same
    update however it is split over processes and accumulation steps, if the loss is a mean over
    rows plus a weighted sum over pairs, as Eq. 5 is. A module's parameters are trained too.
    If it has a parameter `overlaps`, that gets each pair's Eq. 3 as an `[n, n]` tensor, since the
    weights come scaled for the size of the step. `eval_loss` is plain cross-entropy.
    """

    def __init__(
        self,
        *args: Any,
        bundle_loss: Callable[..., Tensor] | None = None,
        classes: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if self.compute_loss_func is not None or self.args.label_smoothing_factor:
            raise InputError("BundleTrainer has its own loss: drop compute_loss_func or smoothing.")
        self.bundle_loss = BundleLoss() if bundle_loss is None else bundle_loss
        self._own_classes = [name for _, name in sorted(self.model.config.id2label.items())]
        self._classes = classes or _undeclared_classes(self.train_dataset, self._own_classes)
        self._to_classes = _class_map(self._classes, self._own_classes) if self._classes else None
        self.model_accepts_loss_kwargs = False  # so Trainer always averages accumulation steps
        self._epochs = _EpochSetter()
        self.add_callback(self._epochs)
        self._unlogged: list[Tensor] = []
        self._learned: LearnedLoss | None = None
        if isinstance(loss := self.bundle_loss, torch.nn.Module):
            loss.to(self.args.device)
            if any(parameter.requires_grad for parameter in loss.parameters()):
                self._learned = LearnedLoss(loss, self.accelerator)
                self.add_callback(self._learned)

    def create_optimizer(self, *args: Any, **kwargs: Any) -> torch.optim.Optimizer:
        optimizer = super().create_optimizer(*args, **kwargs)
        if self._learned and (lacking := self._learned.lacking_in(optimizer)):
            if self.lr_scheduler is None:
                optimizer.add_param_group({"params": lacking, "weight_decay": 0.0})
            else:  # a scheduler has one rate for each group that it was made with
                optimizer.param_groups[-1]["params"] += lacking
        return optimizer

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if self._learned and (checkpoint := resume_from_checkpoint):
            is_latest = checkpoint is True
            self._learned.resume(
                get_last_checkpoint(self.args.output_dir) if is_latest else checkpoint
            )
        return super().train(resume_from_checkpoint, *args, **kwargs)

    @property
    def _shard_count(self) -> int:
        return self.args.gradient_accumulation_steps * self.args.world_size

    def get_train_dataloader(self) -> DataLoader[Any]:
        args = self.args
        count = len(self._classes or self._own_classes)
        keys, hypotheses, labels = _bundle_columns(self.train_dataset, count)
        if not self._classes:
            _refuse_unnamed_two_way(labels, self._own_classes)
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
        shards.with_overlaps = takes_overlaps(self.bundle_loss)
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
        if "pair_weights" not in inputs and not self._to_classes:
            return super().compute_loss(model, inputs, return_outputs, **kwargs)
        inputs = dict(inputs)
        labels = inputs.pop("labels")
        weights, shares = inputs.pop("pair_weights", None), inputs.pop("shares", None)
        more = {"overlaps": inputs.pop("overlaps")} if "overlaps" in inputs else {}
        outputs = model(**inputs)
        logits = outputs["logits"].float()
        if self._to_classes:
            outputs["logits"] = logits = self._to_classes(logits)
        if weights is None:  # an evaluation
            value = functional.cross_entropy(logits, labels)
        else:
            value = self._shard_loss(logits, labels, weights, shares, more)
        return (value, outputs) if return_outputs else value

    def _shard_loss(
        self, logits: Tensor, labels: Tensor, weights: Tensor, shares: Tensor, more: dict[str, Any]
    ) -> Tensor:
        row_share, pair_share = shares
        loss, shards = self.bundle_loss, self._shard_count
        strength = margin_strength(loss, self._train_batch_size * shards)
        margin_share = strength if is_summed(loss) else pair_share
        # The step's loss is the sum over shards of a mean over rows and a term linear in the
        # weights. Trainer averages over the shards, so each is scaled up by their number.
        weights = weights * torch.where(row_share > 0, margin_share / row_share, 0)
        value = loss(logits, labels, weights, **more) * row_share * shards
        shares = torch.stack([row_share, row_share, pair_share]) * shards
        self._unlogged.append(torch.stack(reported_parts(loss, logits, labels, weights)) * shares)
        return value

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
    with_overlaps: bool = False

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
        weights = pair_weights(keys, hypotheses, labels)
        return {
            **self.collate(features),
            **({"overlaps": pair_overlaps(hypotheses, weights)} if self.with_overlaps else {}),
            "labels": torch.tensor(labels),
            "pair_weights": weights,
            "shares": torch.tensor([shard.row_share, shard.pair_share]),
        }


def _bundle_columns(data: Any, classes: int) -> tuple[list[str], list[str], list[int]]:
    if not hasattr(data, "__len__") or len(data) == 0:
        raise InputError(
            "BundleTrainer needs a train_dataset with rows and a length, not a stream."
        )
    # A Dataset's format or transform may hide the text, and may make the labels.
    is_dataset = hasattr(data, "with_format")
    stored = data.with_format(None) if is_dataset else data
    first = {**stored[0], **data[0]}
    names = ["bundle_id" if "bundle_id" in first else "premise", "hypothesis"]
    names.append("labels" if "labels" in first else "label")
    if missing := [name for name in names if name not in first]:
        raise InputError(
            f"train_dataset lacks {' and '.join(missing)}. Keep premise, hypothesis and label "
            "when you tokenise: leave them out of remove_columns."
        )
    if is_dataset and data.format["type"] != "custom":
        rows = iter(stored.select_columns(names))
    else:
        rows = ({**stored[n], **data[n]} if is_dataset else data[n] for n in range(len(data)))
    keys, hypotheses, labels = [], [], []
    for number, row in enumerate(rows):
        group, hypothesis, label = (_scalar(row[name]) for name in names)
        if not isinstance(label, Integral) or not 0 <= int(label) < classes:
            raise InputError(
                f"Row {number} of train_dataset has the label {label!r}, not a number from 0 to "
                f"{classes - 1}. Filter out unlabelled rows, and map names to numbers."
            )
        keys.append(str(group))
        hypotheses.append(str(hypothesis))
        labels.append(int(label))
    return keys, hypotheses, labels


def _undeclared_classes(data: Any, own: list[str]) -> list[str] | None:
    """The names of a `ClassLabel`, if they can be matched with the model's `own`."""
    features = getattr(data, "features", None) or {}
    names = getattr(features.get("labels", features.get("label")), "names", [])
    if len(names) == 2 and len(own) == 3 and as_nli(names) and as_nli(own):
        return names
    columns = matching_columns(names, own) or matching_columns(
        as_nli(names) or (), as_nli(own) or own
    )
    if columns and columns != sorted(columns):
        raise InputError(
            f"train_dataset numbers its classes {', '.join(names)}, but the model "
            f"{', '.join(own)}, so it would learn swapped classes. Give BundleTrainer "
            f"classes={names} to match them by name, or classes={own} if the numbers are the "
            "model's."
        )
    return names if columns else None


def _class_map(classes: Sequence[str], own: list[str]) -> Callable[[Tensor], Tensor] | None:
    """What turns the model's logits into those of `classes`, or None if they are so already."""
    of_data, of_model = as_nli(classes) or classes, as_nli(own) or own
    if as_nli(classes) and as_nli(own) and len(classes) < len(own):
        entailment, is_first = of_model.index(CLASSES[0]), of_data[0] == CLASSES[0]
        return lambda logits: two_way_logits(logits, entailment)[:, [0, 1] if is_first else [1, 0]]
    if (columns := matching_columns(of_data, of_model)) is None:
        if numbered(own) and len(classes) == len(own):
            return None
        raise InputError(f"{option('classes')} do not match the model's, {quoted(', '.join(own))}.")
    return None if columns == sorted(columns) else lambda logits: logits[:, columns]


def _refuse_unnamed_two_way(labels: list[int], own: list[str]) -> None:
    if (
        len(own) == 3
        and as_nli(own)
        and {*labels} == {0, 1}
        and len(labels) >= ENOUGH_FOR_ALL_CLASSES
    ):
        raise InputError(
            "train_dataset has only the labels 0 and 1, and the model has three classes. Say what "
            "the numbers mean: give BundleTrainer classes=['entailment', 'not_entailment'], in "
            f"their order, or classes={own} if they are the model's."
        )


def _scalar(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value
