"""Training and scoring the stages that a run folder lacks. A stage is one arm with one seed."""

import platform
import shutil
import time
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache, lru_cache, partial
from importlib.metadata import version
from typing import Any, NamedTuple

import pandas as pd
import torch
from safetensors import SafetensorError, safe_open

from pbcl.classes import CLASSES
from pbcl.data.prediction_files import save_predictions
from pbcl.data.sampling import draw_bundles
from pbcl.data.writing import write_table
from pbcl.errors import InputError, notice, option
from pbcl.study.arms import BASELINE
from pbcl.study.inputs import is_two_class, model_fingerprint, own_rows
from pbcl.study.manifest import stages_in
from pbcl.study.store import PAIR_COLUMNS, RunFolder, stage_key
from pbcl.support.atomic import atomically
from pbcl.training import fast, frozen, models
from pbcl.training.batches import Stage
from pbcl.training.checkpoints import Checkpoints
from pbcl.training.devices import choose_device, choose_precision, describe_hardware
from pbcl.training.inference import nli_predictions, predict_logits
from pbcl.training.loop import train
from pbcl.training.network import WholeModel
from pbcl.training.recipe import Arm, Recipe
from pbcl.training.tokens import Tokens, tokenize

LIBRARIES = ("pbcl", "torch", "transformers", "tokenizers", "numpy", "nltk")


class Rows(NamedTuple):
    """Which rows a stage meets. Stages with equal `Rows` share their tokens and encodings."""

    split: str
    drawn_by: int | None  # the seed, if each seed draws its own
    changed_by: str | None  # the arm, if it has a function for its rows
    hypothesis_only: bool


