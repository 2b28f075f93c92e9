"""Writing tables in which every value stays what it is, and users' text stays text."""

import gzip
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pbcl.data.table import FORMULA, TEXT, Table, as_text, unguarded
from pbcl.errors import InputError, errors_in, first_line, quoted
from pbcl.support.atomic import atomically, user_path
from pbcl.support.progress import if_slow

SEPARATORS = {".csv": ",", ".tsv": "\t"}
FORMATS = (*SEPARATORS, ".json", ".jsonl", ".parquet", ".xlsx")
NOT_XLSX = "Write CSV or Parquet."
NUMBER = re.compile(r" *[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
LIVE_FORMULA = re.compile(r"(?s)\s*(=|[-+@].*[^\W\d]\s*[(|!])")
# In Arrow's syntax: a cell that is neither a formula nor guarded as one.
HARMLESS = r"^(?:[\pL\d]|-\d+(?:\.\d+)?(?:e-?\d+)?$|$)"
CHUNK_ROWS = 50_000
NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_json = partial(json.dumps, default=lambda value: getattr(value, "tolist", value.__str__)())


def output_format(file: str | Path) -> str:
    """The format that a name asks for. Call it before long work, to refuse a bad name early."""
    path = user_path(file)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; give a file name.")
    if suffix not in FORMATS:
        raise InputError(f"{path}: the name must end in {', '.join(FORMATS)}, with or without .gz.")
    return suffix


def write_table(table: pd.DataFrame | Table, file: str | Path) -> None:
    path, suffix = user_path(file), output_format(file)
    with errors_in(path, str):
        try:
            data = _encoded(table if isinstance(table, Table) else Table(table), suffix)
        except (UnicodeEncodeError, pa.ArrowNotImplementedError) as error:
            raise InputError(f"only JSON can hold this table ({first_line(error)}).") from None
    with atomically(path) as draft:
        draft.write_bytes(gzip.compress(data, 6) if path.suffix.lower() == ".gz" else data)


def _encoded(table: Table, suffix: str) -> bytes:
    cells, header = table.cells, list(map(str, table.cells.columns))
    if suffix in SEPARATORS:
        risky = LIVE_FORMULA if table.separator else FORMULA  # those cells stood in such a file
        guarded = partial(_text, risky=risky)
        names = list(map(guarded, header))
        lines = [
            _lines(_converted(part, guarded), names, suffix, n == 0) for n, part in _parts(cells)
        ]
        return "".join(lines).encode()
    if table.separator:
        cells = _converted(cells, unguarded)
    if suffix == ".xlsx":
        return _xlsx(cells)
    if cells.columns.has_duplicates:
        twice = cells.columns[cells.columns.duplicated()][0]
        raise InputError(f"two columns are named {quoted(twice)}. Write CSV or xlsx.")
    if suffix == ".parquet":
        from pyarrow import parquet  # slow to load, for a command that writes none

        rows = pa.table([_array(column) for _, column in cells.items()], header)
        parquet.write_table(_with_metadata(rows, table), out := io.BytesIO())
        return out.getvalue()
    # pandas' own writer would round to 15 digits.
    texts = [
        _json(_record(header, row))
        for _, part in _parts(cells)
        for row in zip(*(column.tolist() for _, column in part.items()), strict=True)
    ]
    lines = texts if suffix == ".jsonl" else ["[", ",\n".join(texts), "]"]
    return "\n".join([*lines, ""]).encode()


def _parts(cells: pd.DataFrame) -> Iterator[tuple[int, pd.DataFrame]]:
    for start in if_slow("Writing", range(0, len(cells) or 1, CHUNK_ROWS), "part"):
        yield start, cells.iloc[start : start + CHUNK_ROWS]


def _lines(cells: pd.DataFrame, names: list[str], suffix: str, with_header: bool) -> str:
    for number in np.flatnonzero(cells.dtypes == np.float64):  # Arrow spells these far faster
        texts = pa.array(cells.iloc[:, number]).cast(pa.string())
        texts = pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0")
        cells.isetitem(number, texts.to_numpy(zero_copy_only=False))
    layout = {"sep": SEPARATORS[suffix], "index": False, "lineterminator": "\r\n"}
    return cells.to_csv(header=with_header and names, **layout)


def _converted(cells: pd.DataFrame, convert: Any, numbers_too: bool = False) -> pd.DataFrame:
    """`DataFrame.map` would make floats of whole numbers that stand beside a missing one."""
    cells = cells.copy()
    for number, (_, column) in enumerate(cells.items()):
        if not numbers_too and column.dtype == TEXT and column.str.contains(HARMLESS).all():
            continue
        if numbers_too or column.dtype.kind not in "fiub":
            converted = list(map(convert, column.tolist()))
            cells.isetitem(number, pd.Series(converted, cells.index, dtype=object))
    return cells


def _text(cell: Any, risky: re.Pattern[str] | None = None) -> str:
    if isinstance(cell, str):
        return "'" + cell if risky and risky.match(cell) and not NUMBER.fullmatch(cell) else cell
    if isinstance(cell, float) and cell == cell:
        return str(cell)
    return as_text(cell) if pd.api.types.is_scalar(cell) else _json(cell)


def _record(header: list[str], row: tuple[Any, ...]) -> dict[str, Any]:
    """JSON has no NaN, which stands for a key that is absent, and no infinity."""
    record = {}
    for key, cell in zip(header, row, strict=True):
        if not isinstance(cell, float):
            record[key] = None if cell is pd.NA else cell
        elif cell == cell:
            record[key] = cell if abs(cell) < float("inf") else str(cell)
    return record


def _array(column: pd.Series) -> Any:
    """A column of Parquet has one type, so cells of mixed types become text."""
    kinds = set(map(type, column.dropna())) if column.dtype == object else set()
    if len(kinds) < 2 or kinds == {int, float}:
        with suppress(pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
            return pa.array(column, from_pandas=True)
    return pa.array([_text(cell) or None for cell in column], pa.string())


def _with_metadata(rows: pa.Table, table: Table) -> pa.Table:
    """What the source said of its columns and its index, so that pandas reads the same back."""
    metadata = dict(table.metadata or {})
    old = json.loads(metadata.get(b"pandas", b"{}"))
    untouched = {
        name for name, kind in table.cells.dtypes.items() if isinstance(kind, pd.ArrowDtype)
    }
    entries = {e["field_name"]: e for e in old.get("columns", []) if e["field_name"] in untouched}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if name not in entries and column.type == pa.int64() and column.null_count:
            nullable = {"pandas_type": "int64", "numpy_type": "Int64", "metadata": None}
            entries[name] = {"name": name, "field_name": name} | nullable  # or they become floats
    index = [name for name in old.get("index_columns", []) if isinstance(name, str)]
    new = {"columns": list(entries.values()), "index_columns": index, "column_indexes": []}
    return rows.replace_schema_metadata(metadata | {b"pandas": json.dumps(old | new).encode()})


def _xlsx(cells: pd.DataFrame) -> bytes:
    if len(cells) >= 2**20 or cells.shape[1] > 2**14:
        raise InputError(f"xlsx holds at most 1,048,575 rows and 16,384 columns. {NOT_XLSX}")
    cells = _converted(cells, _xlsx_cell, numbers_too=True).rename(columns=_xlsx_cell)
    book = pd.ExcelWriter(out := io.BytesIO(), engine="openpyxl")
    cells.to_excel(book, index=False)
    for row in book.sheets["Sheet1"].iter_rows():
        for cell in (cell for cell in row if isinstance(cell.value, str)):
            cell.data_type = "s"  # "=..." would be a formula
    try:
        book.close()
    except Exception as error:  # an OSError, or another type if lxml is installed
        raise InputError(f"xlsx could not be drafted ({first_line(error)}). {NOT_XLSX}") from None
    return out.getvalue()


def _xlsx_cell(cell: Any) -> Any:
    if getattr(cell, "tzinfo", None):
        raise InputError(f"xlsx cannot hold the time zone of {quoted(cell)}. {NOT_XLSX}")
    is_short_number = type(cell) in (int, float) and abs(cell) < 1e15  # Excel keeps 15 digits
    if is_short_number or isinstance(cell, bool | date | time):
        return cell
    if len(text := _text(cell)) > 32_767 or NOT_XML.search(text):
        cause = f"xlsx cannot hold control codes or so much text: {quoted(text)}."
        raise InputError(f"{cause} {NOT_XLSX}")
    return text
