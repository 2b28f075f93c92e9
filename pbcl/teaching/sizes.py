"""The one setting that sizes the reader's own training, and what each size costs."""

import os
from collections.abc import Sequence

from pbcl.data.pairs import load_pairs
from pbcl.errors import InputError, Unreachable, quoted
from pbcl.study.arms import ARMS, PAPER_ARMS
from pbcl.study.inputs import find_model
from pbcl.study.profiles import PROFILES, is_strict
from pbcl.study.store import runs_home
from pbcl.support.atomic import atomically
from pbcl.teaching.output import say
from pbcl.training.recipe import Recipe

SIZES = ("laptop", "colab", "paper")
NOTE = "chapters/baseline-size.txt"
# For a rough forecast only. On a GPU, so small a model waits for Python and not for arithmetic.
CPU_STEP_SECONDS, GPU_STEP_SECONDS = 0.3, 0.04


def chosen_size(setting: str | None) -> str:
    """A named size, or else PBCL_SIZE. Then `None` follows Chapter 2, and "auto" the hardware."""
    note = runs_home() / NOTE
    last = note.read_text("utf-8") if setting is None and note.exists() else None
    return _size(setting, last or ("colab" if has_cuda() else "laptop"))


def remember_size(size: str) -> None:
    """Called once Chapter 2 has its baseline, so that a size that was only tried does not stick."""
    with atomically(runs_home() / NOTE) as draft:
        draft.write_text(size, "utf-8")


def replication_profile(setting: str) -> str:
    """The profile for `pbcl.run`, where "auto" is the paper's size if there is a GPU."""
    size = _size(setting, "paper" if has_cuda() else "laptop")
    try:
        find_model(PROFILES[size])
        available = len(load_pairs("snli-train"))
    except Unreachable as error:
        if is_strict():
            raise
        say(
            f"{error} **For now, a tiny random model and the bundled sample stand in.** "
            "The text will not fit their results."
        )
        return "smoke"
    rows = min(available, PROFILES[size].rows.get("train", available))
    say(f"The size is **{size}**, with {rows:,} training rows. One seed takes {forecast(rows)}.")
    return size


def forecast(rows: int, arms: Sequence[str] = PAPER_ARMS) -> str:
    """How long it takes to train these arms."""
    step, where = (GPU_STEP_SECONDS, "a GPU") if has_cuda() else (CPU_STEP_SECONDS, "two CPU cores")
    steps = sum(ARMS[arm].epochs for arm in arms) * rows / Recipe.batch_size
    minutes = steps * step / 60
    if minutes < 1.5:
        return f"a minute or so on {where}"
    length = f"{minutes:.0f} minutes" if minutes < 120 else f"{minutes / 60:.0f} hours"
    return f"roughly {length} on {where}"


def has_cuda() -> bool:
    """Apple's GPU does not count: it is a laptop's."""
    import torch

    return torch.cuda.is_available()


def _size(setting: str | None, usual: str) -> str:
    name = (os.environ.get("PBCL_SIZE") or usual) if setting in (None, "auto") else setting
    if (size := str(name).strip().lower()) not in SIZES:
        raise InputError(f"There is no size {quoted(name)}. Choose from {', '.join(SIZES)}.")
    return size
