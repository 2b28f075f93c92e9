"""Splitting CSV and TSV text into cells.

pandas' own parser pads short rows, turns "N/A" into NaN and lets a stray quote swallow lines,
all in silence, and it cannot say on which line a row began.
"""

import csv
import io
import re
from collections.abc import Callable
from itertools import islice

HEADER_SEARCH_ROWS = 50
DELIMITERS = ("\t", ",", ";", "|")
QUOTED_CELL = re.compile(r'"(?:[^"]|"")*"')

Rows = dict[int, list[str]]


class LineError(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


def split_delimited(text: str, is_header: Callable[[list[str]], bool]) -> tuple[list[str], Rows]:
    """The header, and the rows under it by line number. No rows if no header is recognised."""
    lines = list(io.StringIO(text, newline=""))
    filled = ((number, line) for number, line in enumerate(lines) if line.strip())
    candidates = [
        (number, delimiter, _header_cells(line, delimiter))
        for number, line in islice(filled, HEADER_SEARCH_ROWS)
        for delimiter in DELIMITERS
    ]
    for number, delimiter, header in candidates:
        if is_header(header):
            body = dict(enumerate(lines[number + 1 :], start=number + 2))
            rows = _literal_tsv(body, len(header)) if delimiter == "\t" else None
            return header, _quoted(body, delimiter, header) if rows is None else rows
    return max((header for _, _, header in candidates), key=len), {}


def _header_cells(line: str, delimiter: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _literal_tsv(lines: dict[int, str], width: int) -> Rows | None:
    """One row a line, as SNLI writes them; None if the lines do not fit the header that way."""
    rows = {n: line.rstrip("\r\n").split("\t") for n, line in lines.items() if line.strip()}
    if any(len(row) < width or "".join(row[width:]).strip() for row in rows.values()):
        return None
    # A spreadsheet wraps every cell that holds a quote. If any is bare, quotes are just text.
    with_quotes = (cell for row in rows.values() for cell in row if '"' in cell)
    if all(QUOTED_CELL.fullmatch(cell.strip()) for cell in with_quotes):
        return {n: [_unquoted(cell) for cell in row[:width]] for n, row in rows.items()}
    return {n: row[:width] for n, row in rows.items()}


def _unquoted(cell: str) -> str:
    return cell.strip()[1:-1].replace('""', '"') if '"' in cell else cell


def _quoted(lines: dict[int, str], delimiter: str, header: list[str]) -> Rows:
    reader = csv.reader(lines.values(), delimiter=delimiter, skipinitialspace=True, strict=True)
    first = start = next(iter(lines), 0)
    width = max(position for position, name in enumerate(header, start=1) if name.strip())
    rows = {}
    try:
        for row in reader:
            if "".join(row).strip():
                if len(row) < width or "".join(row[width:]).strip():
                    raise LineError(
                        start,
                        f"the header has {width} cells, and this {len(row)}. A cell that contains "
                        f"{delimiter!r} or a line break must be in double quotes.",
                    )
                rows[start] = row[:width] + [""] * (len(header) - width)
            start = first + reader.line_num
    except csv.Error as error:
        raise LineError(
            start, f"a double quote is unclosed or misplaced, or a cell is too long ({error})."
        ) from None
    return rows
