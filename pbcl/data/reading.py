"""The one reader of users' files: any supported format in, a table with plain headers out."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from pbcl.data.delimited import HEADER_SEARCH_ROWS, LineError, split_delimited
from pbcl.labels import plain
from pbcl.messages import InputError, first_line, quoted

MAX_BYTES = 2 * 1024**3
MAX_TEXT_LENGTH = 100_000

UNITS = {"delimited": "line", "json lines": "line", "json": "record", "sheet": "row"}

IsHeader = Callable[[list[str]], bool]


@dataclass
class Table:
    """A file's cells. The index holds the numbers that an editor shows beside the rows."""

    path: Path
    cells: pd.DataFrame
    unit: str
    delimited: bool = False

    def error(self, position: int, cause: str) -> InputError:
        return InputError(f"{self.path}, {self.unit} {self.cells.index[position]}: {cause}")

    def text(self, column: str) -> list[str]:
        texts = []
        for position, cell in enumerate(self.cells[column].tolist()):
            if not pd.api.types.is_scalar(cell):
                raise self.error(position, f"{column} is {quoted(cell)}, not text.")
            texts.append(as_text(cell).strip())
            if len(texts[-1]) > MAX_TEXT_LENGTH:
                raise self.error(position, f"{column} is over {MAX_TEXT_LENGTH:,} characters long.")
        return texts


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if pd.isna(cell) is True:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def read_table(file: str | Path, is_header: IsHeader, wanted: str) -> Table:
    """Read a file by its content, whatever its name.

    `is_header` recognises the header row among titles; `wanted` describes it for messages.
    """
    path = Path(file).expanduser()
    try:
        cells, form = _parse(_read_bytes(path), lambda row: is_header([plain(c) for c in row]))
        cells = _with_plain_headers(cells)
    except LineError as error:
        raise InputError(f"{path}, line {error.line}: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not is_header(list(cells.columns)):
        found = quoted(", ".join(cells.columns), limit=200)
        raise InputError(f"{path}: needs the columns {wanted}, but has {found}.")
    if cells.empty:
        raise InputError(f"{path}: there are no rows under the header.")
    return Table(path, cells, UNITS[form], delimited=form == "delimited")


def _read_bytes(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size)
        data = path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            with gzip.open(io.BytesIO(data)) as stream:
                size = 0
                while block := stream.read(1 << 24):  # measured first, so that it is never held
                    size += len(block)
                    _check_size(size)
            data = gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"the gzip data is damaged or cut short ({error}).") from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}).") from None
    return data


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"it holds more than {MAX_BYTES / 1024**3:g} GB, the limit. Split it.")


def _parse(data: bytes, is_header: IsHeader) -> tuple[pd.DataFrame, str]:
    if data.startswith(b"PAR1"):
        return _binary(_parquet, "Parquet", data), "sheet"
    if data.startswith(b"PK\x03\x04"):
        return _find_sheet(_binary(_sheets, "xlsx", data), is_header), "sheet"
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("this is an old or encrypted Excel file. Save it as plain xlsx or CSV.")
    text = _decode(data)
    if not text.strip():
        raise InputError("the file is empty.")
    if text.lstrip()[:200].lstrip("[ \t\r\n")[:1] in ("{", "]"):
        return _json(text)
    header, rows = split_delimited(text, is_header)
    if not is_header(header) and re.search(r"(?m)^\s*\{", text[:1000]):
        return _json(text)  # JSON under a comment or a title: its parser names the line
    return pd.DataFrame(
        list(rows.values()), index=list(rows), columns=header, dtype=object
    ), "delimited"


def _decode(data: bytes) -> str:
    from bs4 import UnicodeDammit

    # A byte-order mark decides; without one, these are tried in order.
    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(
            "it is neither text (UTF-8, Windows-1252, or UTF-16 with a byte-order mark) "
            "nor Parquet or xlsx."
        )
    return text.lstrip("\ufeff").rstrip("\x1a")


def _binary(read: Callable[[io.BytesIO], Any], name: str, data: bytes) -> Any:
    try:
        return read(io.BytesIO(data))
    except InputError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in its library
        raise InputError(f"it is not a readable {name} file ({first_line(error)}).") from None