class StageRunner:
    """`may_replace` allows results whose weights are lost to be made again."""

    def __init__(
        self,
        folder: RunFolder,
        arms: dict[str, Arm],
        splits: dict[str, pd.DataFrame],
        device: str | None,
        jobs: int,
        capture: bool,
        may_replace: bool = False,
    ) -> None:
        self.folder, self.settings = folder, folder.manifest["settings"]
        self.arms, self.splits, self.jobs, self.may_replace = arms, splits, jobs, may_replace
        self.recipe = Recipe(**{one.name: self.settings[one.name] for one in fields(Recipe)})
        self.device, self.fast = choose_device(device), self.settings["fast"]
        self.precision = choose_precision(self.device, self.settings["precision"])
        self.tokenizer = models.load_tokenizer(name := self.settings["model"], to_train=True)
        # A model that cannot be used must not leave a folder behind.
        first = first_model(self.settings, seed=0)
        self.capture = capture and fast.can_capture(first, self.device, self.precision, jobs)
        self.limit = models.token_limit(first.config, self.tokenizer)
        if len(models.class_order(first)) < len(CLASSES) and not is_two_class(splits["train"]):
            raise InputError(
                f"{name} has two classes, and the training rows have three. Map neutral and "
                f"contradiction to not_entailment with {option('labels')}."
            )
        if self.settings["frozen"]:
            frozen.head_of(first)
            self._given = first.to(self.device) if self.settings["fine_tuned"] else None
        self._pairs = lru_cache(maxsize=64)(self._choose_pairs)
        self._tokens = lru_cache(maxsize=64)(self._tokenize)
        self._encoder = lru_cache(maxsize=1)(self._new_encoder)
        self._encodings = lru_cache(maxsize=len(splits) + 1)(self._encode)

    def complete(self, stages: list[tuple[str, int]], scored: list[str]) -> None:
        """Work through the seeds `jobs` at a time, so that a run cut short has finished ones."""
        self.folder.save_manifest()
        for split in scored:
            if details := [name for name in self.splits[split] if name not in PAIR_COLUMNS]:
                write_table(self.splits[split][details], self.folder.details(split))

        def job(arm: str, seed: int) -> None:
            if self._needs_training(arm, seed):
                self._train(arm, seed)
            Checkpoints(self.folder.checkpoints(arm, seed)).remove()
            self._score(arm, seed, scored)

        seeds = list(dict.fromkeys(seed for _, seed in stages))
        for start in range(0, len(seeds), self.jobs):
            group = seeds[start : start + self.jobs]
            baselines = [(BASELINE, seed) for seed in group if BASELINE in self.arms]
            others = [(arm, seed) for arm, seed in stages if seed in group and arm != BASELINE]
            for some in (baselines, others):
                fast.run_jobs((partial(job, *one) for one in some), self.jobs, self.device)

    def _needs_training(self, arm: str, seed: int) -> bool:
        recorded = stages_in(self.folder.manifest)
        if (arm, seed) not in recorded:
            return True
        if self._is_given(arm) or has_whole_weights(self.folder, arm, seed):
            return False
        if not any(self.folder.is_scored(arm, seed, split) for split in self.splits):
            return True
        # Training it again might give another model than the one behind its stored results.
        others_start_from_it = arm == BASELINE and any(a != arm and s == seed for a, s in recorded)
        return self.may_replace and not others_start_from_it

    def _train(self, arm: str, seed: int) -> None:
        if self._is_given(arm):
            self._record(arm, seed, False, steps=0, training_seconds=0.0)
            return
        stage, folder = Stage(arm, self.arms[arm], self.recipe, seed), self.folder
        rows, checkpoints = self._rows(arm, seed, "train"), folder.checkpoints(arm, seed)
        network: Any
        if trains_head := self._trains_head(arm):
            network = self._baseline_head(seed, rows)
        else:
            if stage.arm.from_baseline:
                start = whole_model(folder, BASELINE, seed)
            else:
                start = first_model(self.settings, seed)
            network = WholeModel(start.to(self.device), self._tokens(rows), self.fast)
        # A graph would freeze whatever a user's loss does in Python.
        capture = self.capture and not trains_head and stage.arm.loss is None
        pairs = self._pairs(rows)
        try:
            log = train(network, pairs, stage, checkpoints, self.precision, capture)
        except InputError as error:
            Checkpoints(checkpoints).remove()
            raise InputError(f"{arm}, seed {seed}: {error}") from None

        for of_lost_model in folder.stage(arm, seed).glob("*.parquet"):
            of_lost_model.unlink()
        shutil.rmtree(folder.model(arm, seed), ignore_errors=True)
        write_table(log, folder.log(arm, seed))
        steps, seconds = int(log["step"].iloc[-1]), round(float(log["seconds"].iloc[-1]), 2)
        self._record(
            arm, seed, log.attrs["captured"], steps=steps, rows=len(pairs), training_seconds=seconds
        )
        if trains_head:
            network.save(folder.head(arm, seed))
        else:
            with atomically(folder.model(arm, seed)) as draft:
                models.save_classifier(network.finish(), self.tokenizer, draft)

    def _record(self, arm: str, seed: int, capture: bool, **done: Any) -> None:
        self.folder.manifest["stages"][stage_key(arm, seed)] = {
            "arm": arm,
            "seed": seed,
            **done,
            "prediction_seconds": {},
            "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "hardware": describe_hardware(self.device, self.precision) | {"capture": capture},
            "versions": _versions(),
        }
        self.folder.save_manifest()

    def _score(self, arm: str, seed: int, splits: list[str]) -> None:
        folder, record = self.folder, self.folder.manifest["stages"][stage_key(arm, seed)]
        is_head = self.settings["frozen"] and (arm == BASELINE or self._trains_head(arm))
        model = cache(lambda: whole_model(folder, arm, seed).to(self.device))
        for split in splits:
            if folder.is_scored(arm, seed, split) or self._copy_given(arm, seed, split):
                continue
            started, rows, name = (
                time.monotonic(),
                self._rows(arm, seed, split),
                f"{arm} on {split}",
            )
            if is_head:
                head = self._baseline_head(seed, rows)
                if arm != BASELINE:
                    frozen.load_head(head.module, folder.head(arm, seed))
                logits, order = head.all_logits(), head.classes
            else:
                logits = predict_logits(model(), self._tokens(rows), name, self.fast)
                order = models.class_order(model())
            record["prediction_seconds"][split] = round(time.monotonic() - started, 2)
            pairs = self.splits[split]
            is_hans = pairs.attrs["source"] == "hans-validation"
            predictions = nli_predictions(logits, order, pairs, name, by_highest=is_hans)
            save_predictions(predictions, folder.predictions(arm, seed, split))
        folder.save_manifest()

    def _copy_given(self, arm: str, seed: int, split: str) -> bool:
        """A given baseline is the same model for every seed, so it is scored once."""
        for _, other in stages_in(self.folder.manifest) if self._is_given(arm) else ():
            if self.folder.is_scored(arm, other, split):
                with atomically(self.folder.predictions(arm, seed, split)) as draft:
                    shutil.copyfile(self.folder.predictions(arm, other, split), draft)
                return True
        return False

    def _is_given(self, arm: str) -> bool:
        return arm == BASELINE and self.settings["fine_tuned"]

    def _trains_head(self, arm: str) -> bool:
        is_last_stage = self.settings["fine_tuned"] or self.arms[arm].from_baseline
        return self.settings["frozen"] and is_last_stage

    def _rows(self, arm: str, seed: int, split: str) -> Rows:
        own, is_training = self.arms[arm], split == "train"
        drawn_by = seed if is_training and self.settings["redraw"] else None
        return Rows(split, drawn_by, arm if is_training and own.rows else None, own.hypothesis_only)

    def _choose_pairs(self, rows: Rows) -> pd.DataFrame:
        pairs = self.splits[rows.split]
        if rows.drawn_by is not None:
            count = self.folder.manifest["data"]["train"]["rows"]
            pairs = draw_bundles(pairs, count, rows.drawn_by)
        if rows.changed_by is not None:
            pairs = own_rows(rows.changed_by, self.arms[rows.changed_by], pairs, self.splits)
        return pairs

    def _tokenize(self, rows: Rows) -> Tokens:
        pairs, is_training = self._pairs(rows), rows.split == "train"
        limit = min(self.limit, self.recipe.max_length) if is_training else self.limit
        premises = [""] * len(pairs) if rows.hypothesis_only else pairs["premise"].tolist()
        tokens = tokenize(self.tokenizer, [premises, pairs["hypothesis"]], limit)
        if not rows.hypothesis_only and not rows.changed_by:
            self.folder.manifest["data"][rows.split]["truncated"] = tokens.truncated
        if tokens.truncated:
            cure = f" A greater {option('max_length')} keeps more." if limit < self.limit else ""
            notice(f"{rows.split}: rows over {limit} tokens ({tokens.truncated:,}) are cut.{cure}")
        return tokens

    def _baseline_head(self, seed: int, rows: Rows) -> frozen.Head:
        owner = None if self.settings["fine_tuned"] else seed
        return frozen.Head(self._encoder(owner).model, self._encodings(owner, rows))

    def _new_encoder(self, seed: int | None) -> frozen.Encoder:
        if seed is None:
            return frozen.Encoder(self._given, self.folder.path / "encodings", self.fast)
        model = whole_model(self.folder, BASELINE, seed).to(self.device)
        return frozen.Encoder(model, self.folder.stage(BASELINE, seed) / "encodings", self.fast)

    def _encode(self, seed: int | None, rows: Rows) -> torch.Tensor:
        return self._encoder(seed)(self._tokens(rows), rows.split)


