"""The one reader of users' files: any supported format in, a table of untouched cells out."""

import gzip
import io
import json
import re
import zipfile
import zlib
from itertools import chain
from mmap import ACCESS_READ, mmap
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit

from pbcl.classes import plain
from pbcl.data.delimited import BLOCK_BYTES, HEADER_SEARCH_ROWS, Bytes, split_delimited
from pbcl.data.table import IsHeader, Table, as_text
from pbcl.errors import InputError, RowError, errors_in, first_line, notice, quoted
from pbcl.predictions import WEIGHTS
from pbcl.support.atomic import user_path
from pbcl.support.progress import if_slow

MAX_BYTES = 2 * 1024**3
MAX_NESTING = 100
TOO_DEEP = f"the JSON is nested too deeply: the limit is {MAX_NESTING} levels."


def read_table(source: Any, is_header: IsHeader) -> Table:
    """Read a file by its content, a DataFrame or a `Dataset`.

    `is_header` tells the header from titles. If no line is one, the caller has to refuse the table.
    """
    with errors_in(source_name(source), "line {}".format):
        if not isinstance(source, str | PathLike):
            return _in_memory(source)
        table = _parse(_bytes(source), lambda row: is_header([plain(cell) for cell in row]))
        return table.rows(~table.is_blank())


def source_name(source: Any) -> str:
    if isinstance(source, str | PathLike):
        return str(source)
    return getattr(source, "attrs", {}).get("source", f"a {type(source).__name__}")


def _in_memory(source: Any) -> Table:
    if isinstance(source, pd.DataFrame):
        # A column spelt exactly as we would wins over one that differs in letter case.
        own = [plain(name) == name or plain(name) not in source for name in source.columns]
        return Table(source.loc[:, own])
    if hasattr(source, "features") and hasattr(source, "num_rows"):
        cells = source.with_format("arrow")[:].to_pandas(types_mapper=pd.ArrowDtype)
        return Table(cells, metadata=source.features.arrow_schema.metadata)
    raise InputError("rows come from a file, a DataFrame or one split of a Dataset.")


def _bytes(file: str | PathLike[str]) -> Bytes:
    try:
        _check_size(size := user_path(file).stat().st_size)
        with user_path(file).open("rb") as opened:  # mapping a large file saves copying it
            is_large = size > BLOCK_BYTES
            data = mmap(opened.fileno(), 0, access=ACCESS_READ) if is_large else opened.read()
        if data[:2] != b"\x1f\x8b":
            return data
        with gzip.open(io.BytesIO(data)) as stream:
            _check_size(size := stream.seek(MAX_BYTES + 1))  # measured first, so never held
            stream.seek(0)
            return stream.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short ({error}).") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}).") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than {MAX_BYTES / 1024**3:g} GB, the limit. Split it.")


def _parse(data: Bytes, is_header: IsHeader) -> Table:
    if kind := {b"PAR1": "Parquet", b"PK\x03\x04": "xlsx or npz"}.get(data[:4]):
        try:
            return _parquet(data[:]) if kind == "Parquet" else _zipped(data[:], is_header)
        except (InputError, MemoryError):
            raise
        except Exception as error:  # a damaged file can fail anywhere in its library
            raise InputError(f"it is not a readable {kind} file ({first_line(error)}).") from None
    if data[:4] == b"\xd0\xcf\x11\xe0":
        raise InputError("this is an old or encrypted Excel file. Save it as plain xlsx or CSV.")
    data = _utf8(data)
    if not re.search(rb"\S", data):
        raise InputError("the file is empty.")
    if not re.match(rb"[\[\s]*+[{\]]", data):
        table = split_delimited(data, is_header)
        # JSON under a comment or a title goes on, so that its parser names the line.
        if is_header(table.names) or not re.search(rb"(?m)^[\[ \t]*\{", data[:1000]):
            return table
    return _json(data[:], is_header)


def _utf8(data: Bytes) -> Bytes:
    if np.frombuffer(data, np.uint8).max(initial=0) > 127:  # ASCII is UTF-8 already
        text = UnicodeDammit(data[:], user_encodings=["utf-8", "windows-1252"]).unicode_markup
        data = (text or "").lstrip("\ufeff").encode()
    if data.find(b"\0") >= 0:
        raise InputError("it is neither text nor Parquet, xlsx or npz.")
    return data[:-1] if data[-1:] == b"\x1a" else data  # DOS's end of a file


def _counted(cells: pd.DataFrame, unit: str = "row") -> Table:
    return Table(cells.set_axis(range(1, len(cells) + 1)), unit)


def _parquet(data: bytes) -> Table:
    from pyarrow.parquet import ParquetFile  # slow to load, for a reader of CSV

    file, batches, size = ParquetFile(pa.BufferReader(data)), [], 0
    groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
    _check_size(sum(group.total_byte_size for group in groups))
    _check_size(8 * sum(g.column(n).num_values for g in groups for n in range(g.num_columns)))
    for batch in file.iter_batches(4096, use_threads=False):  # a repeated text is stored once
        batches.append(batch)
        _check_size(size := size + batch.nbytes)
    rows = pa.Table.from_batches(batches, file.schema_arrow)
    index = (rows.schema.pandas_metadata or {}).get("index_columns", [])
    if any(
        isinstance(one, dict) and (one["name"] or one["start"] or one["step"] != 1) for one in index
    ):
        # pandas stores a range as three numbers, and other formats need it as a column.
        rows = pa.Table.from_pandas(rows.to_pandas(), preserve_index=True)
    index = (rows.schema.pandas_metadata or {}).get("index_columns", [])
    first = sorted(range(rows.num_columns), key=lambda n: rows.column_names[n] not in index)
    cells = rows.select(first).to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    table = _counted(cells)
    table.metadata = (file.schema_arrow.metadata or {}) | (rows.schema.metadata or {})
    return table


