"""Letting several stages share a GPU, which overlaps the kernels of their streams.

Each job has a thread, but only one runs at a time: they share the generator of dropout.
"""

import threading
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from itertools import islice
from typing import Any

import torch

from pbcl.training.progress import uninterrupted


class JobThread(threading.Thread):
    def __init__(self, job: Callable[[], None], device: torch.device) -> None:
        super().__init__(daemon=True)
        self.job = job
        self.stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self.may_go, self.has_paused = threading.Semaphore(0), threading.Semaphore(0)
        self.has_ended = self.must_stop = False
        self.error: BaseException | None = None
        self.start()

    def run(self) -> None:
        self.may_go.acquire()
        try:
            if not self.must_stop:
                with torch.cuda.stream(self.stream) if self.stream else nullcontext():
                    self.job()
        except BaseException as error:
            self.error = error
        self.has_ended = True
        self.has_paused.release()

    def give_turn(self) -> None:
        with uninterrupted():
            self.may_go.release()
            self.has_paused.acquire()

    def end_turn(self) -> None:
        self.has_paused.release()
        self.may_go.acquire()


def taking_turns(update: Callable[..., Any]) -> Callable[..., Any]:
    """Within `run_jobs`, let the next job go after each update."""
    thread = threading.current_thread()
    if not isinstance(thread, JobThread):
        return update

    def one_turn(*arguments: Any) -> Any:
        if thread.must_stop:
            raise KeyboardInterrupt  # so that the stage saves where it stands
        figures = update(*arguments)
        thread.end_turn()
        return figures

    return one_turn


def run_jobs(jobs: Iterable[Callable[[], None]], at_once: int, device: torch.device) -> None:
    if at_once == 1:
        for job in jobs:
            job()
        return
    if device.type == "cuda":
        torch.cuda.synchronize(device)  # shared data must have arrived before any stream reads it
    waiting = (JobThread(job, device) for job in jobs)
    running: list[JobThread] = []
    try:
        while running := running + list(islice(waiting, at_once - len(running))):
            for thread in running:
                thread.give_turn()
                if thread.error:
                    raise thread.error
            running = [thread for thread in running if not thread.has_ended]
    finally:
        for thread in running:
            thread.must_stop = True
            while not thread.has_ended:
                thread.give_turn()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
