"""Reading a run: its predictions, and the tidy tables made from them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from pbcl.analysis.categories import category_errors
from pbcl.analysis.confidence import confidence_ranges, extreme_confidence
from pbcl.analysis.metrics import reliability, score
from pbcl.data.prediction_files import load_predictions
from pbcl.hub import TINY
from pbcl.messages import InputError
from pbcl.predictions import Predictions
from pbcl.study.folder import RunFolder
from pbcl.study.profiles import MINILM

MINILM_CAVEAT = "MiniLM saw SNLI and MNLI sentences in its own sentence-embedding training."

TABLES: dict[str, Callable[[Predictions], pd.DataFrame]] = {
    "metrics": lambda p: pd.DataFrame([score(p) | extreme_confidence(p)]),
    "reliability": reliability,
    "confidence": confidence_ranges,
    "categories": category_errors,
}


def load_run(folder: str | Path) -> "Run":
    """Open a run folder, finished or not. This needs no model, data set or GPU."""
    return Run(folder)


class Run:
    """The results in a run folder, as `run` and `load_run` return them.

    Attributes:
        path: The folder.
        manifest: The contents of its `manifest.json`.
    """

    def __init__(self, folder: str | Path) -> None:
        self._folder = RunFolder(folder)
        self.path = self._folder.path
        self.manifest = self._folder.read_manifest()
        self._loaded: dict[Path, Predictions] = {}

    @property
    def arms(self) -> list[str]:
        """The arms that have predictions."""
        present = {arm for arm, _, _ in self._finished()}
        return [arm for arm in self.manifest["arms"] if arm in present]

    @property
    def seeds(self) -> list[int]:
        """The seeds that have predictions."""
        return sorted({seed for _, seed, _ in self._finished()})

    @property
    def splits(self) -> list[str]:
        """The splits that have predictions, such as `"validation"` and `"anli-r1"`."""
        present = {split for _, _, split in self._finished()}
        return [split for split in self.manifest["data"] if split in present]

    @property
    def notes(self) -> list[str]:
        """What a reader of the results must know, such as what stood in for what."""
        is_minilm = self.manifest["settings"]["model"] == MINILM
        return self.manifest["notes"] + ([MINILM_CAVEAT] if is_minilm else [])

    def predictions(
        self, arm: str, split: str = "validation", seed: int | None = None
    ) -> Predictions:
        """One arm's predictions on one split; by default those of its lowest seed."""
        seed = self._seed(arm, seed, split)
        path = self._folder.predictions(arm, seed, split)
        if path not in self._loaded:
            self._loaded[path] = predictions = load_predictions(path)
            predictions.dropped = self.manifest["data"][split]["dropped"]
            predictions.source = f"{arm} ({self._source([split], [seed])})"
        return self._loaded[path]

    def model_path(self, arm: str, seed: int | None = None) -> Path:
        """The folder of a trained model, for `transformers.pipeline` or `predict`."""
        return self._folder.model(arm, self._seed(arm, seed))

    def table(self, name: str, split: str | None = None) -> pd.DataFrame:
        """A tidy table over all arms and seeds, for one split or all of them.

        `name` is `"metrics"`, `"reliability"`, `"confidence"`, `"categories"` or `"training"`.
        `attrs["source"]` says which model, data and seeds it came from.
        """
        if name == "training":
            return self._logs()
        if name not in TABLES:
            raise InputError(f"There is no table {name!r}. Choose {', '.join(TABLES)} or training.")
        found = [entry for entry in self._finished() if split in (None, entry[2])]
        if not found:
            raise self._lacks(f"predictions on {split or 'any split'}")
        return self._stack(
            [
                (
                    {"arm": arm, "seed": seed, "split": s},
                    TABLES[name](self.predictions(arm, s, seed)),
                )
                for arm, seed, s in found
            ],
            [split] if split else self.splits,
        )

    def __repr__(self) -> str:
        return f"<Run {self.path.name}: arms {self.arms}, seeds {self.seeds}>"

    def _stages(self) -> list[tuple[str, int]]:
        stages = [(stage["arm"], stage["seed"]) for stage in self.manifest["stages"].values()]
        return sorted(stages, key=lambda s: (list(self.manifest["arms"]).index(s[0]), s[1]))

    def _finished(self) -> list[tuple[str, int, str]]:
        return [
            (arm, seed, split)
            for arm, seed in self._stages()
            for split in self.manifest["data"]
            if self._folder.predictions(arm, seed, split).exists()
        ]

    def _seed(self, arm: str, seed: int | None, split: str | None = None) -> int:
        for found_arm, found_seed, found_split in self._finished():
            if found_arm == arm and seed in (None, found_seed) and split in (None, found_split):
                return found_seed
        which = "" if seed is None else f" with seed {seed}"
        raise self._lacks(f"results of {arm}{which} on {split or 'any split'}")

    def _lacks(self, what: str) -> InputError:
        return InputError(
            f"{self.path} has no {what}. It has the arms {self.arms}, the seeds {self.seeds} and "
            f"the splits {self.splits}. If it is unfinished, run the same command again."
        )

    def _logs(self) -> pd.DataFrame:
        parts = [
            ({"arm": arm, "seed": seed}, pd.read_csv(self._folder.log(arm, seed)))
            for arm, seed in self._stages()
            if self._folder.log(arm, seed).exists()
        ]
        if not parts:
            raise self._lacks("training log")
        return self._stack(parts, [])

    def _stack(
        self, parts: list[tuple[dict[str, Any], pd.DataFrame]], splits: list[str]
    ) -> pd.DataFrame:
        tables = [table.assign(**keys)[[*keys, *table.columns]] for keys, table in parts]
        stacked = pd.concat(tables, ignore_index=True)
        stacked.attrs = {"source": self._source(splits, sorted(set(stacked["seed"])))}
        return stacked

    def _source(self, splits: list[str], seeds: list[int]) -> str:
        settings = self.manifest["settings"]
        model = "a tiny random ELECTRA" if settings["model"] == TINY else settings["model"]
        model = Path(model).name if settings["model_fingerprint"] else model
        parts = [f"{model}, trained on {self._rows('train')}"]
        parts += [f"scored on {', '.join(map(self._rows, splits))}"] if splits else []
        parts += [f"seed{'s' if len(seeds) > 1 else ''} {', '.join(map(str, seeds))}"]
        return "; ".join(parts)

    def _rows(self, split: str) -> str:
        data = self.manifest["data"][split]
        truncated = f" ({data['truncated']:,} truncated)" if data.get("truncated") else ""
        return f"{data['rows']:,} rows of {data['source']}{truncated}"
