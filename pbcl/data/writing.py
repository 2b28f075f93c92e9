"""Writing tables in which users' text stays text."""

import gzip
import io
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from pbcl.atomic import atomically
from pbcl.messages import InputError

FORMATS = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")
XLSX_ROWS, XLSX_CELL_LENGTH = 1_048_575, 32_767

# A spreadsheet runs a CSV cell that starts like this, unless an apostrophe comes first.
# Text that already has apostrophes there gains one too, so that removing one always undoes it.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


def guarded(cell: Any) -> Any:
    risky = isinstance(cell, str) and FORMULA.match(cell) and not NUMBER.fullmatch(cell)
    return "'" + cell if risky else cell


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and FORMULA.match(text) else text


def output_format(file: str | Path) -> str:
    """The format that a name asks for. Call it before long work, to refuse a bad name early."""
    path = Path(file).expanduser()
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; give a file name.")
    if suffix not in FORMATS:
        raise InputError(f"{path}: the name must end in {', '.join(FORMATS)}, with or without .gz.")
    return suffix


def write_table(table: pd.DataFrame, file: str | Path) -> None:
    path, suffix = Path(file).expanduser(), output_format(file)
    if suffix == ".parquet":
        data = table.to_parquet(index=False)
    elif suffix == ".xlsx":
        data = _xlsx(table, path)
    elif suffix in (".json", ".jsonl"):
        data = _json(table, lines=suffix == ".jsonl").encode()
    else:
        safe = table.map(guarded).rename(columns=guarded)
        separator = "," if suffix == ".csv" else "\t"
        text = safe.to_csv(sep=separator, index=False, lineterminator="\r\n")
        data = text.encode()
    with atomically(path) as draft:
        draft.write_bytes(gzip.compress(data) if path.suffix.lower() == ".gz" else data)


def _json(table: pd.DataFrame, lines: bool) -> str:
    # pandas' to_json rounds floats.
    records = table.astype(object).where(table.notna(), None).to_dict("records")
    texts = [json.dumps(record, default=_jsonable) for record in records]
    return "\n".join(texts) + "\n" if lines else "[\n" + ",\n".join(texts) + "\n]\n"


def _jsonable(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _xlsx(table: pd.DataFrame, path: Path) -> bytes:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(table) > XLSX_ROWS:
        raise InputError(f"{path}: xlsx holds at most {XLSX_ROWS:,} rows. Write CSV or Parquet.")
    for number, row in enumerate([table.columns, *table.itertuples(index=False)], start=1):
        for text in (cell for cell in row if isinstance(cell, str)):
            if len(text) > XLSX_CELL_LENGTH or ILLEGAL_CHARACTERS_RE.search(text):
                raise InputError(
                    f"{path}, row {number}: xlsx cannot hold control characters or over "
                    f"{XLSX_CELL_LENGTH:,} characters in a cell. Write CSV or Parquet."
                )
    stream = io.BytesIO()
    with pd.ExcelWriter(stream, engine="openpyxl") as writer:
        table.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if isinstance(cell.value, str):
                    cell.data_type = "s"  # openpyxl takes "=..." for a formula
    return stream.getvalue()
