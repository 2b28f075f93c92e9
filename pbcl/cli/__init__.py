"""The `pbcl` command, and how it reports a mistake."""

import argparse
import io
import re
import shlex
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version

from pbcl.cli import calibrators, files, runs
from pbcl.cli.options import add_command
from pbcl.errors import InputError, as_argument, notice, spelling


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot take every character
        sys.stdout.reconfigure(errors="backslashreplace")
    before = spelling.set(partial(_as_flag, options.flags))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: notice(f"warning: {message}")
        try:
            options.command(options)
        except BrokenPipeError:  # as under `head`, whose reader has seen enough
            return 1
        except (InputError, OSError) as error:
            notice(f"error: {error}")
            return 1
        except MemoryError:
            notice("error: there is not enough memory for this. Use fewer rows.")
            return 1
        except KeyboardInterrupt:
            notice("Stopped. No file is half written, and a run goes on from what was saved.")
            return 130
        finally:
            spelling.reset(before)
    return 0


def _as_flag(flags: list[str], name: str, value: object) -> str:
    """An argument as this command's flag, if it has one for it."""
    flag = "--" + name.replace("_", "-").replace("groups", "group")
    if flag not in flags:
        return as_argument(name, value)
    if value is ...:
        return flag
    if isinstance(value, dict):
        value = [f"{key}={'' if item is None else item}" for key, item in value.items()]
    words = list(map(str, value if isinstance(value, list) else [value]))
    if any(re.match(r"-(?!\d+$)", word) for word in words):  # it would be taken for a flag
        return f"{flag}={shlex.quote(','.join(words))}"
    return f"{flag} {shlex.join(words)}"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="pbcl", description="Train, measure and fix calibration.")
    top.add_argument("--version", action="version", version=f"pbcl {version('pbcl')}")
    command = partial(add_command, top.add_subparsers(required=True, metavar="COMMAND"))
    runs.declare(command)
    files.declare(command)
    calibrators.declare(command)
    return top
