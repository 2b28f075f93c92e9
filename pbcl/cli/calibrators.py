"""The commands that choose, fit and apply a calibrator, and set a threshold."""

from argparse import Namespace
from typing import Any

import pbcl
from pbcl.cli.diagrams import check_plot, plot
from pbcl.cli.options import Words, bins, classes, declared, load, reading, scoring
from pbcl.cli.printing import show, show_table
from pbcl.errors import InputError, notice
from pbcl.support.atomic import refuse_overwrite, user_path
from pbcl.support.wording import NONE, name_of

SAVED = "a file that calibrate --save wrote"
# Spelt out, because asking the calibrators would load SciPy's optimisers for every command.
METHODS = "temperature, vector, dirichlet, platt, isotonic or none"


def declare(command: Any) -> None:
    add = command(choose)
    add("file", help="a predictions file")
    add("--methods", nargs="+", action=Words, metavar="NAME", help=f"{METHODS} (all)")
    add("--metric", type=str.lower, help="what to judge by: nll, ece or brier (nll)")
    add("--folds", type=int, metavar="N", help="folds of premises or rows (5)")
    add("--seed", type=int, help="seed of the folds and the resamples (0)")
    bins(add)
    reading(add)

    add = command(calibrate)
    add("file", help="the predictions to fit on")
    add("--method", type=str.lower, help=f"{METHODS} (temperature)")
    add("--save", metavar="JSON", help="keep the calibrator, for apply, threshold and fold")
    add("--apply", metavar="OTHER", help="predictions to rescale; they need no labels")
    add("--out", metavar="FILE", help="where the rescaled copy goes")
    scoring(add)

    add = command(apply, json=False)
    add("saved", metavar="JSON", help="a file that calibrate --save or threshold --save wrote")
    add("file", help="a predictions file; it needs no labels")
    add("--out", required=True, metavar="FILE", help="where the copy goes")
    reading(add)

    add = command(threshold)
    add("file", help="predictions that neither the model nor its calibrator was fitted on")
    add("--risk", type=float, help="the share of answers that may be wrong (0.05)")
    add("--calibrator", metavar="JSON", help=f"{SAVED}, to apply before the threshold")
    add("--confidence-level", type=float, metavar="LEVEL", help="of the guarantee (0.95)")
    add("--for-class", metavar="CLASS", help="guarantee only the rows passed as this class")
    add("--by", metavar="COLUMN", help="also set a threshold for each value in this column")
    add("--save", metavar="JSON", help="keep the threshold with its calibrator, for apply")
    add("--sets", action="store_true", help="answer every row, with a conformal set of classes")
    reading(add)

    add = command(fold, json=False)
    add("calibrator", help=SAVED)
    add("model", help="a classifier: a name on the hub, or a folder")
    add("--out", required=True, metavar="DIR", help="a new folder for the calibrated copy")
    classes(add)


def choose(options: Namespace) -> None:
    """Compare calibrators by cross-validation, and say which to use."""
    settings = _given(options, "methods", "metric", "folds", "bins", "seed")
    table = pbcl.compare_calibrators(load(options.file, options), **settings)
    if options.json:
        show(table.attrs | {"methods": table.to_dict("index")}, as_json=True)
        return
    show_table(table.drop(columns=["real", "chosen", "foldable"]))
    metric = name_of(table.attrs["metric"])
    print(f"Difference is in {metric}, from a temperature, with its 95% interval.")
    print(f"{table.attrs['source']}.\n{table.attrs['advice']}")


def calibrate(options: Namespace) -> None:
    """Fit a calibrator, and save it or apply it to another file."""
    from pbcl.analysis.findings import far_off_class

    if bool(options.apply) != bool(options.out):
        raise InputError("--apply names the file to rescale and --out its copy: give both.")
    check_plot(options.plot, options.file, options.apply)
    _check_save(options.save, options.file, options.apply, options.out)
    refuse_overwrite(options.out, [options.file])
    before = load(options.file, options)
    calibrator = pbcl.fit_calibrator(before, **_given(options, "method"))
    both = {"before": before, "after": calibrator(before)}
    scores = {name: pbcl.score(rows, **_given(options, "bins")) for name, rows in both.items()}
    if options.apply:
        pbcl.apply_calibrator(calibrator, options.apply, options.out, **declared(options))
        notice(f"Wrote {options.out}.")
    _save(calibrator, options.save)
    plot(options.plot, {name: [rows] for name, rows in both.items()}, options.bins)

    result: dict[str, Any] = {"method": calibrator.method}
    if calibrator.method == "temperature":
        result = {"temperature": float(calibrator.parameters["temperature"])}
    result |= {"floor": calibrator.floor} if calibrator.floor else {}
    result |= {"rows": len(before), "dropped": before.dropped}
    unmended = far_off_class(before) if calibrator.method == "temperature" else ""
    if options.json:
        show(result | scores | ({"finding": unmended} if unmended else {}), as_json=True)
        return
    for metric in "accuracy", "ece", "nll", "brier":
        result[metric] = f"{scores['before'][metric]:.4f} -> {scores['after'][metric]:.4f}"
    show(result, as_json=False)
    print(f"These are the rows it was fitted on. Judge it on others.\n{unmended}".rstrip())


