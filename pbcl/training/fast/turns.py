"""Letting several stages share a GPU, which overlaps the kernels of their streams."""

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import nullcontext
from itertools import islice
from typing import Any

import torch

Job = Generator[None, None, Any]  # it yields after each step


def run_jobs(jobs: Iterable[Job], at_once: int, device: torch.device) -> None:
    """Let `at_once` jobs make one step each in turn. A failure or Ctrl-C closes them all."""
    has_streams = device.type == "cuda" and at_once > 1
    waiting = ((job, torch.cuda.Stream(device) if has_streams else None) for job in jobs)
    running = deque(islice(waiting, at_once))
    try:
        if has_streams:
            torch.cuda.synchronize(device)  # shared data must arrive before any stream reads it
        while running:
            job, stream = running[0]
            try:
                with torch.cuda.stream(stream) if stream else nullcontext():
                    next(job)
                running.rotate(-1)
            except StopIteration:
                running.popleft()
                running.extend(islice(waiting, 1))
    finally:
        if has_streams:
            torch.cuda.synchronize(device)
        for job, _ in running:
            job.close()  # a stage then saves where it stands
