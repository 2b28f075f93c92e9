"""One look for every figure, set on the figure itself and never globally."""

import io
import textwrap
import zlib
from collections.abc import Iterable, Mapping
from itertools import chain, cycle
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from pbcl.errors import InputError

WIDTH = 7.5
INK, FAINT = "#333333", "#e6e6e6"
# From Okabe and Ito's palette and Paul Tol's, which colour-blind readers can tell apart.
COLOURS = {
    "baseline": "#777777",
    "control": "#0072B2",
    "contrastive": "#D55E00",
    "control+T": "#009E73",
    "contrastive+T": "#CC79A7",
    "contrastive-logit": "#E69F00",
    "contrastive-prob": "#56B4E9",
    "contrastive-mean": "#000000",
    "contrastive-flat": "#999933",
    "contrastive-double": "#8C510A",
    "batch-8": "#332288",
    "batch-8-unclipped": "#882255",
    "trainer-defaults": "#004488",
    "trainer-defaults-unclipped": "#BB5566",
    "other-premises": "#44AA99",
    "public-code": "#117733",
}
OTHER_COLOURS = ("#AA4499", "#997700", "#225555", "#6699CC", "#CC6677", "#663333", "#222255")
DASHES = ((4, 2), (1, 1.5), (6, 2, 1, 2), (2, 3), (8, 3))
# By default a line is drawn half its width too long at each end.
INTERVAL_BAR: dict[str, Any] = {"linewidth": 5, "alpha": 0.35, "solid_capstyle": "butt"}
MARKERS = "osD^vPX"


class Picture(Figure):
    """A figure that pyplot does not keep track of, and that notebooks can still show."""

    source = ""

    def fit(self, width: float, height: float) -> None:
        """Take this size, and below it the room for a footnote that gives the source."""
        lines = textwrap.wrap(self.source, int(width * 15))
        note = 0.14 * len(lines) + (0.08 if lines else 0)
        self.set_size_inches(width, height + note)
        bottom = note / (height + note)
        self.set_layout_engine("constrained", rect=(0, bottom, 1, 1 - bottom))
        self.texts[0].set(text="\n".join(lines), y=0.04 / height)
        self.height = height

    def _repr_png_(self, dpi: int = 110) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=dpi, facecolor="white")
        return stream.getvalue()


def palette(arms: Iterable[str]) -> dict[str, str]:
    """A colour for each arm. It follows from the name, unless another of `arms` has taken it."""
    names, colours = list(dict.fromkeys(arms)), dict(COLOURS)
    for name in sorted(set(names) - set(COLOURS), key=str):
        start = zlib.crc32(str(name).encode()) % len(OTHER_COLOURS)
        choices = OTHER_COLOURS[start:] + OTHER_COLOURS[:start]
        colours[name] = min(choices, key=list(colours.values()).count)
    return {name: colours[name] for name in names}


def line_styles(arms: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Options of `Axes.plot` for each arm: one pale line, then dashed ones, so none is hidden."""
    pale: dict[str, Any] = {"linewidth": 4, "alpha": 0.45}
    looks = chain([pale], ({"dashes": one} for one in cycle(DASHES)))
    return {
        arm: {"color": colour, "linewidth": 1.8, **look}
        for (arm, colour), look in zip(palette(arms).items(), looks, strict=False)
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
    figure = Picture()
    figure.source = source
    figure.text(0.01, 0, "", va="bottom", size=8, c="#555555", parse_math=False)
    figure.fit(width, height)
    axes = figure.subplots(rows, columns, **options)
    for axis in figure.axes:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(color=FAINT, linewidth=0.7)
        axis.set_axisbelow(True)
        axis.tick_params(labelsize=9, color=INK)
    return figure, axes


def percent(share: float, _: object) -> str:
    """The label of a tick."""
    return f"{round(100 * share, 6):g}%"


def as_label(name: object) -> str:
    """A user's name for a tick or a legend: wrapped, and not taken for mathematics."""
    return textwrap.fill(str(name), width=26).replace("$", r"\$")


def legend_above(figure: Figure, handles: Mapping[str, Artist], title: str | None = None) -> None:
    """A legend that covers no data. Its keys are labels, as `as_label` makes them."""
    inches = [0.65 + 0.07 * max(map(len, label.split("\n"))) for label in handles]
    room = figure.get_figwidth()
    legend = figure.legend(
        list(handles.values()),
        [""] * len(handles),  # matplotlib may leave out a label that starts with "_"
        loc="outside upper center",
        ncols=len(inches) if sum(inches) <= room else max(1, int(room / max(inches))),
        title=title,
        frameon=False,
        fontsize=9,
        handlelength=2.6,
        columnspacing=1.2,
    )
    for text, label in zip(legend.get_texts(), handles, strict=True):
        text.set_text(label)


def source_of(table: pd.DataFrame, columns: list[str], made_by: str) -> str:
    """Refuse a table that a figure cannot be drawn from, and return its source."""
    if not isinstance(table, pd.DataFrame) or table.empty or not set(columns) <= set(table):
        raise InputError(f"This figure needs a table with rows, as made by {made_by}.")
    if "split" in table and "split" not in columns and table["split"].nunique() > 1:
        raise InputError(f"This figure shows one split at a time: name one in {made_by}.")
    return table.attrs.get("source", "")
