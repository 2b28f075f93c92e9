"""One measurement of one contender, as `benchmarks.speed` starts it."""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import torch

import pbcl
from pbcl.classes import CLASSES
from pbcl.study.profiles import MINILM, PUBLISHED
from pbcl.training import fast, models
from pbcl.training.batches import Stage, plan_batches
from pbcl.training.devices import choose_device, choose_precision
from pbcl.training.inference import predict_logits
from pbcl.training.loop import train
from pbcl.training.network import WholeModel
from pbcl.training.recipe import Recipe
from pbcl.training.tokens import tokenize

MODELS = ("minilm", "electra", "published", "tiny")
DEVICE = choose_device()
ON_GPU = DEVICE.type == "cuda"
WARM_UP_STEPS = 40 if ON_GPU else 2
STEPS_PER_READING = 20 if ON_GPU else 1  # reading the clock makes the host wait for the GPU
BUNDLED = Stage("benchmark", pbcl.Arm(), Recipe(), seed=0)
SHUFFLED = Stage("benchmark", pbcl.Arm(bundled=False, alpha=0), Recipe(), seed=0)


def load(name: str) -> tuple[Any, Any]:
    if name == "published":
        return models.trained_classifier(PUBLISHED), models.load_tokenizer(PUBLISHED)
    tokenizer = models.load_tokenizer("tiny" if name == "tiny" else MINILM)
    if name != "electra":
        return models.new_classifier("tiny" if name == "tiny" else MINILM, 0), tokenizer
    from transformers import ElectraConfig, ElectraForSequenceClassification

    # The default configuration is ELECTRA-small's shape, and its vocabulary is MiniLM's.
    config = ElectraConfig(id2label=dict(enumerate(CLASSES)))
    return ElectraForSequenceClassification(config), tokenizer


def some_rows(data: str, count: int) -> pd.DataFrame:
    """Whole bundles from all over the data set."""
    from pbcl.data.sampling import sample_bundles

    return sample_bundles(pbcl.load_pairs(data), count)


def both_texts(pairs: pd.DataFrame) -> list[pd.Series]:
    return [pairs["premise"], pairs["hypothesis"]]


def now() -> float:
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


class Clock:
    def __init__(self) -> None:
        self.steps = 0
        self.readings: list[float] = []

    def tick(self) -> None:
        self.steps += 1
        if self.steps >= WARM_UP_STEPS and self.steps % STEPS_PER_READING == 0:
            self.readings.append(now())

    def seconds_a_step(self) -> float:
        return float(np.median(np.diff(self.readings))) / STEPS_PER_READING


class Ours:
    def __init__(
        self, name: str, contender: str, pairs: pd.DataFrame, stage: Stage, capture: bool
    ) -> None:
        self.pairs, self.stage, self.fast = pairs, stage, contender != "pbcl-plain"
        self.precision = choose_precision(DEVICE, "bfloat16" if "bf16" in contender else None)
        loaded = [load(name) for _ in range(6 if contender == "pbcl-6-at-once" else 1)]
        self.models, self.tokenizer = [model.to(DEVICE) for model, _ in loaded], loaded[0][1]
        jobs = len(self.models)
        self.capture = capture and fast.can_capture(self.models[0], DEVICE, self.precision, jobs)

    def train(self, folder: Path) -> float:
        tokens, clock = tokenize(self.tokenizer, both_texts(self.pairs), 128), Clock()

        def job(model: Any) -> fast.Job:
            network = WholeModel(model, tokens, self.fast)
            for _ in train(network, self.pairs, self.stage, folder, self.precision, self.capture):
                if model is self.models[-1]:
                    clock.tick()
                yield

        fast.run_jobs(map(job, self.models), len(self.models), DEVICE)
        return clock.seconds_a_step() / len(self.models)

    def predict(self, folder: Path) -> None:
        tokens = tokenize(self.tokenizer, both_texts(self.pairs), 128)
        predict_logits(self.models[0], tokens, "benchmark", self.fast)


