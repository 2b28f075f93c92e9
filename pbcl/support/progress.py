"""Showing that something slow is under way."""

from collections.abc import Iterable
from typing import Any


def progress_bar(name: str, total: int, unit: str, done: int = 0, delay: float = 0) -> Any:
    """A plain-text bar: widget bars make rendered pages call other hosts.

    It shows only after `delay` seconds.
    """
    from tqdm import tqdm

    pace = {"mininterval": 1, "smoothing": 0.05, "delay": delay}
    return tqdm(desc=name, total=total, unit=unit, initial=done, **pace)


def if_slow(name: str, items: Iterable[Any], unit: str) -> Any:
    """The items in turn, with a bar from the third second on."""
    from tqdm import tqdm

    return tqdm(items, name, unit=unit, mininterval=1, delay=2)
