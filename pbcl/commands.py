"""What each command does: a call to the public interface, and its result in print."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import pbcl
from pbcl.atomic import atomically
from pbcl.messages import InputError, notice
from pbcl.study.paper import name_of

PLOT_FORMATS = (".png", ".svg", ".pdf")


def data(options: Namespace) -> None:
    """Describe a named data set or a file of pairs."""
    _print(pbcl.describe_pairs(options.source), options.json)


def run(options: Namespace) -> None:
    """Train and predict. The same command again resumes."""
    settings = {k: v for k, v in vars(options).items() if k not in ("command", "json")}
    done = pbcl.run(**settings)
    summary = {"folder": str(done.path), "arms": done.arms, "seeds": done.seeds}
    _print(summary | {"splits": done.splits, "notes": done.notes}, options.json)


def report(options: Namespace) -> None:
    """Print the paper's tables for a run, and save them with its figures."""
    opened = pbcl.load_run(options.folder)
    usual = None if opened.manifest.get("exported") else opened.path / "report"
    text = pbcl.report(opened, options.out or usual)
    if options.json:
        tables = {name: opened.table(name) for name in ("metrics", "confidence", "categories")}
        tables |= {"differences": opened.table("differences"), "verdict": pbcl.verdict(opened)}
        records = {
            name: json.loads(table.to_json(orient="records", double_precision=15))
            for name, table in tables.items()
        }
        _print({"notes": opened.notes, **records}, as_json=True)
    else:
        print(text, end="")


def predict(options: Namespace) -> None:
    """Write the predictions of any NLI checkpoint."""
    from pbcl.data.writing import output_format

    output_format(options.out)
    _check_outputs([options.out], [options.source])
    predictions = pbcl.predict(
        options.model, options.source, classes=options.classes, device=options.device
    )
    pbcl.save_predictions(predictions, options.out)
    notice(f"Wrote {len(predictions):,} rows to {options.out}.")


def score(options: Namespace) -> None:
    """Measure the calibration of a predictions file."""
    _check_plot(options.plot)
    predictions = pbcl.load_predictions(options.file, classes=options.classes)
    result = pbcl.score(predictions, options.bins, equal_mass=options.equal_mass)
    _plot(options.plot, {"": predictions}, options.bins, options.equal_mass)
    _print(result, options.json)


def calibrate(options: Namespace) -> None:
    """Fit a temperature, and apply it to another file."""
    from pbcl.data.prediction_files import check_same_classes

    if bool(options.apply) != bool(options.out):
        raise InputError("--apply names the file to rescale and --out its copy: give both.")
    _check_plot(options.plot)
    _check_outputs([options.out], [options.file, options.apply])
    before = pbcl.load_predictions(options.file, classes=options.classes)
    temperature = pbcl.fit_temperature(before)
    both = {"before": before, "after": before.with_temperature(temperature)}
    scores = {name: pbcl.score(predictions, options.bins) for name, predictions in both.items()}
    if options.apply:
        check_same_classes(before, options.apply)
        pbcl.apply_temperature(temperature, options.apply, options.out)
        notice(f"Wrote {options.out}.")
    _plot(options.plot, both, options.bins)
    result: dict[str, Any] = {"temperature": temperature, "rows": len(before)}
    result["dropped"] = before.dropped
    if options.json:
        _print(result | scores, as_json=True)
        return
    for metric in ("ece", "nll", "brier"):
        result[metric] = f"{scores['before'][metric]:.4f} -> {scores['after'][metric]:.4f}"
    _print(result, as_json=False)
    print("These are the rows it was fitted on. Judge it on others.")


def compare(options: Namespace) -> None:
    """B minus A on the same rows, with 95 percent intervals."""
    _check_plot(options.plot)
    a, b = (pbcl.load_predictions(file, classes=options.classes) for file in (options.a, options.b))
    table = pbcl.compare(a, b, options.bins, resamples=options.resamples, seed=options.seed)
    _plot(options.plot, {"A": a, "B": b}, options.bins)
    if options.json:
        _print(table.to_dict("index"), as_json=True)
    else:
        print(table.rename(index=name_of).rename_axis(None).to_string(float_format="{:.4f}".format))
        print(table.attrs["source"])


def merge(options: Namespace) -> None:
    """Join runs of different seeds into one."""
    print(pbcl.merge_runs(options.runs, options.out).path)


def export(options: Namespace) -> None:
    """Write a run's tables and main logits, without weights or data."""
    print(pbcl.export_run(options.folder, options.out).path)


def _print(result: dict[Any, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, indent=2))
        return
    for key, value in result.items():
        if value is not None and value != []:
            print(f"{name_of(key):<16} {_readable(value)}")


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_readable(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:.4f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    read = {Path(name).expanduser().resolve() for name in inputs if name}
    for name in filter(None, outputs):
        if Path(name).expanduser().resolve() in read:
            raise InputError(f"{name}: this would overwrite the input. Choose another name.")


def _check_plot(file: str | None) -> None:
    if file and Path(file).suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{file}: a diagram's name must end in {', '.join(PLOT_FORMATS)}.")


def _plot(
    file: str | None, models: dict[str, pbcl.Predictions], bins: int, equal_mass: bool = False
) -> None:
    if file:
        import pandas as pd

        tables = [
            pbcl.reliability(predictions, bins, equal_mass=equal_mass).assign(arm=name)
            for name, predictions in models.items()
        ]
        table = pd.concat(tables)
        table.attrs["source"] = "; ".join(one.attrs["source"] for one in tables)
        with atomically(Path(file).expanduser()) as draft:
            pbcl.plot_reliability(table).savefig(draft, dpi=150)