class Stock:
    """The stock Trainer on the very batches that pbcl draws, with cross-entropy alone."""

    def __init__(self, name: str, contender: str, pairs: pd.DataFrame, stage: Stage) -> None:
        self.pairs, self.stage = pairs, stage
        self.tuned, self.bf16 = contender != "course", "bf16" in contender
        self.model, self.tokenizer = load(name)
        if contender.endswith("+speed_up"):
            self.model = pbcl.speed_up(self.model)

    def rows(self) -> list[dict[str, Any]]:
        encoded = self.tokenizer(
            self.pairs["premise"].tolist(),
            self.pairs["hypothesis"].tolist(),
            truncation=True,
            max_length=128,
            padding=False if self.tuned else "max_length",
        )
        encoded["label"] = self.pairs["label"].map(models.class_order(self.model).index).tolist()
        return [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]

    def trainer(self, folder: Path, **options: Any) -> Any:
        from transformers import Trainer, TrainingArguments

        arguments = TrainingArguments(
            str(folder),
            num_train_epochs=1,
            per_device_train_batch_size=32,
            per_device_eval_batch_size=32,
            optim="adamw_torch_fused" if self.tuned else "adamw_torch",
            bf16=self.bf16,
            use_cpu=DEVICE.type == "cpu",
            save_strategy="no",
            report_to="none",
            dataloader_pin_memory=ON_GPU,
        )
        return Trainer(self.model, arguments, processing_class=self.tokenizer, **options)

    def train(self, folder: Path) -> float:
        from transformers import TrainerCallback

        rows, clock, ticker = self.rows(), Clock(), TrainerCallback()
        ticker.on_step_end = lambda *_, **__: clock.tick()
        trainer = self.trainer(folder, train_dataset=rows, callbacks=[ticker])
        batches = [batch.tolist() for batch in plan_batches(self.pairs, self.stage)]
        trainer.get_train_dataloader = lambda: torch.utils.data.DataLoader(
            rows,  # type: ignore[arg-type]
            batch_sampler=batches,
            collate_fn=trainer.data_collator,
        )
        trainer.train()
        return clock.seconds_a_step()

    def predict(self, folder: Path) -> None:
        self.trainer(folder).predict(self.rows())


class Chapter2(Stock):
    """The loop of Chapter 2, which tokenises each batch as it comes."""

    def train(self, folder: Path) -> float:
        model, clock = self.model.to(DEVICE).train(), Clock()
        optimizer = torch.optim.AdamW(model.parameters(), 5e-5, weight_decay=0, fused=True)
        options = {"padding": True, "truncation": True, "max_length": 128, "return_tensors": "pt"}
        for rows in plan_batches(self.pairs, self.stage):
            batch = self.pairs.iloc[rows]
            inputs = self.tokenizer(*map(list, both_texts(batch)), **options).to(DEVICE)
            labels = torch.tensor(list(map(CLASSES.index, batch["label"])), device=DEVICE)
            loss = torch.nn.functional.cross_entropy(model(**inputs).logits, labels)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
            clock.tick()
        return clock.seconds_a_step()


def operations_per_second(precision: torch.dtype, size: int) -> float:
    matrix = torch.randn(size, size, device=DEVICE, dtype=precision)
    times = []
    for _ in range(7):
        started = now()
        matrix @ matrix
        times.append(now() - started)
    return 2 * size**3 / min(times)


def arithmetic_floor(name: str, data: str, steps: int) -> float:
    """Seconds for a step's weight products alone, at this device's best rate.

    Each weight costs 6 operations a token, forward and backward. Padding is left out, and so is
    the part of the last layer that no logit depends on.
    """
    model, tokenizer = load(name)
    pairs = some_rows(data, 32 * (WARM_UP_STEPS + steps))
    lengths = tokenize(tokenizer, both_texts(pairs), 128).lengths
    tokens = median(int(lengths[batch].sum()) for batch in plan_batches(pairs, BUNDLED))
    *layers, last = model.base_model.encoder.layer
    needed = torch.nn.ModuleList([*layers, last.attention.self])
    weights = sum(weight.numel() for weight in needed.parameters() if weight.ndim == 2)
    rate = operations_per_second(choose_precision(DEVICE), 8192 if ON_GPU else 1536)
    return 6 * weights * tokens / rate


def peak_megabytes() -> float:
    if ON_GPU:
        return torch.cuda.max_memory_reserved() / 1e6
    if sys.platform == "linux":  # getrusage would include the peak of the parent process
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
    return float("nan")


def measure(
    model: str, part: str, contender: str, data: str, steps: int, rows: int, capture: bool
) -> dict[str, float]:
    is_step = part in ("speed_up", "step", "busy")
    pairs = some_rows(data, 32 * (WARM_UP_STEPS + steps) if is_step else rows)
    stage = SHUFFLED if part == "speed_up" else BUNDLED
    one: Ours | Stock
    if contender.startswith("pbcl"):
        one = Ours(model, contender, pairs, stage, capture)
    else:
        one = (Chapter2 if contender.startswith("chapter-2") else Stock)(
            model, contender, pairs, stage
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        seconds = one.train(folder) if part != "predict" else 0.0
        if not is_step:
            times = []
            for _ in range(3 if part == "predict" else 1):
                started = now()
                one.predict(folder)
                times.append(now() - started)
            seconds = median(times)
    return {"seconds": seconds, "peak_mb": round(peak_megabytes(), 0)}


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
