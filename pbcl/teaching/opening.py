"""The model, data or study that a chapter asks for, or a stand-in that the page owns up to."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from filelock import BaseFileLock, FileLock

from pbcl.data.hub import TINY, model_available, why_unreachable
from pbcl.data.pairs import load_pairs
from pbcl.errors import Unreachable
from pbcl.predictions import Predictions
from pbcl.study import captions
from pbcl.study.experiment import run
from pbcl.study.inputs import find_model
from pbcl.study.manifest import TRAINING_VERSION
from pbcl.study.profiles import PROFILES, is_strict
from pbcl.study.run import STUDIES, Run, load_run
from pbcl.study.store import runs_home
from pbcl.support.atomic import atomically
from pbcl.teaching.output import say

FLAN, TINY_T5 = "google/flan-t5-small", "tiny-t5"
DATA_STAND_INS = {
    "snli": "sample",
    "cad-snli-test": "sample-train",
    "begin-wow-dev": "sample-validation",
    "begin-wow-test": "sample-train",
}
WITH_STAND_INS = {profile.model: profile for profile in PROFILES.values() if profile.stand_ins}


def reachable(name: str) -> str:
    """`name`, or what stands in for it. Only the book's own models and data have stand-ins."""
    if name in DATA_STAND_INS and not _can(
        load_pairs, "snli-validation" if name == "snli" else name
    ):
        say(
            f"**The data set {name} could not be reached, so the bundled sample stands in.** "
            "It is model-written and model-labelled, and the text may not fit its results."
        )
        return DATA_STAND_INS[name]
    if name == FLAN and not model_available(name):
        cause = f"{name} could not be reached ({why_unreachable(name)})"
        if is_strict():
            raise Unreachable(f"{cause}.")
        say(f"**{cause}, so a tiny random T5 stands in.** The text will not fit its results.")
        return _tiny_checkpoint(TINY_T5)
    if name not in WITH_STAND_INS:
        return name
    found, _, notes = find_model(WITH_STAND_INS[name])
    for note in notes:
        say(f"**{note}**")
    return _tiny_checkpoint("tiny-electra") if found == TINY else found


def open_run(
    named: str | Path, needs: Literal["rows", "tables", "both"] = "rows", quietly: bool = False
) -> Run:
    """Open a recorded study or a run folder, and unless `quietly`, say what it is.

    A study's tables ship with it, but its rows need SNLI. Without that, a tiny run stands in:
    for the whole study, or only for its rows if the page needs `"both"`.
    """
    chosen = load_run(named)
    if named not in STUDIES:
        _describe("The text describes a recorded study, but the results are **your run's**", chosen)
        return chosen
    name, stand_in = STUDIES[str(named)], None
    if needs != "tables" and not has_rows(chosen):
        with in_turn():
            stand_in = run("frozen")
        which = "results" if needs == "rows" else "results on single rows"
        warning = f"The rows of {name} could not be loaded, so the text may not fit the {which}."
        _describe(f"**{warning}** Those come from a stand-in", stand_in)
        if needs == "rows":
            return stand_in
    if not quietly:
        _describe(f"This page uses **{name}**", chosen)
    return _Study(chosen.path, stand_in)


class _Study(Run):
    """A recorded study, whose rows may come from a stand-in."""

    def __init__(self, folder: Path, stand_in: Run | None) -> None:
        super().__init__(folder)
        self.stand_in = stand_in

    @property
    def seeds(self) -> list[int]:
        """Those that have rows on every split, since chapters ask each for its rows."""
        scored = set(self.table("metrics", "validation")["seed"].tolist())
        return sorted(scored & set(self.stand_in.seeds) if self.stand_in else scored)

    def predictions(self, *names: Any, **options: Any) -> Predictions:
        return Run.predictions(self.stand_in or self, *names, **options)


def has_rows(study: Run) -> bool:
    """Whether SNLI can be loaded, and is the copy on which the study was scored."""
    return all(_can(study.predictions, "control", split) for split in ("validation", "test"))


def in_turn() -> BaseFileLock:
    """Chapters that run at the same time may lack the same model, so one waits for the other."""
    return FileLock(runs_home() / ".chapters.lock")


def _describe(opening: str, described: Run) -> None:
    source = captions.source(described.manifest, [], described.seeds)
    say(" ".join([f"{opening}: {source}.", *described.notes]))


def _can(load: Callable[..., object], *names: str) -> bool:
    try:
        load(*names)
    except Unreachable:
        if is_strict():
            raise
        return False
    return True


def _tiny_checkpoint(name: str) -> str:
    """A folder with a tiny random model, which `from_pretrained` can load."""
    from pbcl.training import models, tiny  # they need torch

    folder = runs_home() / f"stand-ins-{TRAINING_VERSION}" / name
    with in_turn():
        if not folder.exists():  # another chapter may be reading it
            tokenizer = tiny.tiny_tokenizer()
            if name == TINY_T5:
                model = tiny.tiny_language_model(len(tokenizer))
            else:
                model = models.new_classifier(TINY, 0)
            with atomically(folder) as draft:
                models.save_classifier(model, tokenizer, draft)
    return str(folder)
