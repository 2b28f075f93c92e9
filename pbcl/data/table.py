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
FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")

TEXT = pd.ArrowDtype(pa.string())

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

    def refuse_if_empty(self) -> None:
        if not len(self):
            raise InputError("there are no rows under the header.")

    def rows(self, kept: np.ndarray) -> "Table":
        return self if kept.all() else replace(self, cells=self.cells[kept])

    def without(self, names: Iterable[str]) -> "Table":
        return replace(self, cells=self.cells.loc[:, ~np.isin(self.names, list(names))])

    def with_columns(
        self, new: dict[str, Any], rows: np.ndarray | None = None, keep: bool = False
    ) -> "Table":
        """Each takes the place of the column of its name, or comes last. It fills only `rows`.

        With `keep`, the column that gives way comes last, with `original_` before its name.
        """
        cells = self.cells.copy()
        for name, values in new.items():
            column = pd.Series(values, dtype=getattr(values, "dtype", object))
            if rows is not None and not rows.all():
                old = self[name].tolist() if name in self.names else [None] * len(self)
                filled = pd.Series(old, dtype=object)
                filled.iloc[np.flatnonzero(rows)] = column.astype(object).to_numpy()
                column = filled
            if name not in self.names:
                cells[name] = column.set_axis(cells.index)
                continue
            if keep:
                cells[unused_name(name, cells.columns)] = self[name]
            cells.isetitem(self.names.index(name), column.set_axis(cells.index))
        return replace(self, cells=cells)

    def text(self, name: str, guarded: bool = False) -> np.ndarray:
        """A column as text. `guarded` says that we may have written it, with formulas defused."""
        if (row := self.first_nested(name)) is not None:
            raise RowError(row, f"{name} is {quoted(self[name].iloc[row])}, not text.")
        cells = self[name]
        if cells.dtype == TEXT:  # Arrow does a million rows at once
            texts = pa.array(cells.fillna(""))
            texts = _without_guards(texts) if guarded and self.separator else texts
            found = pc.utf8_trim_whitespace(texts).to_numpy(zero_copy_only=False)
        else:
            found = np.array([as_text(cell).strip() for cell in cells.tolist()], dtype=object)
        if max(map(len, found), default=0) > MAX_TEXT_LENGTH:
            row = next(row for row, text in enumerate(found) if len(text) > MAX_TEXT_LENGTH)
            raise RowError(row, f"{name} is over {MAX_TEXT_LENGTH:,} characters long.")
        return found

    def distinct(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Which of the column's texts each row has, and those texts: a million labels are a few."""
        if self.first_nested(name) is not None:
            self.text(name)  # for its refusal
        which, cells = pd.factorize(self[name], use_na_sentinel=False)
        few = replace(self, cells=pd.DataFrame({name: pd.Series(cells, dtype=cells.dtype)}))
        try:
            return which, few.text(name, guarded=True)
        except RowError as error:  # it counts the texts, not the rows
            raise RowError(int((which == error.row).argmax()), error.cause) from None

    def first_nested(self, name: str) -> int | None:
        """The first row whose cell is a list or an object."""
        kind = self[name].dtype
        cells = self[name].tolist() if kind.kind == "O" and kind != "str" else []
        return next((n for n, cell in enumerate(cells) if not pd.api.types.is_scalar(cell)), None)

    def is_blank(self, names: Iterable[str] | None = None, also: Iterable[str] = ()) -> np.ndarray:
        """Whether each row has nothing in these columns, or in any. Texts in `also` are nothing."""
        blank, nothing = np.ones(len(self), dtype=bool), ["", *also]
        for number in range(len(self.names)) if names is None else map(self.names.index, names):
            if not blank.any():
                break
            cells = self.cells.iloc[:, number]
            cells = cells if blank.all() else cells[blank]
            if cells.dtype == TEXT:
                texts = pa.array(cells).fill_null("")
                is_nothing = np.array(pc.utf8_is_space(texts))
                is_short = np.asarray(pc.binary_length(texts)) <= max(map(len, nothing))
                is_nothing[is_short] |= np.asarray(
                    pc.is_in(texts.filter(is_short), pa.array(nothing))
                )
                blank[blank] = is_nothing
            elif cells.dtype.kind in "fiub":
                blank[blank] = cells.isna().to_numpy()
            else:
                blank[blank] = [
                    type(cell) is not list and as_text(cell).strip() in nothing
                    for cell in cells.tolist()
                ]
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
            texts[:100].cast(kind)  # Arrow is slow to fail on many texts
            numbers = texts.cast(kind)
            if numbers.cast(pa.string()).equals(pc.replace_substring_regex(texts, r"\.0$", "")):
                return numbers.to_pandas()
    return (_without_guards(texts) if guarded else texts).to_pandas()


def _without_guards(texts: Any) -> Any:
    if not pc.any(pc.starts_with(texts, "'")).as_py():
        return texts
    return pc.replace_substring_regex(texts, f"^'({FORMULA.pattern})", r"\1")


def unused_name(name: str, taken: Iterable[object]) -> str:
    names = set(map(plain, taken))
    while plain(name) in names:
        name = f"original_{name}"
    return name


def unguarded(cell: Any) -> Any:
    return cell[1:] if type(cell) is str and cell[:1] == "'" and FORMULA.match(cell) else cell


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if pd.isna(cell) is True:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
