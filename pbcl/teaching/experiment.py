"""The reader's own three models, kept on disk from Chapter 2 to Chapter 5.

A model's folder is named after its weights, and lies inside that of its baseline. Beside the
folders of one arm, a text file names the one in use.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError, safe_open

import pbcl
from pbcl.classes import CLASSES
from pbcl.data.sampling import sample_bundles
from pbcl.errors import InputError, quoted
from pbcl.study.arms import BASELINE, PAPER_ARMS
from pbcl.study.captions import CAVEATS
from pbcl.study.inputs import model_fingerprint
from pbcl.study.profiles import PROFILES
from pbcl.study.store import rows_fingerprint, runs_home
from pbcl.support.atomic import atomically
from pbcl.teaching.opening import in_turn, reachable
from pbcl.teaching.output import say
from pbcl.teaching.sizes import chosen_size, forecast, remember_size


class Experiment:
    """The encoder, rows and rate of one size, and the models that were trained at that size."""

    def __init__(self, size: str | None = None) -> None:
        self.size = chosen_size(size)
        self._profile = PROFILES[self.size]
        self.encoder, self._data = reachable(self._profile.model), reachable("snli")
        self.learning_rate = self._profile.learning_rate
        self.path = runs_home() / "chapters" / f"{self.size}_{Path(self.encoder).name}_{self._data}"
        rows = len(self.pairs("train"))
        say(
            f"Your size is **{self.size}**: {Path(self.encoder).name} on {rows:,} training rows. "
            f"Its three models train in {forecast(rows)}. {CAVEATS.get(self.encoder, '')}"
        )

    def pairs(self, split: str) -> pd.DataFrame:
        """This size's rows of a split, in whole bundles."""
        pairs = pbcl.load_pairs(f"{self._data}-{split}")
        return sample_bundles(pairs, self._profile.rows.get(split))

    def keep(
        self,
        name: str,
        train: Callable[..., Any],
        start: str | Path,
        pairs: pd.DataFrame,
        reuse: bool = False,
        **options: Any,
    ) -> Path:
        """Save the model, tokenizer and log that `train(start, pairs, **options)` returns.

        With `reuse`, or `PBCL_REUSE=1`, a saved model of that name is taken and nothing is trained.
        """
        if name != BASELINE and Path(start) != self._find(BASELINE):
            raise InputError(f"{start} is no longer your baseline. Run the cells above again.")
        if (reuse or os.environ.get("PBCL_REUSE") == "1") and (folder := self._find(name)):
            print(f"Your saved {name} model is reused, so no edit takes effect.", file=sys.stderr)
        else:
            folder = self._save(name, start, *train(start, pairs, **options))
        if name == BASELINE:
            remember_size(self.size)
        return folder

    def models(self, *names: str) -> list[Path]:
        """The folders of these models. Those that are lacking are made first."""
        with in_turn():
            return [self._find(name) or self._make(name) for name in (BASELINE, *names)][1:]

    def predictions(self, name: str, split: str = "test") -> "pbcl.Predictions":
        """What `pbcl.predict` gives for a model on this size's rows. It is computed once."""
        pairs, (folder,) = self.pairs(split), self.models(name)
        logits = folder / f"{split}-{rows_fingerprint(pairs)}.npy"
        if not logits.exists():
            with atomically(logits) as draft:
                np.save(draft, pbcl.predict(folder, pairs).logits)
        texts = {"premises": pairs["premise"], "hypotheses": pairs["hypothesis"]}
        source = f"Your {name} model on {self._data}-{split}"
        return pbcl.Predictions(np.load(logits), pairs["label"], CLASSES, **texts, source=source)

    def _find(self, name: str) -> Path | None:
        """None if it was never trained, or if a synced drive has lost a part of it."""
        if not (parent := self.path if name == BASELINE else self._find(BASELINE)):
            return None
        try:
            folder = parent / (parent / f"{name}.txt").read_text("utf-8")
            safe_open(folder / "model.safetensors", "numpy")  # it checks the file's length
            sizes = [(folder / file).stat().st_size for file in ("config.json", "tokenizer.json")]
        except (FileNotFoundError, SafetensorError):
            return None
        return folder if all(sizes) else None

    def _save(self, name: str, start: Any, model: Any, tokenizer: Any, log: Any) -> Path:
        """A baseline that comes out as before finds its folder again, with the arms in it."""
        from pbcl.training.models import save_classifier  # it needs torch

        parent = self.path if name == BASELINE else Path(start)
        parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=parent) as scratch:
            save_classifier(model, tokenizer, Path(scratch))
            pd.DataFrame(log).to_csv(Path(scratch, "log.csv"), index=False)
            (folder := parent / f"{name}-{model_fingerprint(scratch)}").mkdir(exist_ok=True)
            for file in list(Path(scratch).iterdir()):
                file.replace(folder / file.name)
        with atomically(parent / f"{name}.txt") as draft:
            draft.write_text(folder.name, "utf-8")
        return folder

    def _make(self, name: str) -> Path:
        from pbcl.training.models import load_classifier, load_tokenizer  # they need torch

        if name not in PAPER_ARMS:
            raise InputError(f"You have trained no model {quoted(name)} from your baseline.")
        start, pairs = self._find(BASELINE) or self.encoder, self.pairs("train")
        say(
            f"**You have no {name} model of this size yet.** The package now trains one, which "
            f"takes {forecast(len(pairs), [name])}. If it is stopped, it goes on where it was."
        )
        few = self.pairs("validation").head(32)  # only the model is wanted
        given: dict[str, Any] = {"train": pairs, "validation": few, "test": few, "rows": "all"}
        given["model" if name == BASELINE else "baseline"] = start
        run = pbcl.run(self.size, arms=[name], evaluate=["validation"], **given)
        log = run.table("training", arms=[name]).rename(columns={"cross_entropy": "loss"})
        folder = str(run.model_path(name))
        return self._save(name, start, load_classifier(folder), load_tokenizer(folder), log)
