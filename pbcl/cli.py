"""The `pbcl` command's arguments, and how it reports a mistake."""

import argparse
import io
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from pbcl import commands
from pbcl.messages import InputError, notice
from pbcl.study.profiles import ARMS, PROFILES

CLASSES_HELP = "the class names, in the order that the numbers mean"


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot take every character
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: notice(f"warning: {message}")
        try:
            options.command(options)
        except (InputError, OSError) as error:
            notice(f"error: {error}")
            return 1
        except KeyboardInterrupt:
            notice("Stopped. The same command goes on from what was saved.")
            return 130
    return 0


class Words(argparse.Action):
    """A list whose items are separated by spaces or by commas."""

    def __call__(self, _: Any, options: Any, values: Any, flag: str | None = None) -> None:
        words = [word.strip() for value in values for word in value.split(",") if word.strip()]
        if self.dest == "seeds" and not all(word.isdecimal() for word in words):
            raise argparse.ArgumentError(self, "takes whole numbers, such as 0 1 2")
        setattr(options, self.dest, list(map(int, words)) if self.dest == "seeds" else words)


def rows(text: str) -> int | str:
    return text if text == "all" else int(text)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="pbcl", description="Train, measure and fix calibration.")
    top.add_argument("--version", action="version", version=f"pbcl {version('pbcl')}")
    subparsers = top.add_subparsers(required=True, metavar="COMMAND")

    def command(function: Callable[[argparse.Namespace], None], json: bool = True) -> Any:
        text = function.__doc__
        # An abbreviation that works today would stop working when a flag is added.
        sub = subparsers.add_parser(
            function.__name__, help=text, description=text, allow_abbrev=False
        )
        sub.set_defaults(command=function)
        if json:
            sub.add_argument("--json", action="store_true", help="print the result as JSON")
        return sub.add_argument

    def classes(add: Any) -> None:
        add("--classes", nargs="+", action=Words, metavar="NAME", help=CLASSES_HELP)

    def scoring(add: Any) -> None:
        add("--bins", type=int, default=10, metavar="N", help="bins for ECE and MCE (10)")
        add("--plot", metavar="FILE", help="save a reliability diagram (.png, .svg or .pdf)")
        classes(add)

    add = command(commands.data)
    add("source", help="a name such as snli-train, or a file of pairs")

    add = command(commands.run)
    add("--profile", choices=PROFILES, default="quick", help="the size of the run (quick)")
    add("--out", metavar="DIR", help="the run folder (one in runs/)")
    add("--model", help="the encoder to fine-tune: a name on the hub, or a folder")
    add("--baseline", metavar="MODEL", help="a fine-tuned NLI checkpoint to start from")
    classes(add)
    for split in ("train", "validation", "test"):
        add(f"--{split}", metavar="SOURCE", help=f"the {split} pairs: a name or a file")
    add("--rows", type=rows, metavar="N", help="the most training rows, or 'all'")
    add("--evaluation-rows", type=int, metavar="N", help="the most rows of each other split")
    add("--arms", nargs="+", action=Words, metavar="ARM", help=f"any of: {', '.join(ARMS)}")
    add("--seeds", nargs="+", action=Words, metavar="SEED", help="the seeds themselves: 0 1 2")
    add("--batch-size", type=int, metavar="N", help="rows a step (32)")
    add("--learning-rate", type=float, metavar="RATE", help="the peak rate (5e-5)")
    add("--device", help="cpu, cuda, cuda:1 or mps (the best present)")
    add("--jobs", type=int, default=1, metavar="N", help="arms or seeds that share the GPU (1)")
    add("--capture", action="store_true", help="use CUDA graphs; untried on a GPU")

    add = command(commands.report)
    add("folder", metavar="DIR", help="a run folder, an export, or 'recorded'")
    add("--out", metavar="DIR", help="where tables and figures go (report/ in a run folder)")

    add = command(commands.predict, json=False)
    add("model", help="an NLI checkpoint: a name on the hub, or a folder")
    add("source", help="a name such as snli-test, or a file of pairs")
    add("--out", required=True, metavar="FILE", help="the predictions file to write")
    add("--device", help="cpu, cuda, cuda:1 or mps (the best present)")
    classes(add)

    add = command(commands.score)
    add("file", help="a predictions file")
    add("--equal-mass", action="store_true", help="bins of equal count, not of equal width")
    scoring(add)

    add = command(commands.calibrate)
    add("file", help="the predictions to fit on")
    add("--apply", metavar="OTHER", help="predictions to rescale; they need no labels")
    add("--out", metavar="FILE", help="where the rescaled copy goes")
    scoring(add)

    add = command(commands.compare)
    add("a", help="a predictions file")
    add("b", help="another, of the same rows in the same order")
    add("--resamples", type=int, default=1000, metavar="N", help="bootstrap resamples (1000)")
    add("--seed", type=int, default=0, help="seed of the resamples (0)")
    scoring(add)

    add = command(commands.merge, json=False)
    add("runs", nargs="+", metavar="DIR", help="run folders with different seeds")
    add("--out", required=True, metavar="DIR", help="the new run folder")

    add = command(commands.export, json=False)
    add("folder", metavar="DIR", help="a run folder")
    add("--out", required=True, metavar="DIR", help="a new folder, or an earlier export")
    return top
