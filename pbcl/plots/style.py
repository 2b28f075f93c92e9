"""One look for every figure, set on the figure itself and never globally."""

import io
import textwrap
from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from pbcl.messages import InputError

WIDTH = 7.5
INK, FAINT = "#333333", "#e6e6e6"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    "baseline": "#777777",
    "control": "#0072B2",
    "contrastive": "#D55E00",
    "control+T": "#009E73",
    "contrastive+T": "#CC79A7",
    "contrastive-logit": "#E69F00",
    "contrastive-prob": "#56B4E9",
    "contrastive-mean": "#000000",
}
OTHER_COLOURS = ("#332288", "#999933", "#882255", "#44AA99")  # from Paul Tol's muted palette


class Picture(Figure):
    """A figure that pyplot does not keep track of, and that notebooks can still show."""

    def _repr_png_(self, dpi: int = 110) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=dpi, facecolor="white")
        return stream.getvalue()


def palette(arms: Iterable[str]) -> dict[str, str]:
    names = list(dict.fromkeys(arms))
    others = [name for name in names if name not in COLOURS]
    return {
        name: COLOURS.get(name) or OTHER_COLOURS[others.index(name) % len(OTHER_COLOURS)]
        for name in names
    }


def new_figure(
    rows: int = 1,
    columns: int = 1,
    *,
    height: float = 3.2,
    width: float = WIDTH,
    source: str = "",
    **options: Any,
) -> tuple[Picture, Any]:
    """A figure and its axes, with a footnote that says where the numbers came from."""
    lines = textwrap.wrap(source, int(width * 16.5))
    note = 0.14 * len(lines) + (0.08 if lines else 0)
    figure = Picture(figsize=(width, height + note))
    bottom = note / (height + note)
    figure.set_layout_engine("constrained", rect=(0, bottom, 1, 1 - bottom))
    footnote = "\n".join(lines)
    figure.text(0.01, 0.04 / height, footnote, va="bottom", size=7.5, c="#555555", parse_math=False)
    axes = figure.subplots(rows, columns, **options)
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(color=FAINT, linewidth=0.7)
        axis.set_axisbelow(True)
        axis.tick_params(labelsize=9, color=INK)
    return figure, axes


def checked(table: pd.DataFrame, columns: list[str], made_by: str) -> str:
    """Refuse a table that a figure cannot be drawn from, and return its source."""
    if not isinstance(table, pd.DataFrame) or table.empty or not set(columns) <= set(table):
        raise InputError(f"This figure needs a table with rows, as made by {made_by}.")
    if "split" in table and "split" not in columns and table["split"].nunique() > 1:
        raise InputError(f"This figure shows one split at a time: name one in {made_by}.")
    return table.attrs.get("source", "")
