"""Time the analysis of a million rows and more, each task beside its yardstick.

python -m benchmarks.analysis [--cpu-time]
"""

import argparse
import io
import time
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from sklearn.isotonic import IsotonicRegression
from torchmetrics.functional.classification import multiclass_accuracy as accuracy
from torchmetrics.functional.classification import multiclass_calibration_error as calibration

import pbcl
from pbcl.cli import main as run_command

TURNS = 5
MILLION = 1_000_000

Work = Callable[[], object]
# By name: pbcl's work, the yardstick's name and work, and the highest ratio that we accept.
Tasks = dict[str, tuple[Work, str, Work, float]]


def too_sure(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Logits of three classes that are twice as large as they should be, and labels."""
    rng = np.random.default_rng(0)
    true = 2 * rng.standard_normal((rows, 3), dtype=np.float32)
    return 2 * true, (true + rng.gumbel(size=true.shape)).argmax(axis=1)


def torchmetrics_score(logits: torch.Tensor, labels: torch.Tensor) -> list[torch.Tensor]:
    """Accuracy, ECE and MCE, with torch for NLL and Brier, which torchmetrics lacks."""
    p = logits.softmax(dim=1)
    return [
        accuracy(p, labels, 3, average="micro", validate_args=False),
        calibration(p, labels, 3, 10, "l1", validate_args=False),
        calibration(p, labels, 3, 10, "max", validate_args=False),
        torch.nn.functional.cross_entropy(logits, labels),
        ((p - torch.nn.functional.one_hot(labels, 3)) ** 2).sum(dim=1).mean(),
    ]


def scikit_learn_isotonic(rows: pbcl.Predictions, probabilities: np.ndarray) -> None:
    """One curve a class, as `CalibratedClassifierCV` fits them."""
    for column, probability in enumerate(probabilities.T):
        IsotonicRegression(out_of_bounds="clip").fit(probability, rows.labels == column)


def command(*arguments: object) -> None:
    """A command of pbcl, without Python's start-up."""
    with redirect_stdout(io.StringIO()), redirect_stderr(errors := io.StringIO()):
        status = run_command(list(map(str, arguments)))
    if status:
        raise SystemExit(errors.getvalue())


def on_arrays(logits: np.ndarray, labels: np.ndarray) -> Tasks:
    ours = partial(pbcl.score, logits, labels)
    theirs = partial(torchmetrics_score, torch.from_numpy(logits), torch.from_numpy(labels))
    tasks: Tasks = {"score, 10 million rows": (ours, "torchmetrics", theirs, 0.5)}
    for name, count in (("100,000", 100_000), ("a million", MILLION)):
        rows = pbcl.Predictions(logits[:count].astype(np.float64), labels[:count])
        fit = partial(pbcl.fit_calibrator, rows, "isotonic")
        peer = partial(scikit_learn_isotonic, rows, rows.probabilities)
        tasks[f"isotonic, {name} rows"] = fit, "scikit-learn", peer, 1
    return tasks


def on_files(folder: Path) -> Tasks:
    logits, labels = too_sure(MILLION)
    a = pbcl.Predictions(logits.astype(np.float64), labels, ["ant", "bee", "cat"])
    b = a.with_logits(0.7 * a.logits + np.random.default_rng(1).normal(0, 0.3, logits.shape), "b")
    file, other = folder / "a.csv", folder / "b.csv"
    pbcl.save_predictions(a, file)
    pbcl.save_predictions(b, other)
    score, read = partial(command, "score", file), partial(pd.read_csv, file)
    tasks: Tasks = {"pbcl score, a million rows": (score, "pandas.read_csv", read, 3)}
    for name, arguments, target in (
        ("pbcl compare", ["compare", file, other], 5),
        ("pbcl choose", ["choose", file], 15),
        ("the audit page", ["report", file, "--out", folder / "audit.html"], 20),
    ):
        tasks[f"{name}, a million rows"] = partial(command, *arguments), "pbcl score", score, target
    return tasks


def timed(tasks: Tasks, clock: Callable[[], float]) -> pd.DataFrame:
    """Each task and its yardstick take turns, after one turn that loads their imports."""

    def seconds(work: Work) -> float:
        started = clock()
        work()
        return clock() - started

    rows = {}
    for name, (ours, yardstick, theirs, target) in tasks.items():
        turns = [(seconds(ours), seconds(theirs)) for _ in range(1 + TURNS)]
        of_ours, of_theirs = np.median(turns[1:], axis=0)
        rows[name] = of_ours, yardstick, of_theirs, of_ours / of_theirs, target
        print(f"Timed {name}.", flush=True)
    columns = ["seconds", "yardstick", "its seconds", "ratio", "at most"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    return table.assign(met=table["ratio"] <= table["at most"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    cpu_time = parser.parse_args().cpu_time
    logits, labels = too_sure(10 * MILLION)
    pbcl.score(logits[:100], labels[:100])  # so that its imports are not counted
    tracemalloc.start()
    pbcl.score(logits, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with TemporaryDirectory() as folder:
        tasks = on_arrays(logits, labels) | on_files(Path(folder))
        table = timed(tasks, time.process_time if cpu_time else time.perf_counter)
    print(f"\nMedians of {TURNS} turns, in {'CPU' if cpu_time else 'wall-clock'} time.")
    print(table.round(2).to_string())
    print(f"score on 10 million rows takes {peak / 1e6:.0f} MB beyond the input (at most 300).")


if __name__ == "__main__":
    main()
