"""The cells that a user brought, exactly as they came, and where each row stands."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pbcl.classes import plain
from pbcl.errors import InputError, RowError, quoted

MAX_TEXT_LENGTH = 100_000
# A spreadsheet runs a CSV cell that starts like this, unless an apostrophe comes first.
# Text that already has apostrophes there gains one too, so that removing one always undoes it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")

IsHeader: TypeAlias = Callable[[list[str]], bool]


@dataclass
class Table:
    """Columns are found by their `plain` names. The index numbers the rows as the file does."""

    cells: pd.DataFrame
    unit: str = "row"
    separator: str = ""  # of a CSV or TSV, whose cells are all text
    metadata: dict[bytes, bytes] | None = None  # of an Arrow schema

    @cached_property
    def names(self) -> list[str]:
        return [plain(name) for name in self.cells.columns]

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, name: str) -> pd.Series:
        if (count := self.names.count(name)) != 1:
            raise InputError(f"{count or 'no'} columns are named {quoted(name)}; it needs one.")
        return self.cells.iloc[:, self.names.index(name)]

    def place(self, row: int) -> str:
        return f"{self.unit} {self.cells.index[row]}"

    def first(self, names: Iterable[str]) -> str:
        return next((name for name in names if name in self.names), "")

    def rows(self, kept: np.ndarray) -> "Table":
        return self if kept.all() else replace(self, cells=self.cells[kept])

    def without(self, names: Iterable[str]) -> "Table":
        return replace(self, cells=self.cells.loc[:, ~np.isin(self.names, list(names))])

    def with_columns(self, new: dict[str, Any], rows: np.ndarray | None = None) -> "Table":
        """Each takes the place of the column of its name, or comes last. It fills only `rows`."""
        cells = self.cells.copy()
        for name, values in new.items():
            if rows is not None and not rows.all():
                filled = self[name].tolist() if name in self.names else [None] * len(self)
                for row, value in zip(
                    np.flatnonzero(rows), pd.Series(values, dtype=object), strict=True
                ):
                    filled[row] = value
                values = filled
            column = pd.Series(values, cells.index, dtype=getattr(values, "dtype", object))
            if name in self.names:
                cells.isetitem(self.names.index(name), column)
            else:
                cells[name] = column
        return replace(self, cells=cells)

    def text(self, name: str, guarded: bool = False) -> list[str]:
        """A column as text. `guarded` says that we may have written it, with formulas defused."""
        texts, which = self.distinct(name, guarded)
        return np.array(texts, dtype=object)[which].tolist()

    def distinct(self, name: str, guarded: bool = True) -> tuple[list[str], np.ndarray]:
        """Texts, and which of them each row has: a million labels are a few texts."""
        if (row := self.first_nested(name)) is not None:
            raise RowError(row, f"{name} is {quoted(self[name].iloc[row])}, not text.")
        which, cells = pd.factorize(self[name], use_na_sentinel=False)
        restore = unguarded if guarded and self.separator else str
        texts = [restore(as_text(cell)).strip() for cell in cells.tolist()]
        if too_long := [n for n, text in enumerate(texts) if len(text) > MAX_TEXT_LENGTH]:
            row = int((which == too_long[0]).argmax())
            raise RowError(row, f"{name} is over {MAX_TEXT_LENGTH:,} characters long.")
        return texts, which

    def first_nested(self, name: str) -> int | None:
        """The first row whose cell is a list or an object."""
        cells = self[name].tolist() if self[name].dtype.kind == "O" else []
        return next((n for n, cell in enumerate(cells) if not pd.api.types.is_scalar(cell)), None)

    def is_blank(self, names: Iterable[str] | None = None, also: Iterable[str] = ()) -> np.ndarray:
        """Whether each row has nothing in these columns, or in any. Texts in `also` are nothing."""
        blank, nothing = np.ones(len(self), dtype=bool), ["", *also]
        for number in range(len(self.names)) if names is None else map(self.names.index, names):
            if not blank.any():
                break
            cells = self.cells.iloc[:, number]
            cells = cells if blank.all() else cells[blank]
            if self.separator and cells.dtype != object:
                blank[blank] = (cells.isin(nothing) | cells.str.isspace()).to_numpy(bool)
            elif cells.dtype.kind in "fiub":
                blank[blank] = cells.isna().to_numpy()
            else:
                blank[blank] = [as_text(cell).strip() in nothing for cell in cells.tolist()]
        return blank

    def class_names(self, name: str) -> list[str]:
        """What the numbers in a column mean, if `datasets` wrote it as a `ClassLabel`."""
        try:
            features = json.loads((self.metadata or {})[b"huggingface"])["info"]["features"]
            return list(map(str, features[self[name].name]["names"]))
        except (KeyError, TypeError, ValueError):
            return []

    def other_columns(self, used: Iterable[str], guarded: bool) -> pd.DataFrame:
        """The user's own columns. Those of a CSV get a type where that changes no cell."""
        others = self.without(used).cells.reset_index(drop=True)
        for number in range(others.shape[1]) if self.separator else ():
            others.isetitem(number, _typed(others.iloc[:, number], guarded))
        return others


def _typed(cells: pd.Series, guarded: bool) -> pd.Series:
    if cells.dtype == object:
        return cells
    texts = pa.array(cells)
    if cells.isin(["True", "False"]).all():
        return (cells == "True").astype(bool)
    for kind in (pa.int64(), pa.float64()):
        with suppress(pa.ArrowInvalid):
            numbers = texts.cast(kind)
            if numbers.cast(pa.string()).equals(pc.replace_substring_regex(texts, r"\.0$", "")):
                return numbers.to_pandas()
    if guarded:
        texts = pc.replace_substring_regex(texts, f"^'({FORMULA.pattern})", r"\1")
    return texts.to_pandas()


def unguarded(cell: Any) -> Any:
    return cell[1:] if type(cell) is str and cell[:1] == "'" and FORMULA.match(cell) else cell


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if pd.isna(cell) is True:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
