"""`Run` and `load_run`: a run's stored results, and the tidy tables that are made from them."""

import os
import warnings
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from pbcl.analysis.comparison import Comparison
from pbcl.bundling import premise_key
from pbcl.errors import InputError, NotStored, one_of
from pbcl.predictions import Predictions
from pbcl.study import captions, tables
from pbcl.study.arms import SCALED
from pbcl.study.captions import TablePart
from pbcl.study.manifest import stages_in
from pbcl.study.store import Export, RunFolder, open_store
from pbcl.study.tables import seeds_by_arm, shared_seeds
from pbcl.support.progress import if_slow
from pbcl.temperature import search_temperature

HOME = Path(__file__).parent
# Each recorded study's folder, and what the book calls it.
STUDIES = {
    "recorded": "the main study",
    "recorded-published": "the last-stage study",
    "recorded-frozen": "the readings study",
    "recorded-frozen-2": "the second-checkpoint study",
    "recorded-clipping": "the clipping study",
}


def load_run(folder: str | Path = "recorded") -> "Run":
    """Open a run folder, finished or not, or an export. It needs no model and no GPU.

    `"recorded"` is the main study, which ships with the package; `$PBCL_STUDY` replaces it. The
    side studies are `"recorded-published"`, `"recorded-frozen"`, `"recorded-frozen-2"` and
    `"recorded-clipping"`. An export's tables need no data; its `predictions` load the data set
    that they were made on.
    """
    if folder == "recorded" and os.environ.get("PBCL_STUDY"):
        return Run(os.environ["PBCL_STUDY"])
    return Run(HOME / folder if folder in STUDIES else folder)


def as_run(run: "Run | str | Path") -> "Run":
    return run if isinstance(run, Run) else load_run(run)


