"""CSV and TSV: finding the header and the separator. pyarrow or `csv` splits the rows."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from mmap import mmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow

from pbcl.data.table import IsHeader, Table
from pbcl.errors import RowError

HEADER_SEARCH_ROWS = 50
LINE = re.compile(rb"[^\r\n]+")
SEPARATORS = "\t,;|"
BLOCK_BYTES = 1 << 23
MAX_COLUMNS = 50_000  # each costs Arrow 12 kB, and it aborts when memory runs out

Bytes: TypeAlias = bytes | mmap


class Header(NamedTuple):
    cells: list[str]
    separator: str
    end: int  # in bytes


def split_delimited(data: Bytes, is_header: IsHeader) -> Table:
    """The table under the first line that is a header. Without one, only the likeliest line."""
    csv.field_size_limit(2**31 - 1)
    lines = (line for line in LINE.finditer(data, 0, BLOCK_BYTES) if line[0].strip())
    tried: list[Header] = []
    for line in islice(lines, HEADER_SEARCH_ROWS):
        cuts = [_cut(line, separator) for separator in SEPARATORS]
        if headers := [cut for cut in cuts if is_header(cut.cells)]:
            return _table(data, max(headers, key=lambda cut: len(cut.cells)))
        tried += cuts
    # The rows of a table have equally many cells, and its header is the first of them.
    shapes = Counter((cut.separator, len(cut.cells)) for cut in tried if len(cut.cells) > 1)
    nothing = Header([], ",", 0)
    header = max(tried, key=lambda cut: shapes[cut.separator, len(cut.cells)], default=nothing)
    with suppress(RowError):  # the wrong header is the fault to report
        return _table(data, header)
    return Table(pd.DataFrame(columns=header.cells), "line", header.separator)


def _cut(line: re.Match[bytes], separator: str) -> Header:
    text = line[0].decode(errors="replace")
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=' "' in text))
    return Header(cells, separator, line.end())


def _table(data: Bytes, header: Header) -> Table:
    line, separator = len(data[: header.end].splitlines()), header.separator
    if len(header.cells) > MAX_COLUMNS:
        raise RowError(line, f"it has more than {MAX_COLUMNS:,} columns, the limit.")
    body: Any = memoryview(data)[header.end :]  # it starts with the end of the header's line
    if data.find(b'"', header.end) < 0:
        return _by_arrow(body, header, line, False) or _by_csv(body, header, line, False)
    trimmed, is_regular = body, _quotes_wrap_cells(body, separator)
    if not is_regular:  # people type spaces beside a quoted cell
        padded = rf'(?<![^{separator}\r\n]) *+("(?:[^"]++|"")*+") *+(?![^{separator}\r\n])'
        trimmed = re.sub(padded.encode(), rb"\1", bytes(body))
        is_regular = _quotes_wrap_cells(trimmed, separator)
    # A spreadsheet wraps each cell that holds a quote. If one in a TSV is bare, quotes are text.
    if separator == "\t" and not _quotes_wrap_cells(trimmed, separator, r'[^"\t\r\n]'):
        try:
            return _by_arrow(body, header, line, False) or _by_csv(body, header, line, False)
        except RowError:
            if not is_regular:
                raise
    # At a stray quote, Arrow would swallow the rows that follow.
    table = _by_arrow(trimmed, header, line, quoted=True) if is_regular else None
    return table or _by_csv(trimmed, header, line, quoted=True)


def _quotes_wrap_cells(body: bytes, separator: str, inside: str = '[^"]') -> bool:
    """Whether quotes stand only around whole cells, which hold `inside` and doubled quotes."""
    in_cell = rf"[^{separator}\r\n]"
    wrapped = rf'(?<!{in_cell})"(?:{inside}++|"")*+"(?!{in_cell})'
    return bool(re.fullmatch(f'(?:[^"]++|{wrapped})*+'.encode(), body))


def _by_arrow(body: bytes, header: Header, line: int, quoted: bool) -> Table | None:
    """The quick way, for a file in which each row has a cell for each name, and no more."""
    if not header.cells or not header.cells[-1].strip():
        return None
    types = {str(number): pa.string() for number in range(len(header.cells))}
    is_large = len(body) > BLOCK_BYTES
    reading = arrow.ReadOptions(column_names=types, block_size=BLOCK_BYTES, use_threads=is_large)
    parsing = arrow.ParseOptions(
        delimiter=header.separator,
        quote_char=quoted and '"',
        newlines_in_values=quoted,
        ignore_empty_lines=False,
    )
    as_text = arrow.ConvertOptions(column_types=types, check_utf8=False)
    try:
        rows = arrow.read_csv(pa.BufferReader(body), reading, parsing, as_text).slice(1)
    except pa.ArrowInvalid:
        return None
    cells = rows.to_pandas(types_mapper=pd.ArrowDtype).set_axis(header.cells, axis=1)
    cells.index += line + 1
    if quoted and bytes(body).count(b"\n") > len(cells) + 1:  # a row takes several lines
        breaks = sum(column.str.count("\n").to_numpy(int) for _, column in cells.items())
        cells.index += np.cumsum(breaks) - breaks
    return Table(cells, "line", header.separator)


def _by_csv(body: bytes, header: Header, line: int, quoted: bool) -> Table:
    """For any other file. Rows may have more or fewer empty cells at their ends."""
    names, separator = header.cells, header.separator
    text = io.TextIOWrapper(io.BytesIO(body), "utf-8", newline="")
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(text, delimiter=separator, quoting=quoting, strict=True)
    rows, start = {}, line
    try:
        for row in reader:
            if "".join(row).strip():
                rows[start] = row
            start = line + reader.line_num
    except csv.Error:
        raise RowError(start, "a double quote is unclosed or misplaced.") from None
    if _have_row_names(list(rows.values()), names):
        names = ["", *names]
    named = _up_to_last_name(names)
    # Outside a TSV, a cell under no name shows that a separator in a text has shifted the row.
    width = len(names) if separator == "\t" else named
    for number, row in rows.items():
        if len(row) < named or "".join(row[width:]).strip():
            cause = f"the header has {named} cells, and this {len(row)}."
            raise RowError(number, f"{cause} Put a cell with {separator!r} in double quotes.")
        row[width:] = [""] * (width - len(row))
    cells = pd.DataFrame(list(rows.values()), list(rows), names[:width], pd.ArrowDtype(pa.string()))
    return Table(cells, "line", separator)


def _up_to_last_name(names: list[str]) -> int:
    return max((count for count, name in enumerate(names, start=1) if name.strip()), default=0)


def _have_row_names(rows: list[list[str]], names: list[str]) -> bool:
    """R's `write.table` gives them no cell in the header."""
    is_one_longer = len(rows) > 1 and all(len(row) == len(names) + 1 for row in rows)
    is_shifted = is_one_longer and any(row[_up_to_last_name(names)].strip() for row in rows)
    return is_shifted and len({row[0] for row in rows}) == len(rows)
