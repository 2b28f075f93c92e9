"""Cells as numbers and as lists, in the ways that spreadsheets and programs write them."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pbcl.errors import RowError, quoted

IN_THOUSANDS = re.compile(r"\s*'?[-+\u2212]?[1-9]\d{0,2}([.,])\d{3}\s*$")
ARRAY = re.compile(r"(?s)\s*(?:array\(|tensor\()?\[([^][{}]*)\][^][]*")


def numbers(
    cells: pd.Series, name: str, rows: np.ndarray | None = None, points_may_group: bool = False
) -> np.ndarray:
    """Finite numbers, or -inf for a mask. `rows` says where each stands, if not one a row.

    A point is a decimal mark, unless other cells have a decimal comma or `points_may_group` is set.
    """

    def refusal(index: int, cause: str) -> RowError:
        row = index if rows is None else int(rows[index])
        return RowError(row, f"{name} is {quoted(cells.iloc[index])}, {cause}.")

    values = None
    with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        values = np.asarray(pa.array(cells).cast(pa.float64()))
    if values is None or points_may_group:
        texts = list(map(str, cells.tolist()))
        if (index := _first_ambiguous(texts, points_may_group)) is not None:
            fix = "Write it without a thousands separator, or with other than three decimals"
            raise refusal(index, f"which could be in thousands or have decimals. {fix}")
        values = np.array([number(text) for text in texts])
    if not (valid := values < np.inf).all():
        raise refusal(int(valid.argmin()), "not a finite number")
    return values


def _first_ambiguous(texts: list[str], points_may_group: bool) -> int | None:
    """A number such as 1,200, unless the other cells show that its mark is the decimal one."""
    ambiguous = {n: found[1] for n, text in enumerate(texts) if (found := IN_THOUSANDS.match(text))}
    others = "".join(text for n, text in enumerate(texts) if n not in ambiguous)
    decimal_marks = {mark for mark in ".," if mark in others} or ("" if points_may_group else ".")
    return next((n for n, mark in ambiguous.items() if mark not in decimal_marks), None)


def number(cell: Any) -> float:
    """A comma is a decimal mark. What is no number gives NaN."""
    text = str(cell).strip().lstrip("'").replace("\u2212", "-").replace(",", ".")
    with suppress(ValueError):  # Python would read 1_0 as 10
        return float(text.removesuffix("%").replace("_", "?")) / (100 if text[-1] == "%" else 1)
    return np.nan


def unpacked(cell: Any) -> Any:
    """A list or an object that a CSV holds as text: as JSON, or as Python or numpy prints it."""
    if not isinstance(cell, str):
        return cell.tolist() if isinstance(cell, np.ndarray) else cell
    for parse in (json.loads, ast.literal_eval):
        # Python would read numpy's [1 -2] as a subtraction, or fail on it.
        if parse is ast.literal_eval and "'" not in cell and (array := ARRAY.fullmatch(cell)):
            return re.sub(r"np\.float\d+|[(),]", " ", array[1]).split()
        with suppress(TypeError, ValueError, SyntaxError, RecursionError, MemoryError):
            return parse(cell)
    return cell