def first_model(settings: dict[str, Any], seed: int) -> Any:
    """What the run starts from."""
    if settings["fine_tuned"]:
        return models.trained_classifier(settings["model"], settings["classes"])
    return models.new_classifier(settings["model"], seed)


def whole_model(folder: RunFolder, arm: str, seed: int) -> Any:
    """A stage's model, whether it is stored whole, as a head, or was given."""
    settings = folder.manifest["settings"]
    if folder.model(arm, seed).exists():
        return models.trained_classifier(str(folder.model(arm, seed)))
    if arm == BASELINE and settings["fine_tuned"]:
        if model_fingerprint(settings["model"]) != settings["model_fingerprint"]:
            raise InputError(f"{settings['model']} is gone or has changed since this run used it.")
        return first_model(settings, seed)
    if not folder.head(arm, seed).exists():
        raise InputError(
            f"{folder.path} lacks the weights of {arm}, seed {seed}. Use the folder that trained "
            "it, or a new one."
        )
    model = whole_model(folder, BASELINE, seed)
    frozen.load_head(frozen.head_of(model), folder.head(arm, seed))
    return model


def save_whole_model(folder: RunFolder, arm: str, seed: int) -> None:
    model = whole_model(folder, arm, seed)
    tokenizer = models.load_tokenizer(folder.manifest["settings"]["model"])
    with atomically(folder.model(arm, seed)) as draft:
        models.save_classifier(model, tokenizer, draft)


def has_whole_weights(folder: RunFolder, arm: str, seed: int) -> bool:
    """A synced drive can lose a stage's last files, or their ends."""
    head, model = folder.head(arm, seed), folder.model(arm, seed)
    files = [head] if head.exists() else list(model.glob("*.safetensors"))
    try:
        for file in files:
            with safe_open(file, "pt"):
                pass
    except SafetensorError:
        return False
    return head.exists() or (bool(files) and (model / "config.json").exists())


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        try:
            versions[library] = version(library)
        except ModuleNotFoundError:  # importable from a folder, but not installed
            versions[library] = "unknown"
    return versions