def _parquet(stream: io.BytesIO) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(stream)
    _check_size(sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)))
    cells = pd.read_parquet(stream)
    cells = cells.reset_index() if any(cells.index.names) else cells
    return cells.set_axis(range(1, len(cells) + 1))


def _sheets(stream: io.BytesIO) -> dict[str, pd.DataFrame]:
    with zipfile.ZipFile(stream) as archive:
        _check_size(sum(member.file_size for member in archive.infolist()))
    return pd.read_excel(
        stream, sheet_name=None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )


def _find_sheet(sheets: dict[str, pd.DataFrame], is_header: IsHeader) -> pd.DataFrame:
    filled = {name: _without_empty_rows(sheet) for name, sheet in sheets.items()}
    found = {}
    for name, sheet in filled.items():
        top = sheet.head(HEADER_SEARCH_ROWS).to_numpy().tolist()
        if headers := [position for position, row in enumerate(top) if is_header(row)]:
            found[name] = headers[0]
    if len(found) > 1:
        raise InputError(f"the sheets {quoted(', '.join(found))} all hold such a table. Keep one.")
    name, header = next(iter(found.items()), (next(iter(filled)), 0))
    sheet = filled[name]
    if sheet.empty:
        raise InputError("the first sheet is empty, and no other has the expected columns.")
    body = sheet.iloc[header + 1 :].set_axis(sheet.iloc[header].tolist(), axis=1)
    return body.set_axis(body.index + 1)


def _json(text: str) -> tuple[pd.DataFrame, str]:
    try:
        document = json.loads(text)
    except RecursionError:
        raise InputError("the JSON is nested too deeply.") from None
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise LineError(error.lineno, f"not valid JSON ({error.msg}).") from None
        return _json_lines(text), "json lines"
    if isinstance(document, dict):
        values = list(document.values())
        wrapped = [v for v in values if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(wrapped) == 1:
            document = wrapped[0]
        elif all(isinstance(value, list | dict) for value in values):
            return _json_columns(document), "json"
        else:
            document = [document]
    return _records(document, range(1, len(document) + 1)), "json"


def _json_lines(text: str) -> pd.DataFrame:
    records = {}
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.strip():
            try:
                records[number] = json.loads(line)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "it is too large or deep")
                raise LineError(number, f"not valid JSON ({cause}).") from None
    return _records(list(records.values()), list(records))


def _json_columns(document: dict[str, Any]) -> pd.DataFrame:
    """The layouts of pandas' `to_json`, and an object with one list a column."""
    try:
        if {"columns", "data"} <= document.keys():
            cells = pd.DataFrame(document["data"], columns=document["columns"], dtype=object)
        else:
            cells = pd.DataFrame(document, dtype=object)
    except (ValueError, TypeError) as error:
        raise InputError(f"the JSON is not a table ({first_line(error)}).") from None
    cells = cells.T if all(key.isdigit() for key in document) else cells
    return cells.set_axis(range(1, len(cells) + 1))


def _records(records: list[Any], numbers: Sequence[int]) -> pd.DataFrame:
    for position, record in enumerate(records, start=1):
        if not isinstance(record, dict):
            raise InputError(f"record {position} is {quoted(record)}, not an object.")
    cells = pd.DataFrame(records, index=numbers, dtype=object)
    # Records may spell one key in different ways.
    spellings: dict[str, str] = {}
    for key in list(cells.columns):
        first = spellings.setdefault(plain(key), key)
        if first != key and not (cells[first].notna() & cells[key].notna()).any():
            cells[first] = cells[first].where(cells[first].notna(), cells.pop(key))
    return cells


def _with_plain_headers(cells: pd.DataFrame) -> pd.DataFrame:
    names = [plain(as_text(name)) for name in cells.columns]
    for name, count in Counter(names).items():
        if name and count > 1:
            raise InputError(f"{count} columns are named {quoted(name)}. Keep one.")
    cells = _without_empty_rows(cells.set_axis(names, axis=1))
    return cells.loc[:, [bool(name) for name in names]]


def _without_empty_rows(cells: pd.DataFrame) -> pd.DataFrame:
    rows = cells.itertuples(index=False, name=None)
    return cells.loc[[any(as_text(cell).strip() for cell in row) for row in rows]]
