"""Training and scoring the stages that a run folder lacks. A stage is one arm with one seed."""

import shutil
import time
from dataclasses import fields
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

import pandas as pd
import torch

from pbcl.classes import CLASSES
from pbcl.data.hub import TINY
from pbcl.data.named import NAMES
from pbcl.data.prediction_files import save_predictions
from pbcl.data.sampling import draw_bundles
from pbcl.data.writing import write_table
from pbcl.errors import InputError, notice, option
from pbcl.study.arms import BASELINE
from pbcl.study.inputs import is_two_class, model_fingerprint, own_rows
from pbcl.study.manifest import stages_in
from pbcl.study.store import PAIR_COLUMNS, RunFolder, stage_key
from pbcl.support.atomic import atomically
from pbcl.training import devices, fast, frozen, models
from pbcl.training.batches import Stage
from pbcl.training.checkpoints import Checkpoints
from pbcl.training.inference import nli_predictions, predict_logits, refuse_long_pairs
from pbcl.training.loop import train
from pbcl.training.network import WholeModel
from pbcl.training.recipe import Arm, Recipe
from pbcl.training.tokens import Tokens, tokenize


class Rows(NamedTuple):
    """Which rows a stage meets. Stages with equal `Rows` share their tokens and encodings."""

    split: str
    drawn_by: int | None  # the seed, if each seed draws its own
    changed_by: str | None  # the arm, if it has a function for its rows
    hypothesis_only: bool


