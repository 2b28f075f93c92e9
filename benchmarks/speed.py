"""Time pbcl beside the stock transformers.Trainer, on the same rows in the same run.

python -m benchmarks.speed --models minilm --parts speed_up
python -m benchmarks.speed [--models minilm published] [--parts step busy] [--capture]
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import pandas as pd

from benchmarks.contenders import MODELS, arithmetic_floor
from pbcl.training.devices import choose_device, choose_precision, describe_hardware

UNITS = {
    "speed_up": "s a step, on shuffled rows",
    "step": "s a step",
    "busy": "s a step, beside one busy process",
    "predict": "s for all rows",
    "run": "s with start-up",
}


def contenders(part: str, on_gpu: bool) -> list[str]:
    """`pbcl-spinning` has torch's own way of waiting for threads, as the peers do."""
    if part == "speed_up":
        return ["chapter-2", "chapter-2+speed_up", "tuned", "tuned+speed_up", "pbcl"]
    if part == "busy":
        return ["pbcl", "pbcl-one-thread", "pbcl-spinning"]
    names = ["pbcl", "course", "tuned", *(["tuned-bf16"] if bfloat16_helps() else [])]
    if part == "step":
        names += ["pbcl-plain", "pbcl-6-at-once" if on_gpu else "pbcl-spinning"]
        names += ["pbcl-bf16"] if "tuned-bf16" in names and not on_gpu else []
    return names


def environment(contender: str) -> dict[str, str]:
    """Importing pbcl has set the wait policy here, and a child would inherit it."""
    variables = dict(os.environ)
    if contender == "pbcl-spinning" or not contender.startswith(("pbcl", "chapter-2")):
        del variables["OMP_WAIT_POLICY"]
    return variables | ({"OMP_NUM_THREADS": "1"} if contender == "pbcl-one-thread" else {})


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def measure(options: argparse.Namespace, model: str, part: str, contender: str) -> dict[str, Any]:
    """Each measurement is a process of its own, so that peak memory and start-up are its own."""
    settings = {"model": model, "contender": contender, "data": options.data, "part": part}
    settings |= {"steps": options.steps, "rows": options.rows, "capture": options.capture}
    command = [sys.executable, "-m", "benchmarks.contenders", json.dumps(settings)]
    started = time.perf_counter()
    with busy_process() if part == "busy" else nullcontext():
        done = subprocess.run(command, capture_output=True, text=True, env=environment(contender))
    elapsed = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1])
    return result | {"seconds": elapsed} if part == "run" else result


def main() -> None:
    device = choose_device()
    on_gpu = device.type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS[:3])
    parser.add_argument("--parts", nargs="+", choices=UNITS, default=list(UNITS))
    parser.add_argument("--data", default="snli-validation")
    parser.add_argument("--steps", type=int, default=200 if on_gpu else 9, help="timed steps")
    parser.add_argument("--rows", type=int, default=9600 if on_gpu else 128, help="for the others")
    parser.add_argument("--repeats", type=int, default=3, help="rounds of the step timing")
    parser.add_argument("--capture", action="store_true", help="use CUDA graphs in pbcl")
    parser.add_argument("--only", nargs="+", help="the contenders to time beside pbcl (all)")
    options = parser.parse_args()
    print(describe_hardware(device, choose_precision(device)), flush=True)

    for model in options.models:
        for part in options.parts:
            results = [
                {"contender": contender, **measure(options, model, part, contender)}
                for _ in range(options.repeats if part not in ("predict", "run") else 1)
                for contender in contenders(part, on_gpu)
                if contender in ("pbcl", *(options.only or [contender]))
            ]
            table = pd.DataFrame(results).groupby("contender", sort=False).median()
            spread = pd.DataFrame(results).groupby("contender")["seconds"]
            table = table.assign(fastest=spread.min(), slowest=spread.max())
            table["times_pbcl"] = table["seconds"] / table["seconds"]["pbcl"]
            if part == "speed_up":
                without = table["seconds"].rename(lambda name: f"{name}+speed_up")
                table["gain"] = without / table["seconds"]
            print(f"\n{model}, {part} ({UNITS[part]})\n{table.round(4).to_string()}", flush=True)
        if "step" in options.parts:
            floor = arithmetic_floor(model, options.data, options.steps)
            print(f"\n{model}, arithmetic floor of a step: {floor:.4f} s", flush=True)


def bfloat16_helps() -> bool:
    """Where it is emulated, a step in bfloat16 takes minutes; one product shows that."""
    import torch

    from benchmarks.contenders import operations_per_second

    return operations_per_second(torch.bfloat16, 256) > 0.5 * operations_per_second(
        torch.float32, 256
    )


if __name__ == "__main__":
    main()