def _zipped(data: bytes, is_header: IsHeader) -> Table:
    members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    _check_size(sum(member.file_size for member in members))
    if all(member.filename.endswith(".npy") for member in members):
        arrays = dict(np.load(io.BytesIO(data), allow_pickle=False))
        rows = max(array.shape[:1] for array in arrays.values())
        if others := [name for name, array in arrays.items() if array.shape[:1] != rows]:
            if meant := [name for name in others if name in (WEIGHTS, "group")]:
                raise InputError(f"{meant[0]} does not have an entry for each row.")
            notice(f"Arrays without an entry for each row are left out: {quoted(others)}.")
        kept = {name: array.tolist() for name, array in arrays.items() if name not in others}
        return _counted(pd.DataFrame(kept))
    as_stored = {"header": None, "dtype": object, "na_filter": False, "engine": "openpyxl"}
    sheets = pd.read_excel(io.BytesIO(data), sheet_name=None, **as_stored)
    tables = {name: _sheet(cells, is_header) for name, cells in sheets.items()}
    found = [name for name, table in tables.items() if is_header(table.names)]
    if len(found) > 1:
        raise InputError(f"the sheets {quoted(', '.join(found))} all hold such a table. Keep one.")
    return tables[found[0]] if found else max(tables.values(), key=len)


def _sheet(cells: pd.DataFrame, is_header: IsHeader) -> Table:
    cells = _counted(cells).cells.loc[lambda rows: (rows != "").any(axis=1)]
    top = [list(map(as_text, row)) for row in cells.head(HEADER_SEARCH_ROWS).to_numpy()]
    header = max(top, key=lambda row: (is_header(row), is_header(row) or all(row)), default=None)
    return Table(cells.iloc[top.index(header) + 1 :].set_axis(header, axis=1) if header else cells)


def _json(data: bytes, is_header: IsHeader) -> Table:
    lines = {n: line for n, line in enumerate(data.splitlines(), start=1) if line.strip()}
    if len(lines) > 1 and re.fullmatch(rb"\s*\{.*\}\s*", next(iter(lines.values()))):
        numbered = if_slow("Reading", lines.items(), "line")
        return _records({n: _decoded(line, n) for n, line in numbered}, "line")
    document = _decoded(data, 1)
    if isinstance(document, dict):
        parts = list(document.values())
        wrapped = [v for v in parts if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(wrapped) != 1 and all(isinstance(part, list | dict) for part in parts):
            return _json_columns(document)
        is_record = is_header(list(document)) and not (wrapped and is_header(list(wrapped[0][0])))
        document = wrapped[0] if len(wrapped) == 1 and not is_record else [document]
    return _records(dict(enumerate(document, start=1)), "record")


def _decoded(data: bytes, line: int) -> Any:
    try:
        level = [document := json.loads(data.decode())]
    except RecursionError:
        raise RowError(line, TOO_DEEP) from None
    except ValueError as error:
        line, cause = line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "a huge number")
        raise RowError(line, f"not valid JSON ({cause}).") from None
    if data.count(b"[") + data.count(b"{") > MAX_NESTING:
        for _ in range(MAX_NESTING):
            inner = chain.from_iterable(v.values() if type(v) is dict else v for v in level)
            level = [value for value in inner if type(value) in (dict, list)]
        if level:
            raise RowError(line, TOO_DEEP)
    return document


def _json_columns(document: dict[str, Any]) -> Table:
    """The layouts of pandas' `to_json`, and an object with one list a column."""
    try:
        if {"columns", "data"} <= document.keys():
            cells = pd.DataFrame(*map(document.get, ("data", "index", "columns")), dtype=object)
        else:
            cells = pd.DataFrame(document, dtype=object)
    except (ValueError, TypeError) as error:
        raise InputError(f"the JSON is not a table ({first_line(error)}).") from None
    cells = cells.T if all(key.isdigit() for key in document) else cells
    if list(map(str, cells.index)) != list(map(str, range(len(cells)))):  # so they are ids
        cells = cells.reset_index(names="", allow_duplicates=True)
    return _counted(cells, "record")


def _records(records: dict[int, Any], unit: str) -> Table:
    """A key that a record lacks becomes NaN, which is not the same as null."""
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{unit} {number} is {quoted(record)}, not an object.")
    keys = dict.fromkeys(chain.from_iterable(records.values()))
    _check_size(8 * len(keys) * len(records))
    cells = pd.DataFrame(list(records.values()), list(records), dtype=object)
    first_spelling = {plain(key): key for key in reversed(keys)}
    for key in keys:  # records may spell one key in several ways
        first = first_spelling[plain(key)]
        if first != key and not (cells[first].notna() & cells[key].notna()).any():
            cells[first] = cells[first].where(cells[first].notna(), cells.pop(key))
    return Table(cells, unit)