def apply(options: Namespace) -> None:
    """Copy a predictions file with a saved calibrator's scores, or a saved rule's answers."""
    from pbcl.analysis.rules import load_saved

    refuse_overwrite(options.out, [options.saved])
    pbcl.apply_calibrator(load_saved(options.saved), options.file, options.out, **declared(options))
    notice(f"Wrote {options.out}.")


def threshold(options: Namespace) -> None:
    """Find when to answer, so that few enough answers are wrong."""
    settings = _given(options, "confidence_level", "for_class", "by")
    if options.sets and (settings or options.save):
        raise InputError(
            "Sets keep their risk on average over all rows, and are no rule to save, so they take "
            "no --confidence-level, --for-class, --by or --save."
        )
    _check_save(options.save, options.file, options.calibrator)
    calibrator = pbcl.load_calibrator(options.calibrator) if options.calibrator else None
    rows, settings = load(options.file, options), settings | _given(options, "risk")
    fit: Any = pbcl.fit_conformal if options.sets else pbcl.fit_threshold
    rule = fit(rows, calibrator=calibrator, **settings)
    _save(rule, options.save)
    if options.by:  # JSON takes only texts as keys
        rule["slices"] = {str(name): own for name, own in rule["slices"].items()}
    if options.json:
        show(rule, as_json=True)
        return
    slices, by_class = rule.pop("slices", {}), rule.pop("by_class", {})
    # Every digit is shown: a sure model's rows can all lie above 0.9999.
    show(rule | {"threshold": str(rule["threshold"])}, as_json=False)
    _show_rows("By predicted class, which the guarantee does not cover: see --for-class", by_class)
    pooled = {name: own["pooled"] for name, own in slices.items() if "pooled" in own}
    _show_rows("That threshold in each slice, where it guarantees nothing", pooled)
    own = {
        name: {key: one.get(key) for key in ("rows", "coverage", "risk", "lowest_risk")}
        | {"threshold": str(one["threshold"])}
        for name, one in slices.items()
    }
    _show_rows("Each slice's own threshold, or the lowest risk that it can be guaranteed", own)
    print(f"\n{_guarantee(rule, 'calibrated ' if calibrator else '')}")
    print("This holds only for rows drawn as these were, and if nothing was fitted on these.")


def fold(options: Namespace) -> None:
    """Copy a checkpoint with a saved calibrator in its last layer."""
    calibrator = pbcl.load_calibrator(options.calibrator)
    pbcl.fold_calibrator(calibrator, options.model, options.out, classes=options.classes)
    notice(f"Wrote {options.out}.")


def _given(options: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _check_save(file: str | None, *others: str | None) -> None:
    if file and user_path(file).suffix.lower() != ".json":
        raise InputError(f"{file}: the name for --save must end in .json.")
    refuse_overwrite(file, others)
    if file and user_path(file).resolve() in [user_path(one).resolve() for one in others if one]:
        raise InputError("--save and --out need different names.")


def _save(fitted: Any, file: str | None) -> None:
    if file:
        fitted.save(file)
        notice(f"Wrote {file}.")


def _guarantee(rule: dict[str, Any], calibrated: str) -> str:
    risk, reaches = f"{100 * rule['promised_risk']:g}%", "is at least the threshold"
    if "confidence_level" not in rule:
        action = f"Keep every class whose {calibrated}probability {reaches}."
        return f"{action}\nOn average, at most {risk} of such sets miss the label."
    action = f"Answer where the highest {calibrated}probability {reaches}."
    if "for_class" in rule:
        action = f"Answer {rule['for_class']!r} where its {calibrated}probability {reaches}."
    level = f"{100 * rule['confidence_level']:g}%"
    return f"{action}\nAt most {risk} of such answers are wrong, with {level} confidence."


def _show_rows(title: str, rows: dict[Any, dict[str, Any]]) -> None:
    import pandas as pd

    if rows:
        print(f"\n{title}:")
        table = pd.DataFrame.from_dict(rows, orient="index").dropna(axis=1, how="all")
        show_table(table.astype(object).where(table.notna(), NONE))
