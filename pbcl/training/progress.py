"""What surrounds the steps of a stage: its log, its checkpoints, and stopping at any moment."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from pbcl.errors import InputError, notice, option
from pbcl.loss import LossParts
from pbcl.support.progress import progress_bar
from pbcl.training.batches import Stage
from pbcl.training.checkpoints import Checkpoints

CHECKPOINT_SECONDS = 120
MOST_STEPS_PER_LOG_ROW = 100
FIGURES = (*LossParts._fields, "loss", "gradient_norm", "clipped")


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Let Ctrl-C wait for the end of the block, so that no half-updated model is saved."""
    usual = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(usual):
        yield
        return
    is_pressed = False

    def postpone(*_: object) -> None:
        nonlocal is_pressed
        is_pressed = True
        signal.signal(signal.SIGINT, usual)  # a second Ctrl-C does not wait, in case of a hang

    signal.signal(signal.SIGINT, postpone)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
    if is_pressed:
        usual(signal.SIGINT, None)


class Progress:
    def __init__(self, step: Any, stage: Stage, steps: int, folder: Path) -> None:
        self.step, self.stage, self.steps = step, stage, steps
        self.name = f"{stage.name}, seed {stage.seed}"
        self.checkpoints = Checkpoints(folder)
        self.log: list[dict[str, Any]] = []
        self.unlogged: list[torch.Tensor] = []
        self.done, self.rate, self.started = 0, 0.0, time.monotonic()
        self.steps_per_row = int(np.clip(steps // 50, 1, MOST_STEPS_PER_LOG_ROW))
        if state := self.checkpoints.newest():
            self._restore(state)
            notice(f"Resuming {self.name}, after step {self.done:,}.")
        self.saved = time.monotonic()

    def __enter__(self) -> Self:
        self.bar = progress_bar(self.name, self.steps, "step", self.done)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.bar.close()
        if kind in (KeyboardInterrupt, GeneratorExit) and self.done:
            self._save()
            notice(f"Saved {self.name}, after step {self.done:,}.")

    def record(self, figures: torch.Tensor, rate: float) -> None:
        self.unlogged.append(figures)
        self.done, self.rate = self.done + 1, rate
        if self.done % self.steps_per_row == 0 or self.done == self.steps:
            self._log()
        if time.monotonic() - self.saved >= CHECKPOINT_SECONDS and self.done < self.steps:
            self._save()
        self.bar.update()

    def _log(self) -> None:
        figures = torch.stack(self.unlogged).cpu().double()  # this waits for the device
        self.unlogged = []
        means = dict(zip(FIGURES, figures.mean(dim=0).tolist(), strict=True))
        if not figures.isfinite().all():
            fix = (
                f"Lower {option('learning_rate')}"
                if self.stage.arm.loss is None
                else "Check your loss"
            )
            raise InputError(
                f"The loss or its gradient was NaN or infinite by step {self.done:,}. {fix}."
            )
        times = {"step": self.done, "seconds": time.monotonic() - self.started}
        self.log.append({**times, "learning_rate": self.rate, **means})
        self.bar.set_postfix(loss=means["loss"], refresh=False)

    def _save(self) -> None:
        if self.unlogged:
            self._log()
        step = self.step
        state = {
            "model": step.network.weights,
            "loss": step.loss.state_dict(),
            "moments": step.optimizer.state_dict()["state"],
            "log": self.log,
        }
        self.checkpoints.save(state)
        self.saved = time.monotonic()

    @torch.no_grad()
    def _restore(self, state: dict[str, Any]) -> None:
        step, moments = self.step, state["moments"]
        for number, (name, weight) in enumerate(step.network.weights.items()):
            stored = state["model"][name]
            if stored.shape != weight.shape:  # format 1 kept the vectors of unused words too
                used = step.network.used_words.words.cpu()
                stored = stored[used]
                moments[number] = {k: v[used] if v.ndim else v for k, v in moments[number].items()}
            weight.copy_(stored)
        step.loss.load_state_dict(state.get("loss", {}))
        # The state may come from another device, so the optimiser keeps its own settings.
        step.optimizer.load_state_dict({**step.optimizer.state_dict(), "state": moments})
        self.log = state["log"]
        self.done, self.started = self.log[-1]["step"], self.started - self.log[-1]["seconds"]
