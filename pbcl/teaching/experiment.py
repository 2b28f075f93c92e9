"""The reader's own three models, kept on disk from Chapter 2 to Chapter 5.

A model's folder is named after all that made it, and lies inside the folder of the model that it
started from. Beside the folders of one arm, a text file names the one in use.
"""

import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.classes import CLASSES
from pbcl.data.pairs import load_pairs
from pbcl.data.sampling import sample_bundles
from pbcl.errors import InputError, quoted
from pbcl.predictions import Predictions
from pbcl.study.arms import BASELINE, PAPER_ARMS
from pbcl.study.captions import CAVEATS
from pbcl.study.experiment import run
from pbcl.study.inputs import model_fingerprint
from pbcl.study.profiles import PROFILES
from pbcl.study.store import rows_fingerprint, runs_home
from pbcl.support.atomic import atomically
from pbcl.teaching.opening import in_turn, reachable
from pbcl.teaching.output import say
from pbcl.teaching.sizes import chosen_size, forecast

Trained = tuple[Any, Any, Any]  # a model, its tokenizer, and the rows of its log


class Experiment:
    """The encoder, rows and rate of one size, and the models that were trained at that size."""

    def __init__(self, size: str | None = None) -> None:
        _hide_library_notices()
        self.size = chosen_size(size)
        self._profile = PROFILES[self.size]
        self.encoder, self._data = reachable(self._profile.model), reachable("snli")
        self.learning_rate = self._profile.learning_rate
        name = f"{self.size}_{Path(self.encoder).name}_{self._data}"
        self.path = runs_home() / "chapters" / name
        rows = len(self.pairs("train"))
        say(
            f"Your size is **{self.size}**: {Path(self.encoder).name} on {rows:,} training rows, "
            f"at a learning rate of {self.learning_rate:g}. Training all three models, once, takes "
            f"{forecast(rows, PAPER_ARMS)}. {CAVEATS.get(self.encoder, '')}"
        )

    def pairs(self, split: str) -> pd.DataFrame:
        """This size's rows of a split, in whole bundles."""
        return sample_bundles(load_pairs(f"{self._data}-{split}"), self._profile.rows.get(split))

    def keep(
        self,
        name: str,
        train: Callable[..., Trained],
        start: str | Path,
        pairs: pd.DataFrame,
        **options: Any,
    ) -> Path:
        """The folder of the model that `train(start, pairs, **options)` makes, trained only once.

        A change to an argument, to `train`, or to anything in the notebook that it uses, makes
        another model. The earlier one stays on disk.
        """
        from pbcl import bundling, loss, weighting  # these lines need torch
        from pbcl.teaching.notebook_code import digest
        from pbcl.training.models import save_classifier

        # Imported functions count by name alone, so the paper's equations are added in full.
        equations = [inspect.getsource(module) for module in (bundling, weighting, loss)]
        weights = model_fingerprint(str(start)) or str(start)
        key = digest(train, options, weights, rows_fingerprint(pairs), equations)
        folder = (self.path if name == BASELINE else self._own(start)) / f"{name}-{key}"
        if folder.exists():
            print(f"Nothing has changed since your {name} model was trained, so it is reused.")
        else:
            model, tokenizer, log = train(start, pairs, **options)
            with atomically(folder) as draft:
                save_classifier(model, tokenizer, draft)
                pd.DataFrame(log).to_csv(draft / "log.csv", index=False)
        with atomically(folder.parent / f"{name}.txt") as draft:
            draft.write_text(folder.name, "utf-8")
        return folder

    def models(self, *names: str) -> list[Path]:
        """The folders of these models. Those that are lacking are made first."""
        needed = dict.fromkeys([BASELINE, *names])
        with in_turn():
            if lacking := [name for name in needed if not self._find(name)]:
                self._make(lacking)
        return [folder for name in names if (folder := self._find(name))]

    def predictions(self, name: str, split: str = "test") -> Predictions:
        """What `pbcl.predict` gives for a model on this size's rows. It too is computed once."""
        (folder,), pairs = self.models(name), self.pairs(split)
        logits = folder / f"{split}-{rows_fingerprint(pairs)}.npy"
        if not logits.exists():
            from pbcl.training.inference import predict  # it needs torch

            with atomically(logits) as draft:
                np.save(draft, predict(folder, pairs).logits)
        texts = {"premises": pairs["premise"], "hypotheses": pairs["hypothesis"]}
        source = f"Your {name} model, scored on {len(pairs):,} rows of {self._data}-{split}"
        return Predictions(np.load(logits), pairs["label"], CLASSES, **texts, source=source)

    def _find(self, name: str) -> Path | None:
        parent = self.path if name == BASELINE else self._find(BASELINE)
        if parent is None or not (in_use := parent / f"{name}.txt").exists():
            return None
        folder = parent / in_use.read_text("utf-8")
        return folder if folder.exists() else None

    def _own(self, start: str | Path) -> Path:
        if Path(start).resolve().parent != self.path.resolve():
            raise InputError(
                f"{start} is not a baseline of the size {self.size}. Run the cells above again."
            )
        return Path(start)

    def _make(self, lacking: list[str]) -> None:
        if unknown := [name for name in lacking if name not in PAPER_ARMS]:
            raise InputError(f"You have trained no model {quoted(unknown[0])} from your baseline.")
        pairs = self.pairs("train")
        time = forecast(len(pairs), lacking)
        say(
            f"**You have no {' or '.join(lacking)} model of this size yet.** The package now "
            f"trains what is lacking, by the recipe of Chapters 2 and 3, which takes {time}. "
            "If it is stopped, it goes on where it was."
        )
        few = self.pairs("validation").head(32)  # only the models are wanted
        data: dict[str, Any] = {"train": pairs, "validation": few, "test": few, "rows": "all"}
        for name in lacking:
            start = self._find(BASELINE) or self.encoder
            given: dict[str, Any] = {"model" if name == BASELINE else "baseline": start}
            trained = run(self.size, arms=[name], evaluate=["validation"], **given, **data)
            self.keep(name, _load, start, pairs, folder=str(trained.model_path(name)))


def how_sure(predictions: Predictions) -> str:
    """Mean confidence against accuracy, in words. A gap within two standard errors gets no name."""
    excess = 100 * (predictions.confidence - predictions.correct)
    gap = excess.mean()
    if abs(gap) < 2 * excess.std() / np.sqrt(len(excess)):
        return f"**not clearly over- or underconfident** (a gap of {gap:+z.1f} points)"
    return f"**{'over' if gap > 0 else 'under'}confident by {abs(gap):.1f} points**"


def _load(start: str | Path, pairs: pd.DataFrame, folder: str) -> Trained:
    from pbcl.training import models  # it needs torch

    return models.load_classifier(folder), models.load_tokenizer(folder), []


def _hide_library_notices() -> None:
    """Such as the report that a new head is untrained, which is the point of fine-tuning."""
    from transformers.utils import logging as transformers_logging

    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