class Run:
    """The results in a run folder or an export, as `run` and `load_run` return them.

    Attributes:
        path: The folder.
        manifest: The contents of its `manifest.json`.
    """

    def __init__(self, folder: str | Path | RunFolder | Export) -> None:
        self.store = folder if isinstance(folder, RunFolder | Export) else open_store(folder)
        self.path, self.manifest = self.store.path, self.store.manifest
        self.results = self.store.results()
        self._first_on: dict[str, Predictions] = {}
        self._read, self._piece = cache(self._read_once), cache(self._make_piece)
        self._temperature, self._comparison = cache(self._fit), cache(self._compare)

    @property
    def arms(self) -> list[str]:
        """The arms that have predictions."""
        scored = {arm for arm, _, _ in self.results}
        return [arm for arm in self.manifest["arms"] if arm in scored]

    @property
    def seeds(self) -> list[int]:
        """The seeds that have predictions."""
        return sorted({seed for _, seed, _ in self.results})

    @property
    def splits(self) -> list[str]:
        """The splits that have predictions, such as `"validation"` and `"anli-r1"`."""
        scored = {split for _, _, split in self.results}
        return [split for split in self.manifest["data"] if split in scored]

    @property
    def notes(self) -> list[str]:
        """What a reader of the results must know, such as what stood in for what."""
        return captions.notes(self.manifest, self.seeds)

    def seeds_of(self, arm: str, *splits: str) -> list[int]:
        """The seeds with which an arm was scored on any of the splits. It must have some."""
        seeds = {seed for one in splits for seed in seeds_by_arm(self.results, one).get(arm, [])}
        if not seeds and str(arm).endswith(SCALED) and splits == ("validation",):
            raise NotStored(f"{arm} is fitted on validation, so score it on another split.")
        if not seeds:
            raise self._lacks(f"results of {arm} on {', '.join(splits)}")
        return sorted(seeds)

    def predictions(
        self, arm: str, split: str = "validation", seed: int | None = None
    ) -> Predictions:
        """One arm's predictions on one split; by default those of its lowest seed.

        `"+T"` after the arm's name divides its logits by a temperature fitted on validation.
        """
        return self._predictions(arm, split, self._seed_of(arm, seed, [split]))

    def model_path(self, arm: str, seed: int | None = None) -> Path:
        """The folder of a trained model, for `transformers.pipeline` or `predict`.

        For a frozen arm or a given baseline, the first call writes that whole checkpoint.
        """
        seed = self._seed_of(arm, seed, self.splits)
        if isinstance(self.store, Export) or arm.endswith(SCALED):
            raise InputError(f"{self.path} holds the results of {arm}, but not its weights.")
        if not self.store.model(arm, seed).is_dir():
            from pbcl.study.stages import save_whole_model  # it needs torch

            save_whole_model(self.store, arm, seed)
        return self.store.model(arm, seed)

    def table(
        self, name: str, split: str | None = None, arms: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """A tidy table with every seed, on one split or all, for some arms or all.

        The tables are listed with the run folder's format. A table that the run has no data for
        is empty. `attrs["source"]` says which model, data and seeds it came from.
        """
        one_of("The table", name, tables.TABLES)
        if split is not None and split not in self.splits:
            raise self._lacks(f"predictions on {split}")
        known = [arm + suffix for arm in self.manifest["arms"] for suffix in ("", SCALED)]
        chosen = known if arms is None else [arms] if isinstance(arms, str) else list(arms)
        if unknown := [arm for arm in chosen if arm not in known]:
            warnings.warn(f"This run has no arm {unknown[0]!r}, only {self.arms}.", stacklevel=2)
        splits = ["train"] if name == "training" else [split] if split else self.splits
        keys = [(name, one, arm) for one in splits for arm in dict.fromkeys(chosen)]
        if arms is not None:
            keys.sort(key=lambda key: chosen.index(key[2]))
        pieces = []
        for key in if_slow(f"Table of {name}", keys, "part"):
            pieces += self._piece(*key)
        if not pieces:
            return pd.DataFrame(columns=["arm", "seed", "split"])
        table = pd.concat(pieces, ignore_index=True)
        if name == "differences":
            words = cache(partial(captions.differences, self.manifest))
            table["differs_in"] = list(map(words, table["against"], table["arm"]))
        table.attrs = {"source": captions.of_table(self.manifest, self._parts_of(table))}
        return table

    def compare(self, a: str, b: str, split: str = "test") -> pd.DataFrame:
        """Arm `b` minus arm `a` for each metric, as the mean over the seeds that both have.

        The columns are those of `pbcl.compare` with a list a side: `low` and `high` cover the
        rows and the seeds. `attrs["seeds"]` lists the seeds, and `attrs["differs_in"]` names each
        setting in which the two arms differ.
        """
        of_a, of_b = self.seeds_of(a, split), self.seeds_of(b, split)
        if not (seeds := [seed for seed in of_a if seed in of_b]):
            raise self._lacks(f"seed with both {a} and {b} on {split}")
        table = Comparison(self._comparison(a, b, split).set_index("metric").loc[:, "a":])
        rests_on = captions.of_comparison(self.manifest, a, b, [split], seeds)
        if np.isinf(table["high"]).any():
            rests_on += f". {captions.NO_BOUNDS}"
        table.attrs = {
            "source": f"A: {a}. B: {b}. {rests_on}",
            "seeds": seeds,
            "differs_in": captions.differences(self.manifest, a, b),
        }
        return table

    def __repr__(self) -> str:
        return f"<Run {self.path.name}: arms {self.arms}, seeds {self.seeds}>"

    def __reduce__(self) -> tuple[type, tuple[object]]:
        return Run, (self.store,)  # its caches cannot be pickled

    def _seed_of(self, arm: str, seed: int | None, splits: list[str]) -> int:
        """`seed` if the arm has it, or by default the arm's lowest."""
        seeds = self.seeds_of(arm, *splits)
        if seed is not None and seed not in seeds:
            raise self._lacks(f"results of {arm} with seed {seed} on {', '.join(splits)}")
        return seeds[0] if seed is None else seed

    def _lacks(self, what: str) -> NotStored:
        return NotStored(
            f"This run ({self.path}) has no {what}. It has the arms {self.arms}, the seeds "
            f"{self.seeds} and the splits {self.splits}. To add to it, run again."
        )

    def _predictions(self, arm: str, split: str, seed: int) -> Predictions:
        rows = self._read(trained := arm.removesuffix(SCALED), split, seed)
        if arm == trained:
            return rows
        return rows.with_temperature(self._temperature(trained, seed, split == "chaosnli"))

    def _read_once(self, arm: str, split: str, seed: int) -> Predictions:
        rows = self.store.read(arm, seed, split)
        first = self._first_on.setdefault(split, rows)
        if (rows.three_way is None) != (first.three_way is None):
            raise InputError(
                f"In {self.path}, an earlier release merged some of {split}'s scores into two "
                f"classes in another way. Delete every {split}.parquet there, and run again."
            )
        return rows.replace(
            premises=first.premises,  # one copy of the texts serves all models
            hypotheses=first.hypotheses,
            dropped=self.manifest["data"][split]["dropped"],
            source=captions.of_predictions(self.manifest, arm, split, seed),
        )

    def _fit(self, arm: str, seed: int, is_for_chaosnli: bool) -> float:
        rows = self._read(arm, "validation", seed)
        if is_for_chaosnli:  # its rows are in validation, and must not be fitted on
            scored = set(map(premise_key, self._read(arm, "chaosnli", seed).column("premise")))
            rows = rows[[premise_key(one) not in scored for one in rows.column("premise")]]
        temperature, problem = search_temperature(rows)
        if problem:
            warnings.warn(
                f"{arm}{SCALED}, seed {seed}: the temperature ended at a bound of its search, "
                "since on validation the model is at chance or hardly ever wrong.",
                stacklevel=3,
            )
        return temperature

    def _compare(self, a: str, b: str, split: str) -> pd.DataFrame:
        for rows in self._piece("differences", split, b) if isinstance(self.store, Export) else ():
            if (rows["against"] == a).any():
                return rows[rows["against"] == a]
        seeds = shared_seeds(self.results, a, b, split)
        pairs = [(self._predictions(a, split, s), self._predictions(b, split, s)) for s in seeds]
        return tables.comparison_rows(a, b, split, pairs, self.store.read_details(split))

    def _make_piece(self, name: str, split: str, arm: str) -> list[pd.DataFrame]:
        """One arm's part of a table, on one split."""
        if isinstance(self.store, Export):
            table = self.store.table(name)
            rows = table[(table["arm"] == arm) & (table["split"] == split)]
            return [rows] if len(rows) else []
        seeds_of = seeds_by_arm(self.results, split)
        if name == "differences":
            rivals = [a for a, b in tables.comparisons(seeds_of, split) if b == arm]
            return [self._comparison(a, arm, split) for a in rivals]
        if name == "training":
            seeds = [seed for one, seed in stages_in(self.manifest) if one == arm]
            made = {seed: self.store.read_log(arm, seed) for seed in seeds}
        else:
            spec, details = tables.SPECS[name], self.store.read_details(split)
            seeds = seeds_of.get(arm, []) if spec.applies(arm, split, details) else []
            given = [details] if spec.details else []
            made = {seed: spec.build(self._predictions(arm, split, seed), *given) for seed in seeds}
        for seed, table in made.items() if name == "metrics" else ():
            fitted = arm.removesuffix(SCALED), seed, split == "chaosnli"
            table["temperature"] = self._temperature(*fitted) if arm.endswith(SCALED) else 1.0
        return [tables.keyed(made[s], arm=arm, seed=s, split=split) for s in made if len(made[s])]

    def _parts_of(self, table: pd.DataFrame) -> list[TablePart]:
        if "seed" in table:
            each = table.groupby(["arm", "split"], sort=False)["seed"].unique()
            return [TablePart((arm,), split, sorted(seeds)) for (arm, split), seeds in each.items()]
        compared = table[["arm", "against", "split"]].drop_duplicates().to_numpy()
        return [
            TablePart((b, a), split, shared_seeds(self.results, a, b, split))
            for b, a, split in compared
        ]
