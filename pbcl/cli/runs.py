"""The commands that make and read runs."""

from argparse import BooleanOptionalAction, Namespace
from ast import literal_eval
from pathlib import Path
from typing import Any

import pbcl
from pbcl.cli.options import Words, classes, columns, fast, load, reading
from pbcl.cli.printing import show
from pbcl.errors import InputError, notice, quoted
from pbcl.study.arms import ARMS, PAPER_ARMS, preset
from pbcl.study.profiles import PROFILES
from pbcl.support.atomic import refuse_overwrite
from pbcl.training.recipe import FUNCTIONS, PRECISIONS


def declare(command: Any) -> None:
    add = command(run)
    add("--profile", choices=PROFILES, help="the size of the run (laptop, or quick on a GPU)")
    add("--out", metavar="DIR", help="the run folder (one in runs/)")
    add("--model", help="the encoder to fine-tune: a name on the hub, or a folder")
    add("--baseline", metavar="MODEL", help="a fine-tuned NLI checkpoint to start from")
    classes(add)
    add("--frozen", action=BooleanOptionalAction, help="train only the head in the last stage")
    for split in ("train", "validation", "test"):
        add(f"--{split}", metavar="SOURCE", help=f"the {split} pairs: a name or a file")
    add("--evaluate", nargs="*", type=_set, help="sets to score on: anli-r1, FILE or NAME=FILE")
    columns(add)
    add("--rows", type=_value, metavar="N", help="the most training rows, or 'all'")
    add("--redraw", action=BooleanOptionalAction, help="each seed draws its own rows (it does)")
    add("--evaluation-rows", type=int, metavar="N", help="the most rows of each other split")
    add("--arms", nargs="+", action=Words, metavar="ARM", help=f"any of: {', '.join(ARMS)}")
    text = "an arm of your own, such as: --arm mine alpha=0.3 clip=none"
    add("--arm", nargs="+", action="append", metavar=("NAME", "FIELD=VALUE"), help=text)
    add("--seeds", nargs="+", action=Words, metavar="SEED", help="the seeds themselves: 0 1 2")
    add("--batch-size", type=int, metavar="N", help="rows a step (32)")
    add("--learning-rate", type=float, metavar="RATE", help="the peak rate (the profile's)")
    add("--max-length", type=int, metavar="N", help="the most tokens of a training row (128)")
    add("--device", help="cpu, cuda, cuda:1 or mps (the best present)")
    add("--jobs", type=int, default=1, metavar="N", help="arms or seeds that share the GPU (1)")
    add("--capture", action="store_true", help="use CUDA graphs; untried on a GPU")
    add("--precision", choices=PRECISIONS, help="the arithmetic of training (float32 on a CPU)")
    fast(add)

    add = command(report)
    add("source", help="a run folder, an export, a recorded study, or a predictions file")
    add("--out", help="a folder for a run's tables and figures (its report/), or a file's .html")
    add("--arm", nargs="+", help="the arms to report on (all)")
    add("--against", metavar="ARM", help="their reference, such as control+T (control)")
    add("--split", help="where they are compared (test, or else validation)")
    add("--format", type=str.lower, default="text", help="text, markdown or latex (text)")
    add("--by", metavar="COLUMN", help="for a file: also score the rows of each value here")
    add("--rule", metavar="JSON", help="for a file: the saved rule that the page is about")
    reading(add)

    add = command(verdict)
    add("source", nargs="?", default="recorded", help="a run or a recorded study (the main one)")
    add("--split", help="the SNLI split to judge on (test, or else validation)")

    add = command(merge, json=False)
    add("runs", nargs="+", metavar="DIR", help="runs or exports with other seeds or arms")
    add("--out", required=True, metavar="DIR", help="the new folder")

    add = command(export, json=False)
    add("folder", metavar="DIR", help="a run folder")
    add("--out", required=True, metavar="DIR", help="a new folder, or an earlier export")
    add("--logits", nargs="*", action=Words, metavar="ARM", help="whose logits to keep, or 'all'")


def run(options: Namespace) -> None:
    """Train and predict. The same command again resumes."""
    not_for_run = ("command", "flags", "json", "arm")
    settings = {name: value for name, value in vars(options).items() if name not in not_for_run}
    if options.arm:
        usual = PROFILES[options.profile].arms if options.profile else PAPER_ARMS
        presets = usual if options.arms is None else options.arms
        settings["arms"] = {name: preset(name) for name in presets} | dict(map(_arm, options.arm))
        if len({name for name, *_ in options.arm}) < len(options.arm):
            raise InputError("Each --arm starts with a name of its own.")
    done = pbcl.run(**settings)
    summary = {"folder": str(done.path), "arms": done.arms, "seeds": done.seeds}
    show(summary | {"splits": done.splits, "notes": done.notes}, options.json)


def report(options: Namespace) -> None:
    """Print and save a run's results, or write an audit page on a predictions file."""
    from pbcl.study.report import is_predictions, report_records  # they need pandas

    names = ("arm", "against", "split", "format", "by", "rule")
    subject = {name: getattr(options, name) for name in names}
    if is_predictions(options.source):
        if not options.out or options.json:
            raise InputError("A file's report is a page, so give --out audit.html and no --json.")
        refuse_overwrite(options.out, [options.source])
        pbcl.report(load(options.source, options), options.out, **subject)
        return notice(f"Wrote {options.out}.")
    opened = pbcl.load_run(options.source)
    text = pbcl.report(opened, options.out, **subject)
    if options.json:
        show(report_records(opened, options.arm, options.against, options.split), as_json=True)
    else:
        print(text, end="", flush=True)
    if not options.out and "exported" not in opened.manifest:
        try:
            pbcl.report(opened, opened.path / "report", **subject)
        except (InputError, OSError) as error:
            notice(f"The tables and figures were not saved, so give --out a folder: {error}")


def verdict(options: Namespace) -> None:
    """Say which of the paper's claims hold. It needs no training and no data."""
    from pbcl.study.report import records, verdict_text  # they need pandas

    opened = pbcl.load_run(options.source)
    if options.json:
        show({"notes": opened.notes, "verdict": records(pbcl.verdict(opened, options.split))}, True)
    else:
        print(verdict_text(opened, options.split))


def merge(options: Namespace) -> None:
    """Join seeds or arms that were trained apart."""
    print(pbcl.merge_runs(options.runs, options.out).path)


def export(options: Namespace) -> None:
    """Write a run's tables and main logits, without weights or data."""
    print(pbcl.export_run(options.folder, options.out, logits=options.logits).path)


def _arm(words: list[str]) -> tuple[str, dict[str, Any]]:
    name, *fields = [word.partition("=") for word in words]
    if name[1] or any(not equals or field in FUNCTIONS for field, equals, _ in fields):
        given = quoted(" ".join(words))
        raise InputError(f"--arm takes NAME FIELD=VALUE, not {given}. A function needs Python.")
    return name[0], {field.replace("-", "_"): _value(text) for field, _, text in fields}


def _value(text: str) -> Any:
    """A number, true, false or none, or else the text."""
    try:
        return literal_eval(text.capitalize())
    except (ValueError, SyntaxError, TypeError):
        return text


def _set(word: str) -> Any:
    return tuple(word.split("=", 1)) if "=" in word and not Path(word).exists() else word
