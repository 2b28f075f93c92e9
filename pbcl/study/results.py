"""Reading a run: its predictions, and the tidy tables made from them."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pbcl.analysis.temperature import fit_temperature
from pbcl.data.prediction_files import load_predictions
from pbcl.hub import TINY
from pbcl.messages import InputError
from pbcl.predictions import Predictions
from pbcl.study.folder import RunFolder
from pbcl.study.profiles import MINILM, SCALED
from pbcl.study.tables import TABLES, keyed, split_table

MINILM_CAVEAT = "MiniLM saw SNLI and MNLI sentences in its own sentence-embedding training."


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
        self._loaded: dict[tuple[str, int, str], Predictions] = {}
        self._temperatures: dict[tuple[str, int, bool], float] = {}
        self._tables: dict[tuple[str, str], list[pd.DataFrame]] = {}
        self._results = self._finished()

    @property
    def arms(self) -> list[str]:
        """The arms that have predictions."""
        present = {arm for arm, _, _ in self._results}
        return [arm for arm in self.manifest["arms"] if arm in present]

    @property
    def seeds(self) -> list[int]:
        """The seeds that have predictions."""
        return sorted({seed for _, seed, _ in self._results})

    @property
    def splits(self) -> list[str]:
        """The splits that have predictions, such as `"validation"` and `"anli-r1"`."""
        present = {split for _, _, split in self._results}
        return [split for split in self.manifest["data"] if split in present]

    @property
    def notes(self) -> list[str]:
        """What a reader of the results must know, such as what stood in for what."""
        is_minilm = self.manifest["settings"]["model"] == MINILM
        return self.manifest["notes"] + ([MINILM_CAVEAT] if is_minilm else [])

    def predictions(
        self, arm: str, split: str = "validation", seed: int | None = None
    ) -> Predictions:
        """One arm's predictions on one split; by default those of its lowest seed.

        `"+T"` after the arm's name divides its logits by a temperature fitted on validation.
        """
        seed = self._seed(arm, seed, split)
        trained = arm.removesuffix(SCALED)
        if (trained, seed, split) not in self._loaded:
            self._loaded[trained, seed, split] = loaded = self._read(trained, seed, split)
            loaded.dropped = self.manifest["data"][split]["dropped"]
            loaded.source = f"{trained} ({self._source([split], [seed])})"
        plain = self._loaded[trained, seed, split]
        return (
            plain if arm == trained else plain.with_temperature(self._temperature(arm, split, seed))
        )

    def model_path(self, arm: str, seed: int | None = None) -> Path:
        """The folder of a trained model, for `transformers.pipeline` or `predict`."""
        path = self._folder.model(arm, self._seed(arm, seed))
        if not path.is_dir():
            raise InputError(f"{self.path} holds the results of {arm}, but not its weights.")
        return path

    def table(
        self, name: str, split: str | None = None, arms: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """A tidy table with every seed, on one split or all, for some arms or all.

        The tables are listed with the run folder's format. A table that the run has no data for
        is empty. `attrs["source"]` says which model, data and seeds it came from.
        """
        if name not in TABLES:
            raise InputError(f"There is no table {name!r}. Choose from {', '.join(TABLES)}.")
        if split is not None and split not in self.splits:
            raise self._lacks(f"predictions on {split}")
        splits = ["train"] if name == "training" else [split] if split else self.splits
        for one in splits:
            if (name, one) not in self._tables:
                self._tables[name, one] = self._pieces(name, one)
        pieces = [piece for one in splits for piece in self._tables[name, one]]
        if not pieces:
            return pd.DataFrame(columns=["arm", "seed", "split"])
        table = pd.concat(pieces, ignore_index=True)
        if arms is not None:
            order = table["arm"].map({arm: place for place, arm in enumerate(arms)}).dropna()
            table = table.loc[order.sort_values(kind="stable").index].reset_index(drop=True)
        seeds = sorted(set(table["seed"])) if "seed" in table else self.seeds
        shown = [one for one in self.splits if one in set(table["split"])]
        table.attrs = {"source": self._source(shown, seeds)}
        return table

    def __repr__(self) -> str:
        return f"<Run {self.path.name}: arms {self.arms}, seeds {self.seeds}>"

    def _read(self, arm: str, seed: int, split: str) -> Predictions:
        return load_predictions(self._folder.predictions(arm, seed, split))

    def _details(self, split: str) -> pd.DataFrame:
        path = self._folder.details(split)
        return pd.read_parquet(path) if path.exists() else pd.DataFrame()

    def _pieces(self, name: str, split: str) -> list[pd.DataFrame]:
        if name != "training":
            return list(split_table(self, name, split))
        return [
            keyed(pd.read_csv(self._folder.log(arm, seed)), arm=arm, seed=seed, split=split)
            for arm, seed in self._stages()
            if self._folder.log(arm, seed).exists()
        ]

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

    def _seeds_by_arm(self, split: str) -> dict[str, list[int]]:
        """Scaled arms too, except on the split that their temperature is fitted on."""
        seeds: dict[str, list[int]] = {}
        for arm, seed, _ in (result for result in self._results if result[2] == split):
            seeds.setdefault(arm, []).append(seed)
            if split != "validation" and (arm, seed, "validation") in self._results:
                seeds.setdefault(arm + SCALED, []).append(seed)
        return seeds

    def _temperature(self, arm: str, split: str, seed: int) -> float:
        if not arm.endswith(SCALED):
            return 1.0
        arm, held_out = arm.removesuffix(SCALED), split == "chaosnli"
        if (arm, seed, held_out) not in self._temperatures:
            rows = self.predictions(arm, "validation", seed)
            if held_out:  # ChaosNLI's rows are part of SNLI's validation set
                scored = pd.Series(rows.premises).isin(self.predictions(arm, split, seed).premises)
                rows = Predictions(rows.logits, np.where(scored, -1, rows.labels))
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                self._temperatures[arm, seed, held_out] = fit_temperature(rows)
            for warning in caught:
                warnings.warn(f"{arm}, seed {seed}: {warning.message}", stacklevel=3)
        return self._temperatures[arm, seed, held_out]

    def _seed(self, arm: str, seed: int | None, split: str | None = None) -> int:
        for one in [split] if split else self.splits:
            seeds = self._seeds_by_arm(one).get(arm, [])
            if seeds and (seed is None or seed in seeds):
                return seeds[0] if seed is None else seed
        if arm.endswith(SCALED) and split == "validation":
            raise InputError(f"{arm} is fitted on validation, so score it on another split.")
        which = "" if seed is None else f" with seed {seed}"
        raise self._lacks(f"results of {arm}{which} on {split or 'any split'}")

    def _lacks(self, what: str) -> InputError:
        return InputError(
            f"{self.path} has no {what}. It has the arms {self.arms}, the seeds {self.seeds} and "
            f"the splits {self.splits}. If it is unfinished, run the same command again."
        )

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