class StageRunner:
    """A stage is finished once the manifest records it, and is then never trained again."""

    def __init__(
        self,
        folder: RunFolder,
        arms: dict[str, Arm],
        splits: dict[str, pd.DataFrame],
        device: str | None,
        jobs: int,
        capture: bool,
    ) -> None:
        self.folder, self.settings = folder, folder.manifest["settings"]
        self.arms, self.splits, self.jobs = arms, splits, jobs
        self.recipe = Recipe(**{one.name: self.settings[one.name] for one in fields(Recipe)})
        self.device, self.fast = devices.choose_device(device), self.settings["fast"]
        self.precision = devices.choose_precision(self.device, self.settings["precision"])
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
        self._pairs = lru_cache(maxsize=64)(self._choose_pairs)
        self._tokens = lru_cache(maxsize=64)(self._tokenize)
        self._encoder = lru_cache(maxsize=1)(self._new_encoder)
        self._encodings = lru_cache(maxsize=len(splits) + 1)(self._encode)

    def complete(self, stages: list[tuple[str, int]], scored: list[str]) -> None:
        """Work through the seeds `jobs` at a time, so that a run cut short has finished ones."""
        seeds = list(dict.fromkeys(seed for _, seed in stages))
        for arm, seed in dict(reversed(stages)).items():  # bad rows are refused before any training
            self._pairs(self._rows(arm, seed, "train"))
            for split in scored:
                self._tokens(self._rows(arm, seed, split))
        self.folder.save_manifest()
        for split in scored:
            if details := [name for name in self.splits[split] if name not in PAIR_COLUMNS]:
                write_table(self.splits[split][details], self.folder.details(split))

        def job(arm: str, seed: int) -> fast.Job:
            if not self._is_finished(arm, seed):
                yield from self._train(arm, seed)
            Checkpoints(self.folder.checkpoints(arm, seed)).remove()
            self._score(arm, seed, scored)

        for start in range(0, len(seeds), self.jobs):
            group = [stage for stage in stages if stage[1] in seeds[start : start + self.jobs]]
            for is_baseline in (True, False):
                jobs = (job(arm, seed) for arm, seed in group if (arm == BASELINE) == is_baseline)
                fast.run_jobs(jobs, self.jobs, self.device)

    def _is_finished(self, arm: str, seed: int) -> bool:
        """A recorded stage is unfinished only if its weights and all its results are lost."""
        if (arm, seed) not in stages_in(self.folder.manifest):
            return False
        if any(self.folder.is_scored(arm, seed, split) for split in self.folder.manifest["data"]):
            return True
        try:
            whole_model(self.folder, arm, seed)
        except InputError:
            return False
        return True

    def _train(self, arm: str, seed: int) -> fast.Job:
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
            log = yield from train(network, pairs, stage, checkpoints, self.precision, capture)
        except InputError as error:
            Checkpoints(checkpoints).remove()
            raise InputError(f"{arm}, seed {seed}: {error}") from None

        for of_lost_model in folder.stage(arm, seed).glob("*.parquet"):
            of_lost_model.unlink()
        shutil.rmtree(folder.model(arm, seed), ignore_errors=True)
        write_table(log, folder.log(arm, seed))
        if trains_head:
            network.save(folder.head(arm, seed))
        else:
            with atomically(folder.model(arm, seed)) as draft:
                models.save_classifier(network.finish(), self.tokenizer, draft)
        steps, seconds = int(log["step"].iloc[-1]), round(float(log["seconds"].iloc[-1]), 2)
        done = {"steps": steps, "rows": len(pairs), "training_seconds": seconds}
        self._record(arm, seed, log.attrs["captured"], **done)

    def _record(self, arm: str, seed: int, capture: bool, **done: Any) -> None:
        hardware = devices.describe_hardware(self.device, self.precision)
        self.folder.manifest["stages"][stage_key(arm, seed)] = {
            "arm": arm,
            "seed": seed,
            **done,
            "prediction_seconds": {},
            "finished": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "hardware": hardware | {"capture": capture},
            "versions": devices.library_versions(),
        }
        self.folder.save_manifest()

    def _score(self, arm: str, seed: int, splits: list[str]) -> None:
        folder, record = self.folder, self.folder.manifest["stages"][stage_key(arm, seed)]
        is_head = self.settings["frozen"] and (arm == BASELINE or self._trains_head(arm))
        model = cache(lambda: whole_model(folder, arm, seed).to(self.device))
        for split in splits:
            if folder.is_scored(arm, seed, split) or self._copy_given(arm, seed, split):
                continue
            started, name = time.monotonic(), f"{arm} on {split}"
            rows = self._rows(arm, seed, split)
            if is_head:
                head = self._baseline_head(seed, rows)
                if arm != BASELINE:
                    frozen.load_head(head.module, folder.head(arm, seed))
                logits, order = head.all_logits(), head.classes
            else:
                logits = predict_logits(model(), self._tokens(rows), name, self.fast)
                order = models.class_order(model())
            record["prediction_seconds"][split] = round(time.monotonic() - started, 2)
            predictions = nli_predictions(logits, order, self.splits[split], name)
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
        # The tiny stand-in spells most words out, so even some rows of the named sets overflow.
        if not is_training and not (
            self.settings["model"] == TINY and pairs.attrs["source"] in NAMES
        ):
            refuse_long_pairs(pairs, tokens, limit)
        if not rows.hypothesis_only and not rows.changed_by:
            self.folder.manifest["data"][rows.split]["truncated"] = tokens.truncated
        if tokens.truncated:
            fix = f" A greater {option('max_length')} keeps more." if limit < self.limit else ""
            notice(f"{rows.split}: rows over {limit} tokens ({tokens.truncated:,}) are cut.{fix}")
        return tokens

    def _baseline_head(self, seed: int, rows: Rows) -> frozen.Head:
        owner = None if self.settings["fine_tuned"] else seed  # a given baseline serves all seeds
        return frozen.Head(self._encoder(owner).model, self._encodings(owner, rows))

    def _new_encoder(self, seed: int | None) -> frozen.Encoder:
        if seed is None:
            model, home = first_model(self.settings, 0), self.folder.path
        else:
            model, home = (
                whole_model(self.folder, BASELINE, seed),
                self.folder.stage(BASELINE, seed),
            )
        return frozen.Encoder(model.to(self.device), home / "encodings", self.fast)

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
        try:
            return models.trained_classifier(str(folder.model(arm, seed)))
        except InputError as error:  # a synced drive can lose a file's end
            lost = folder.stage(arm, seed).parent if arm == BASELINE else folder.stage(arm, seed)
            raise InputError(f"{error} To train it again, delete {lost}.") from None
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
