"""Doing whatever a run folder still lacks: training, then predicting."""

import platform
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pandas as pd
import torch

from pbcl.atomic import atomically
from pbcl.data.pairs import COLUMNS
from pbcl.data.prediction_files import save_predictions
from pbcl.data.writing import write_table
from pbcl.messages import InputError, notice
from pbcl.study.folder import RunFolder
from pbcl.study.profiles import ARMS, BASELINE
from pbcl.training import models
from pbcl.training.devices import choose_device, choose_precision, describe_hardware, take_turns
from pbcl.training.inference import predict_tokens
from pbcl.training.loop import Stage, train
from pbcl.training.recipe import Recipe
from pbcl.training.tokens import Tokens, tokenize

LIBRARIES = ("pbcl", "torch", "transformers", "tokenizers", "numpy", "nltk")


@dataclass
class Stages:
    folder: RunFolder
    manifest: dict[str, Any]
    splits: dict[str, pd.DataFrame]
    recipe: Recipe
    device_name: str | None
    capture: bool

    def __post_init__(self) -> None:
        self.settings = self.manifest["settings"]
        self.device = choose_device(self.device_name)
        if self.capture and choose_precision(self.device) != torch.bfloat16:
            notice("Capture needs a CUDA GPU of capability 8.0 or more, so this run is eager.")
            self.capture = False
        name = self.settings["model"]
        self.tokenizer = models.load_tokenizer(name)
        self._first_model(seed=0)  # a model that cannot be used must not leave a folder behind
        self.limit = models.token_limit(name, self.tokenizer)
        self.tokens = {split: self._tokenize(split, pairs) for split, pairs in self.splits.items()}
        for split, tokens in self.tokens.items():
            self.manifest["data"][split]["truncated"] = tokens.truncated
            if tokens.truncated:
                notice(f"{split}: rows too long for the model ({tokens.truncated:,}) are cut.")

    def complete(self, unfinished: dict[int, list[str]], jobs: int) -> None:
        """Work through the seeds `jobs` at a time, so that a run cut short has finished ones."""
        self.folder.write_manifest(self.manifest)
        for split, pairs in self.splits.items():
            if details := [name for name in pairs if name not in COLUMNS]:
                write_table(pairs[details], self.folder.details(split))
        seeds = list(unfinished)
        for start in range(0, len(seeds), jobs):
            group = seeds[start : start + jobs]
            later = [(arm, seed) for seed in group for arm in unfinished[seed] if arm != BASELINE]
            self._together([(BASELINE, seed) for seed in group], jobs)
            self._together(later, jobs)

    def _together(self, stages: Sequence[tuple[str, int]], jobs: int) -> None:
        take_turns((self._complete(arm, seed) for arm, seed in stages), jobs, self.device)

    def _tokenize(self, split: str, pairs: pd.DataFrame) -> Tokens:
        longest = min(self.limit, self.recipe.max_length) if split == "train" else self.limit
        return tokenize(self.tokenizer, pairs, longest, self.device)

    def _tokens(self, arm: str, split: str) -> Tokens:
        if ARMS[arm].hypothesis_only:
            return self._tokenize(split, self.splits[split].assign(premise=""))
        return self.tokens[split]

    def _first_model(self, seed: int) -> Any:
        if self.settings["fine_tuned"]:
            return models.trained_classifier(self.settings["model"], self.settings["classes"])
        return models.new_classifier(self.settings["model"], seed)

    def _complete(self, arm: str, seed: int) -> Iterator[None]:
        predicted = any(self.folder.predictions(arm, seed, split).exists() for split in self.splits)
        if not predicted and not self.folder.model(arm, seed).exists():
            yield from self._train(arm, seed)
        shutil.rmtree(self.folder.checkpoints(arm, seed), ignore_errors=True)
        model = None
        for split, pairs in self.splits.items():
            path = self.folder.predictions(arm, seed, split)
            if split != "train" and not path.exists():
                if model is None:
                    model = self._saved(arm, seed)
                started = time.monotonic()
                predictions = predict_tokens(
                    model, pairs, self._tokens(arm, split), f"{arm} on {split}"
                )
                record = self.manifest["stages"][f"seed-{seed}/{arm}"]
                record["prediction_seconds"][split] = round(time.monotonic() - started, 2)
                self.folder.write_manifest(self.manifest)
                save_predictions(predictions, path)

    def _saved(self, arm: str, seed: int) -> Any:
        # Training it again might give another model than the one behind its stored results.
        if not self.folder.model(arm, seed).exists():
            raise InputError(
                f"{self.folder.path} lacks the weights of {arm}, seed {seed}, so nothing can be "
                "added to it. Go on in the folder that trained it, or in a new one."
            )
        return models.trained_classifier(str(self.folder.model(arm, seed))).to(self.device)

    def _train(self, arm: str, seed: int) -> Iterator[None]:
        first = not ARMS[arm].from_baseline
        model = self._first_model(seed).to(self.device) if first else self._saved(BASELINE, seed)
        steps, seconds = 0, 0.0
        if not (first and self.settings["fine_tuned"]):
            log = yield from train(
                model,
                self.splits["train"],
                self._tokens(arm, "train"),
                Stage(arm, ARMS[arm], self.recipe, seed, number=0 if first else 1),
                self.folder.checkpoints(arm, seed),
                self.capture,
            )
            write_table(log, self.folder.log(arm, seed))
            steps, seconds = int(log["step"].iloc[-1]), float(log["seconds"].iloc[-1])
        self.manifest["stages"][f"seed-{seed}/{arm}"] = {
            "arm": arm,
            "seed": seed,
            "steps": steps,
            "training_seconds": round(seconds, 2),
            "prediction_seconds": {},
            "finished": datetime.now(UTC).isoformat(timespec="seconds"),
            "hardware": describe_hardware(self.device) | {"capture": self.capture},
            "versions": {"python": platform.python_version()} | _versions(),
        }
        self.folder.write_manifest(self.manifest)
        with atomically(self.folder.model(arm, seed)) as draft:
            models.save_classifier(model, self.tokenizer, draft)


def _versions() -> dict[str, str]:
    versions = {}
    for library in LIBRARIES:
        try:
            versions[library] = version(library)
        except ModuleNotFoundError:  # importable from a folder, but not installed
            versions[library] = "unknown"
    return versions
