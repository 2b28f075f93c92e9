"""The commands that work on files of pairs and of predictions."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import pbcl
from pbcl.cli.diagrams import check_plot, plot
from pbcl.cli.options import classes, columns, fast, load, scoring
from pbcl.cli.printing import show, show_table
from pbcl.errors import InputError, notice
from pbcl.support.atomic import refuse_overwrite, user_path
from pbcl.support.wording import name_of


def declare(command: Any) -> None:
    add = command(data)
    add("source", help="a name such as snli-train, or a file of pairs")
    columns(add)

    add = command(predict, json=False)
    add("model", help="a sequence classifier: a name on the hub, or a folder")
    add("source", help="a name such as snli-test, or a file of texts or pairs")
    add("--out", required=True, metavar="FILE", help="the predictions file to write")
    add("--device", help="cpu, cuda, cuda:1 or mps (the best present)")
    columns(add)
    classes(add)
    fast(add)

    add = command(score)
    add("file", help="a predictions file")
    add("--by", metavar="COLUMN", help="also score the rows of each value in this column")
    add("--by-class", action="store_true", help="also score each class, and plot those")
    add("--equal-mass", action="store_true", help="bins of equal count, not of equal width")
    add("--intervals", action="store_true", help="also give each metric's 95 percent interval")
    scoring(add)

    add = command(compare)
    add("a", nargs="?", help="a predictions file, or one a seed with commas between")
    add("b", nargs="?", help="as many others, of the same rows")
    for side in "ab":
        text = f"in place of {side}: one file a seed"
        add(f"--{side}", nargs="+", dest=f"files_{side}", metavar="FILE", help=text)
    add("--resamples", type=int, default=1000, metavar="N", help="bootstrap resamples (1000)")
    add("--seed", type=int, default=0, help="seed of the resamples (0)")
    scoring(add)


def data(options: Namespace) -> None:
    """Describe a named data set or a file of pairs."""
    pairs = pbcl.load_pairs(options.source, columns=options.columns, labels=options.labels)
    notice(pairs.attrs["reading"])
    show(pbcl.describe_pairs(pairs), options.json)


def predict(options: Namespace) -> None:
    """Write the predictions of any sequence classifier."""
    from pbcl.data.named import local_copy
    from pbcl.data.writing import output_format

    output_format(options.out)
    source, model = options.source, user_path(options.model)
    settings = [*model.glob("*config.json"), model / "tokenizer.json", model / "vocab.json"]
    refuse_overwrite(options.out, [source, local_copy(source), *settings])
    predictions = pbcl.predict(
        options.model,
        source,
        classes=options.classes,
        device=options.device,
        columns=options.columns,
        labels=options.labels,
        fast=options.fast,
    )
    pbcl.save_predictions(predictions, options.out)
    notice(f"Wrote {len(predictions):,} rows to {options.out}.")


def score(options: Namespace) -> None:
    """Measure the calibration of a predictions file."""
    check_plot(options.plot, options.file)
    predictions = load(options.file, options)
    binning = {"bins": options.bins, "equal_mass": options.equal_mass}
    result: dict[str, Any] = pbcl.score(predictions, **binning)
    tables: dict[str, Any] = {}
    if options.intervals:
        tables["intervals"] = pbcl.score_intervals(predictions, **binning)
    if options.by_class:
        tables["by_class"] = pbcl.score_classes(predictions, **binning)
    if options.by:
        tables["slices"] = pbcl.score_slices(predictions, predictions.column(options.by), **binning)
    plot(options.plot, {"": [predictions]}, by_class=options.by_class, **binning)
    if options.json:
        result |= {key: table.rename(index=str).to_dict("index") for key, table in tables.items()}
        show(result | (_words(tables["intervals"]) if options.intervals else {}), as_json=True)
        return
    show(result, as_json=False)
    for table in tables.values():
        print()
        show_table(table.drop(columns=["mce", "brier"], errors="ignore"))
    if options.intervals:
        print("", *_words(tables["intervals"]).values(), sep="\n")
        return
    try:
        print("", pbcl.score_intervals(predictions, **binning).attrs["finding"], sep="\n")
    except InputError as too_few_rows:
        print("", too_few_rows, sep="\n")


def _words(intervals: Any) -> dict[str, str]:
    return {key: text for key in ("note", "finding") if (text := intervals.attrs[key])}


def compare(options: Namespace) -> None:
    """B minus A on the same rows, with 95 percent intervals."""
    sides = _sides(options)
    check_plot(options.plot, *sides[0], *sides[1])
    a, b = ([load(file, options) for file in files] for files in sides)
    table = pbcl.compare(a, b, options.bins, resamples=options.resamples, seed=options.seed)
    plot(options.plot, {"A": a, "B": b}, options.bins)
    if options.json:
        show(table.to_dict("index"), as_json=True)
        notice(f"{table.attrs['source']}.")
    else:
        shown = table.loc[:, :"high"].rename(index=name_of).rename_axis(None)
        print(shown.to_string(float_format="{:z.4f}".format))
        print(f"{table.attrs['source']}.")


def _sides(options: Namespace) -> list[list[str]]:
    """Each side's files."""
    listed, plain = [options.files_a, options.files_b], [options.a, options.b]
    if all(listed) and not any(plain):
        return listed
    if all(plain) and not any(listed):
        return [[side] if user_path(side).exists() else side.split(",") for side in plain]
    raise InputError("Give two files, or one file a seed after each of --a and --b.")
