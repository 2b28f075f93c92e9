"""The model, data or study that a chapter asks for, or a stand-in that the page owns up to."""

from pathlib import Path
from typing import Literal

from filelock import BaseFileLock, FileLock

from pbcl.data.hub import TINY, model_available, why_unreachable
from pbcl.data.pairs import load_pairs
from pbcl.errors import Unreachable
from pbcl.predictions import Predictions
from pbcl.study.experiment import run
from pbcl.study.inputs import find_model
from pbcl.study.manifest import code_fingerprint
from pbcl.study.profiles import PROFILES, is_strict
from pbcl.study.run import STUDIES, Run, load_run
from pbcl.study.store import runs_home
from pbcl.study.tables import IN_DOMAIN
from pbcl.support.atomic import atomically
from pbcl.teaching.output import say
from pbcl.teaching.summaries import describe

CONTRAST_SET, FLAN = "cad-snli-test", "google/flan-t5-small"
BEGIN_STAND_INS = {"begin-wow-dev": "sample-validation", "begin-wow-test": "sample-train"}
WITH_STAND_INS = {profile.model: profile for profile in PROFILES.values() if profile.stand_ins}


def reachable(name: str) -> str:
    """`name`, or what stands in for it. Only the book's own models and data have stand-ins."""
    if name == "snli":
        return name if _is_loadable("snli-validation", "SNLI") else "sample"
    if name == CONTRAST_SET:
        return name if _is_loadable(name, "The contrast set") else "sample-train"
    if name == FLAN:
        return _language_model()
    if name in BEGIN_STAND_INS:
        return name if _is_loadable(name, "BEGIN") else BEGIN_STAND_INS[name]
    if name not in WITH_STAND_INS:
        return name
    found, _, notes = find_model(WITH_STAND_INS[name])
    for note in notes:
        say(f"**{note}**")
    return _tiny_checkpoint() if found == TINY else found


def open_run(
    named: str | Path, needs: Literal["rows", "tables", "both"] = "rows", quietly: bool = False
) -> Run:
    """A recorded study or a run folder, with a word on what it is.

    A study's tables ship with it, but its rows need SNLI. Without that, a tiny run stands in:
    for the whole study, or only for its rows if the page needs `"both"`. `quietly` speaks only of
    a stand-in.
    """
    chosen = load_run(named)
    if named not in STUDIES:
        describe(chosen, "The text describes a recorded study, but the results are **your run's**")
        return chosen
    name = STUDIES[str(named)]
    if needs == "tables" or has_rows(chosen):
        if not quietly:
            describe(chosen, f"This page uses **{name}**", name.capitalize())
        return _Study(chosen.path)
    with in_turn():
        stand_in = run("frozen")
    which = "results" if needs == "rows" else "results on single rows"
    warning = f"**The rows of {name} could not be loaded, so the text may not fit the {which}"
    if needs == "both":
        describe(chosen, f"The tables on this page use **{name}**", name.capitalize())
    describe(stand_in, f"{warning}.** Those come from a stand-in")
    return stand_in if needs == "rows" else _WithOtherRows(chosen.path, stand_in)


def has_rows(recorded: Run) -> bool:
    if not set(IN_DOMAIN) <= set(recorded.manifest["exported"]["logits"]):
        return False
    try:
        for split in IN_DOMAIN:
            recorded.predictions(recorded.arms[0], split)
    except Unreachable:
        if is_strict():
            raise
        return False
    return True


class _Study(Run):
    @property
    def seeds(self) -> list[int]:
        """Those that were scored on every split, since chapters ask each for its rows."""
        return sorted(set(self.table("metrics", "validation")["seed"].tolist()))


class _WithOtherRows(_Study):
    def __init__(self, folder: Path, rows: Run) -> None:
        super().__init__(folder)
        self.rows = rows

    @property
    def seeds(self) -> list[int]:
        """Those that the stand-in has too, since it supplies their rows."""
        return [seed for seed in super().seeds if seed in self.rows.seeds]

    def predictions(
        self, arm: str, split: str = "validation", seed: int | None = None
    ) -> Predictions:
        return self.rows.predictions(arm, split, seed)


def _is_loadable(name: str, title: str) -> bool:
    try:
        load_pairs(name)
    except Unreachable:
        if is_strict():
            raise
        say(
            f"**{title} could not be reached, so the bundled sample stands in.** It is "
            "model-written and model-labelled, and the text may not fit its results."
        )
        return False
    return True


def _language_model() -> str:
    if model_available(FLAN):
        return FLAN
    cause = f"{FLAN} could not be reached ({why_unreachable(FLAN)})"
    if is_strict():
        raise Unreachable(f"{cause}.")
    from pbcl.training import models, tiny  # they need torch

    say(f"**{cause}, so a tiny random T5 stands in.** The text will not fit its results.")
    with atomically(folder := runs_home() / "tiny-t5") as draft:
        tokenizer = tiny.tiny_tokenizer()
        models.save_classifier(tiny.tiny_language_model(len(tokenizer)), tokenizer, draft)
    return str(folder)


def _tiny_checkpoint() -> str:
    """As a folder, which `from_pretrained` can load."""
    from pbcl.training import models  # it needs torch

    folder = runs_home() / f"stand-ins-{code_fingerprint()[:8]}" / "tiny-electra"
    with in_turn():
        if not folder.exists():  # another chapter may be reading it
            with atomically(folder) as draft:
                model = models.new_classifier(TINY, 0)
                models.save_classifier(model, models.load_tokenizer(TINY), draft)
    return str(folder)


def in_turn() -> BaseFileLock:
    """Chapters that run at the same time may lack the same model, so one waits for the other."""
    return FileLock(runs_home() / ".chapters.lock")
