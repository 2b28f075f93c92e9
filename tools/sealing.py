"""An exercise's cell of cases as students get it: results in place of the functions behind them."""

from typing import Any
from unittest.mock import patch

import pbcl
from pbcl import teaching
from pbcl.teaching import checks

IMPORTS = {"np.": "import numpy as np", "torch.": "import torch"}


def sealed(source: str, chapter: str, unseen: bool = False) -> str:
    """`unseen` draws other random cases, and leaves the hints out."""
    try:
        declared = _declared(source, seed=int(unseen))
        code = "\n".join(_as_call(name, one, not unseen) for name, one in declared.items())
        imports = [line for prefix, line in IMPORTS.items() if prefix in code]
        code = "\n".join([*imports, ""] * bool(imports) + [code])
        _declared(code)
    except Exception as error:
        raise SystemExit(
            f"A cell of cases in {chapter} fails ({type(error).__name__}: {error}). It must run by "
            "itself, with its own imports, and its cases may hold numbers, text, lists, "
            f"dictionaries, arrays and tensors.\n\n{source}"
        ) from None
    heading = f"# @title The test cases of {', '.join(declared)}: run this cell\n# fmt: off"
    return code if unseen else f"{heading}\n{code}"


def _declared(code: str, seed: int = 0) -> dict[str, checks.Exercise]:
    found: dict[str, checks.Exercise] = {}
    with patch.multiple(checks, SEED=seed, EXERCISES=found):
        exec(code, {"book": teaching, "pbcl": pbcl})
    return found


def _as_call(name: str, exercise: checks.Exercise, with_hints: bool) -> str:
    cases = ", ".join(checks.as_code((given, _rounded(right))) for given, right in exercise.cases)
    hints = checks.as_code(_rounded(exercise.hints) if with_hints else {})
    return f"book.exercise({name!r},\n    cases=[{cases}],\n    hints={hints})"


def _rounded(value: Any) -> Any:
    """Without the last digits of each float, which differ between computers."""
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return float(f"{value:.8g}") if isinstance(value, float) else value
