"""The reliability diagram that `--plot` asks for."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import pbcl
from pbcl.errors import InputError
from pbcl.support.atomic import atomically, refuse_overwrite, user_path

PLOT_FORMATS = (".png", ".svg", ".pdf")


def check_plot(file: str | None, *inputs: str | None) -> None:
    if file and Path(file).suffix.lower() not in PLOT_FORMATS:
        raise InputError(f"{file}: a diagram's name must end in {', '.join(PLOT_FORMATS)}.")
    refuse_overwrite(file, inputs)


def plot(
    file: str | None, models: dict[str, list[pbcl.Predictions]], bins: int, **how: Any
) -> None:
    """Each name has one model a seed. `how` goes to `reliability`."""
    if file:
        import pandas as pd

        tables = [
            pbcl.reliability(predictions, bins, **how).assign(arm=name, seed=seed)
            for name, seeds in models.items()
            for seed, predictions in enumerate(seeds)
        ]
        table = pd.concat(tables)
        table.attrs["source"] = "; ".join(one.attrs["source"] for one in tables)
        draw = pbcl.plot_class_reliability if how.get("by_class") else pbcl.plot_reliability
        with atomically(user_path(file)) as draft:
            draw(table).savefig(draft, dpi=150)
