"""What the commands' arguments have in common."""

import argparse
import re
from collections.abc import Callable
from typing import Any

import pbcl
from pbcl.errors import notice


def add_command(
    subparsers: Any, function: Callable[[argparse.Namespace], None], json: bool = True
) -> Any:
    """Make `function` a command, and return what adds an argument to it."""
    text = function.__doc__
    # An abbreviation that works today would stop working when a flag is added.
    sub = subparsers.add_parser(function.__name__, help=text, description=text, allow_abbrev=False)
    flags: list[str] = []
    sub.set_defaults(command=function, flags=flags)

    def add(name: str, **settings: Any) -> None:
        flags.append(name)
        sub.add_argument(name, **settings)

    if json:
        add("--json", action="store_true", help="print the result as JSON")
    return add


def classes(add: Any) -> None:
    text = "the class names, in the order that the numbers mean"
    add("--classes", nargs="+", action=Words, metavar="NAME", help=text)


def columns(add: Any) -> None:
    text = "what a column is, such as label=y_true weight=w; weight= says that there is none"
    add("--columns", nargs="+", action=Renamings, metavar="ROLE=COLUMN", help=text)
    text = "what your labels mean, such as 1=entailment 0=not_entailment; tie= leaves rows out"
    add("--labels", nargs="+", action=Renamings, metavar="YOURS=CLASS", help=text)


def reading(add: Any) -> None:
    """The declarations of every command that reads predictions."""
    columns(add)
    add("--kind", type=str.lower, choices=["logits", "probabilities"], help="what the scores are")
    add("--mask", type=float, metavar="SCORE", help="a score that rules a class out, such as -9999")
    classes(add)
    add("--group", metavar="COLUMN", help="rows with one value here depend on each other (premise)")


def declared(options: argparse.Namespace) -> dict[str, Any]:
    """What the flags of `reading` say, as keyword arguments."""
    names = ("columns", "labels", "kind", "classes", "mask")
    return {name: getattr(options, name) for name in names} | {"groups": options.group}


def fast(add: Any) -> None:
    text = "--no-fast runs the unchanged model on padded batches"
    add("--fast", action=argparse.BooleanOptionalAction, default=True, help=text)


def load(file: str, options: argparse.Namespace) -> Any:
    """A predictions file, read as the flags say."""
    predictions = pbcl.load_predictions(file, **declared(options))
    notice(predictions.reading)
    return predictions


def bins(add: Any) -> None:
    add("--bins", type=int, default=10, metavar="N", help="bins for ECE and MCE (10)")


def scoring(add: Any) -> None:
    bins(add)
    add("--plot", metavar="FILE", help="save a reliability diagram (.png, .svg or .pdf)")
    reading(add)


class Renamings(argparse.Action):
    """`ours=yours` items, separated by spaces or by commas, as a dict."""

    def __call__(self, _: Any, options: Any, values: Any, flag: str | None = None) -> None:
        items = [
            item for value in values for item in re.split(r",\s*(?=[\w .-]+=|$)", value) if item
        ]
        if not all("=" in item for item in items):
            raise argparse.ArgumentError(self, f"takes items such as {self.metavar}")
        earlier = getattr(options, self.dest) or {}  # so that the flag can be given again
        setattr(options, self.dest, earlier | dict(item.split("=", 1) for item in items))


class Words(argparse.Action):
    """A list whose items are separated by spaces or by commas."""

    def __call__(self, _: Any, options: Any, values: Any, flag: str | None = None) -> None:
        words = [word.strip() for value in values for word in value.split(",") if word.strip()]
        if self.dest == "seeds" and not all(word.isdecimal() for word in words):
            raise argparse.ArgumentError(self, "takes whole numbers, such as 0 1 2")
        setattr(options, self.dest, list(map(int, words)) if self.dest == "seeds" else words)
