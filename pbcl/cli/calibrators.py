"""The commands that choose, fit and apply a calibrator, and set a threshold."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import pbcl
from pbcl.cli.diagrams import check_plot, plot
from pbcl.cli.options import Words, bins, classes, declared, load, reading, scoring
from pbcl.cli.printing import show, show_table
from pbcl.errors import InputError, notice, quoted
from pbcl.support.atomic import refuse_overwrite, user_path
from pbcl.support.wording import NONE, name_of

SAVED = "a file that calibrate --save wrote"
ASSUMPTION = "This holds only for rows drawn as these were, and if nothing was fitted on these."
# Spelt out, because asking the calibrators would load SciPy's optimisers for every command.
METHODS = "temperature, vector, dirichlet, platt or isotonic"


def declare(command: Any) -> None:
    add = command(choose)
    add("file", help="a predictions file")
    add("--methods", nargs="+", action=Words, metavar="NAME", help=f"{METHODS} (all)")
    add("--metric", type=str.lower, default="nll", help="what to judge by: nll, ece or brier (nll)")
    add("--folds", type=int, default=5, metavar="N", help="folds of premises or rows (5)")
    add("--seed", type=int, default=0, help="seed of the folds and the resamples (0)")
    bins(add)
    reading(add)

    add = command(calibrate)
    add("file", help="the predictions to fit on")
    add("--method", type=str.lower, default="temperature", help=f"{METHODS} (temperature)")
    add("--save", metavar="JSON", help="keep the calibrator, for apply and fold")
    add("--apply", metavar="OTHER", help="predictions to rescale; they need no labels")
    add("--out", metavar="FILE", help="where the rescaled copy goes")
    scoring(add)

    add = command(apply, json=False)
    add("calibrator", help=SAVED)
    add("file", help="a predictions file; it needs no labels")
    add("--out", required=True, metavar="FILE", help="where the calibrated copy goes")
    reading(add)

    add = command(threshold)
    add("file", help="predictions that neither the model nor its calibrator was fitted on")
    add("--risk", type=float, default=0.05, help="the share of answers that may be wrong (0.05)")
    add("--confidence-level", type=float, metavar="LEVEL", help="how sure the promise is (0.95)")
    add("--for-class", metavar="CLASS", help="promise only about the rows passed as this class")
    add("--by", metavar="COLUMN", help="also make a promise for each value in this column")
    add("--sets", action="store_true", help="answer every row, with a conformal set of classes")
    reading(add)

    add = command(fold, json=False)
    add("calibrator", help=SAVED)
    add("model", help="a classifier: a name on the hub, or a folder")
    add("--out", required=True, metavar="DIR", help="a new folder for the calibrated copy")
    classes(add)


def choose(options: Namespace) -> None:
    """Compare calibrators by cross-validation, and say which to use."""
    predictions = load(options.file, options)
    settings = {name: getattr(options, name) for name in ("metric", "folds", "bins", "seed")}
    table = pbcl.compare_calibrators(predictions, options.methods, **settings)
    choice, advice = table.attrs["choice"], table.attrs["advice"]
    if options.json:
        result = {"choice": choice, "foldable_choice": table.attrs["foldable_choice"]}
        show(result | {"advice": advice, "methods": table.to_dict("index")}, as_json=True)
        return
    show_table(table.drop(columns=["real", "chosen", "foldable"]))
    print(table.attrs["source"] + ".")
    print(f"Difference is in {name_of(options.metric)}, from a temperature, with its 95% interval.")
    print(advice)


def calibrate(options: Namespace) -> None:
    """Fit a calibrator, and save it or apply it to another file."""
    from pbcl.analysis.findings import far_off_class

    _check_outputs(options)
    before = load(options.file, options)
    calibrator = pbcl.fit_calibrator(before, options.method)
    both = {"before": before, "after": calibrator(before)}
    scores = {name: pbcl.score(predictions, options.bins) for name, predictions in both.items()}
    if options.apply:
        pbcl.apply_calibrator(calibrator, options.apply, options.out, **declared(options))
        notice(f"Wrote {options.out}.")
    if options.save:
        calibrator.save(options.save)
        notice(f"Wrote {options.save}.")
    plot(options.plot, {name: [one] for name, one in both.items()}, options.bins)

    result: dict[str, Any] = {"method": options.method}
    metrics = ["accuracy", "ece", "nll", "brier"]
    if options.method == "temperature":  # which changes no answer
        result, metrics = {"temperature": float(calibrator.parameters["temperature"])}, metrics[1:]
    result |= {"rows": len(before), "dropped": before.dropped}
    unmended = far_off_class(before) if options.method == "temperature" else ""
    if options.json:
        show(result | scores | ({"finding": unmended} if unmended else {}), as_json=True)
        return
    for metric in metrics:
        result[metric] = f"{scores['before'][metric]:.4f} -> {scores['after'][metric]:.4f}"
    show(result, as_json=False)
    print("These are the rows it was fitted on. Judge it on others.")
    if unmended:
        print(unmended)


def apply(options: Namespace) -> None:
    """Copy a predictions file with the scores of a saved calibrator."""
    refuse_overwrite(options.out, [options.calibrator])
    calibrator = pbcl.load_calibrator(options.calibrator)
    pbcl.apply_calibrator(calibrator, options.file, options.out, **declared(options))
    notice(f"Wrote {options.out}.")


def threshold(options: Namespace) -> None:
    """Find when to answer, so that few enough answers are wrong."""
    if options.sets:
        _conformal_sets(options)
        return
    level = 0.95 if options.confidence_level is None else options.confidence_level
    settings = {"confidence_level": level, "for_class": options.for_class, "by": options.by}
    rule = pbcl.fit_threshold(load(options.file, options), options.risk, **settings)
    if options.by:  # JSON takes only texts as keys
        rule["slices"] = {str(name): own for name, own in rule["slices"].items()}
    if options.json:
        show(rule, as_json=True)
        return
    slices, by_class = rule.pop("slices", {}), rule.pop("by_class", {})
    if rule["threshold"] is None:
        print(f"For all rows together: {rule['refusal']}")
    else:
        _show_rule(rule)
    if by_class:
        _show_rows(
            "By predicted class. The promise is not about any one: see --for-class.", by_class
        )
    if slices:
        _show_slices(slices)
    surely = f"{100 * level:g}% surely"
    if options.for_class is None:
        print("\nAnswer where the highest probability is at least the threshold.")
        print(f"At most {100 * options.risk:g}% of such answers are wrong, {surely}.")
    else:
        name = quoted(options.for_class)
        print(f"\nPass a row where the probability of {name} is at least the threshold.")
        print(f"At most {100 * options.risk:g}% of such rows have another label, {surely}.")
    print(ASSUMPTION)


def _conformal_sets(options: Namespace) -> None:
    if options.confidence_level is not None or options.for_class or options.by:
        raise InputError(
            "Sets keep their risk on average over all rows, so they take no --confidence-level, "
            "--for-class or --by."
        )
    rule = pbcl.fit_conformal(load(options.file, options), options.risk)
    if options.json:
        show(rule, as_json=True)
        return
    _show_rule(rule)
    print("Keep every class whose probability is at least the threshold.")
    print(f"On average, at most {100 * options.risk:g}% of such sets miss the label.")
    print(ASSUMPTION)


def _show_rule(rule: dict[str, Any]) -> None:
    # Every digit is shown: a sure model's rows can all lie above 0.9999.
    show(rule | {"threshold": repr(rule["threshold"])}, as_json=False)


def _show_slices(slices: dict[Any, dict[str, Any]]) -> None:
    if pooled := {name: rule["pooled"] for name, rule in slices.items() if "pooled" in rule}:
        _show_rows("That threshold in each slice, where it promises nothing:", pooled)
    own = {}
    for name, rule in slices.items():
        own[name] = {key: rule.get(key) for key in ("rows", "coverage", "risk", "lowest_risk")}
        own[name]["threshold"] = "none" if rule["threshold"] is None else repr(rule["threshold"])
    _show_rows("Each slice's own threshold, or the lowest risk that it could be promised:", own)


def _show_rows(title: str, rows: dict[Any, dict[str, Any]]) -> None:
    import pandas as pd

    print(f"\n{title}")
    table = pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")
    show_table(table.astype(object).where(table.notna(), NONE))


def fold(options: Namespace) -> None:
    """Copy a checkpoint with a saved calibrator in its last layer."""
    calibrator = pbcl.load_calibrator(options.calibrator)
    pbcl.fold_calibrator(calibrator, options.model, options.out, classes=options.classes)
    notice(f"Wrote {options.out}.")


def _check_outputs(options: Namespace) -> None:
    from pbcl.data.writing import output_format

    if bool(options.apply) != bool(options.out):
        raise InputError("--apply names the file to rescale and --out its copy: give both.")
    check_plot(options.plot, options.file, options.apply)
    if options.out:
        output_format(options.out)
    if options.save and user_path(options.save).suffix.lower() != ".json":
        raise InputError(f"{options.save}: a calibrator's name must end in .json.")
    outputs = [file for file in (options.out, options.save) if file]
    if len({user_path(file).resolve() for file in outputs}) < len(outputs):
        raise InputError("--save and --out need different names.")
    for file in outputs:
        refuse_overwrite(file, [options.file, options.apply])
