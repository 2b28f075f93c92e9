"""Everything that is done only for speed. With dropout off, none of it changes a result."""

from pbcl.training.fast.forward import fast_logits, speed_up
from pbcl.training.fast.graphs import CapturedStep, can_capture
from pbcl.training.fast.packing import can_pack
from pbcl.training.fast.turns import Job, run_jobs
from pbcl.training.fast.word_table import UsedWords

__all__ = [
    "CapturedStep",
    "Job",
    "UsedWords",
    "can_capture",
    "can_pack",
    "fast_logits",
    "run_jobs",
    "speed_up",
]
