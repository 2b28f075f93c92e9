"""The errors and notices that the package gives its user."""

import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A mistake in the input. The commands print its message without a traceback."""


class RowError(InputError):
    """A fault in one row, so that a reader of files can say where that row stands."""

    def __init__(self, row: int, cause: str) -> None:
        super().__init__(f"Row {row} (counting from 0): {cause}")
        self.row, self.cause = row, cause


class NotStored(InputError):
    """A result that a run does not hold, which a table may leave out."""


class Unreachable(InputError):
    """A model or data set that cannot be had right now, for which a stand-in may do."""


@contextmanager
def errors_in(source: object, place: Callable[[int], str]) -> Iterator[None]:
    """Put the source, and a row's place in it, before a fault that the block finds."""
    try:
        yield
    except RowError as error:
        raise InputError(f"{source}, {place(error.row)}: {error.cause}") from None
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except MemoryError:
        raise InputError(f"{source}: it does not fit in memory. Split it.") from None


def as_argument(name: str, value: object) -> str:
    return f"`{name}`" if value is ... else f"`{name}={value!r}`".replace("=-inf`", "=-np.inf`")


# A command sets this, so that messages name its flags.
spelling: ContextVar[Callable[[str, object], str]] = ContextVar("spelling", default=as_argument)


def option(name: str, value: object = ...) -> str:
    """An argument, with a value if one is given, as the user has to type it."""
    return spelling.get()(name, value)


def notice(text: str) -> None:
    print(f"pbcl: {text}", file=sys.stderr)


def quoted(value: object, limit: int = 60) -> str:
    """A user's value, short enough for a message and without control characters."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def one_of(name: str, value: Any, choices: Sequence[str]) -> str:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
    return value


def within(name: str, value: Any, low: float, high: float = math.inf, whole: bool = False) -> Any:
    """The value as a plain Python number, if it is finite and in the range."""
    number: Any = value
    if (
        isinstance(value, Integral if whole else Real)
        and low <= number <= high
        and number < math.inf
    ):
        return int(number) if whole else float(number)
    span = f"of at least {low}" if high == math.inf else f"between {low} and {high:,}"
    raise InputError(
        f"{name} must be a {'whole' if whole else 'finite'} number {span}, not {value!r}."
    )
