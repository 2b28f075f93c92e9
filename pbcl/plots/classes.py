"""A reliability diagram for each class."""

import math

import pandas as pd
from matplotlib.figure import Figure

from pbcl.errors import InputError
from pbcl.plots.calibration import draw_bins, ece_of
from pbcl.plots.style import INK, MARKERS, new_figure, palette, source_of

MAX_PANELS = 20


def plot_class_reliability(table: pd.DataFrame) -> Figure:
    """A panel for each class of `reliability(predictions, by_class=True)`.

    To set models side by side, join their tables with a column `arm`. Bins are drawn as in
    `plot_reliability`.
    """
    columns = ["class", "rows", "probability", "share"]
    source = source_of(table, columns, "reliability(predictions, by_class=True)")
    table = table.assign(arm=table.get("arm", ""))
    table = table.rename(columns={"probability": "confidence", "share": "accuracy"})
    classes, colours = table["class"].unique(), palette(table["arm"])
    if len(classes) > MAX_PANELS:
        raise InputError(f"This figure shows up to {MAX_PANELS} classes. Keep the rows of a few.")
    across = 2 if len(classes) == 4 else min(3, len(classes))
    down = math.ceil(len(classes) / across)
    size = {"height": down * (2.6 + 0.2 * len(colours)), "width": 2.5 * across}
    figure, axes = new_figure(down, across, source=source, squeeze=False, **size)
    for axis in axes.flat[len(classes) :]:
        axis.remove()
    for axis, name in zip(axes.flat, classes, strict=False):
        axis.plot([0, 1], [0, 1], color=INK, linestyle="--", linewidth=0.9)
        for arm, bins in table[table["class"] == name].groupby("arm", sort=False):
            marker = MARKERS[list(colours).index(arm) % len(MARKERS)]
            curve = draw_bins(axis, bins, colours[arm], marker)
            curve.set_label(f"{arm}: ECE {ece_of(bins):.3f}".removeprefix(": "))
        axis.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axis.set(xlabel="Probability of the class", ylabel="Share with that label")
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0}
        legend = axis.legend(title=str(name), frameon=False, fontsize=9, **above)
        for text in [legend.get_title(), *legend.get_texts()]:
            text.set_parse_math(False)
    return figure
