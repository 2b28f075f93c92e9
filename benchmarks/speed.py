"""Time pbcl beside the stock transformers.Trainer, on the same rows in the same run.

python -m benchmarks.speed [--models minilm electra] [--parts step predict run] [--capture]
"""

import argparse
import json
import subprocess
import sys
import time
from typing import Any

import pandas as pd

from benchmarks.contenders import MODELS, arithmetic_floor
from pbcl.training.devices import choose_device, describe_hardware

UNITS = {"step": "s a step", "predict": "s for all rows", "run": "s with start-up"}


def measure(options: argparse.Namespace, model: str, part: str, contender: str) -> dict[str, Any]:
    """Each measurement is a process of its own, so that peak memory and start-up are its own."""
    settings = {"model": model, "part": part, "contender": contender, "data": options.data}
    settings |= {"steps": options.steps, "rows": options.rows, "capture": options.capture}
    command = [sys.executable, "-m", "benchmarks.contenders", json.dumps(settings)]
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    elapsed = time.perf_counter() - started
    if done.returncode:
        sys.exit(done.stderr)
    result = json.loads(done.stdout.splitlines()[-1])
    return result | {"seconds": elapsed} if part == "run" else result


def main() -> None:
    device = choose_device()
    on_gpu = device.type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=["minilm", "electra"])
    parser.add_argument("--parts", nargs="+", choices=UNITS, default=list(UNITS))
    parser.add_argument("--data", default="snli-validation")
    parser.add_argument("--steps", type=int, default=200 if on_gpu else 9, help="timed steps")
    parser.add_argument("--rows", type=int, default=9600 if on_gpu else 128, help="for the others")
    parser.add_argument("--repeats", type=int, default=3, help="rounds of the step timing")
    parser.add_argument("--capture", action="store_true", help="use CUDA graphs in pbcl")
    options = parser.parse_args()
    print(describe_hardware(device), flush=True)

    for model in options.models:
        for part in options.parts:
            contenders = ["pbcl", "course", "tuned", *(["tuned-bf16"] if bfloat16_helps() else [])]
            contenders += ["pbcl-6-at-once"] if on_gpu and part == "step" else []
            results = [
                {"contender": contender, **measure(options, model, part, contender)}
                for _ in range(options.repeats if part == "step" else 1)
                for contender in contenders
            ]
            table = pd.DataFrame(results).groupby("contender", sort=False).median()
            spread = pd.DataFrame(results).groupby("contender")["seconds"]
            table = table.assign(fastest=spread.min(), slowest=spread.max())
            table["times_pbcl"] = table["seconds"] / table["seconds"]["pbcl"]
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
