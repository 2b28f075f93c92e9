"""A command's result on standard output."""

import json
from math import isfinite
from typing import Any

from pbcl.errors import quoted
from pbcl.support.wording import name_of


def show(result: dict[Any, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(_finite(result), indent=2))
        return
    for key, value in result.items():
        if value is not None and value != []:
            print(f"{name_of(key):<16} {_readable(value)}")


def show_table(table: Any) -> None:
    """A data frame whose rows may be named by a user's text."""
    named = table.rename(columns=name_of, index=_row_name).rename_axis(None)
    print(named.to_string(float_format="{:z.4f}".format))


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not isfinite(value) else value


def _row_name(name: object) -> str:
    text = str(name)
    return text if text.isprintable() and 0 < len(text) <= 40 else quoted(text, limit=40)


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_readable(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, float):
        return f"{value:z.4f}" if abs(value) < 1e9 else f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
