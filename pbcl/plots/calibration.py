"""Figures of confidence against accuracy."""

import math
from itertools import chain, cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pbcl.analysis.intervals import clopper_pearson
from pbcl.analysis.slices import bin_mass
from pbcl.plots import style
from pbcl.plots.style import INK, MARKERS, as_label, new_figure, palette, percent, source_of

FEW_ROWS = 10
MOST_PANELS_ACROSS = 4


def plot_reliability(table: pd.DataFrame) -> Figure:
    """A reliability diagram over a histogram of confidence, with a panel for each `arm`.

    It takes the result of `reliability` or of `Run.table("reliability", split)`. Each seed is a
    line, which leaves out the hollow marks of bins with under 10 rows. Whiskers are 95%
    Clopper-Pearson intervals that take a bin's rows to be independent.
    """
    source = source_of(table, ["low", "high", "rows", "confidence"], "table('reliability', split)")
    table = table.assign(arm=table.get("arm", ""), seed=table.get("seed", 0))
    colours = palette(table["arm"])
    down = math.ceil(len(colours) / MOST_PANELS_ACROSS)
    across = math.ceil(len(colours) / down)
    figure, axes = new_figure(
        2 * down,
        across,
        height=3.9 * down,
        width=4.6 if across == 1 else max(style.WIDTH, 2.5 * across),
        source=source,
        squeeze=False,
        sharex=True,
        sharey="row",
        height_ratios=[3, 1] * down,
    )
    panels = list(zip(axes[0::2].flat, axes[1::2].flat, strict=True))
    for axis in chain(*panels[len(colours) :]):
        axis.remove()
    start = min(table["low"].min(), 0.3)
    is_crowded = len(colours) > 2 and max(len(str(arm)) for arm in colours) > len("contrastive")
    for (arm, colour), (top, bottom) in zip(colours.items(), panels, strict=False):
        top.plot([start, 1], [start, 1], color=INK, linestyle="--", linewidth=0.9)
        seeds = [bins for _, bins in table[table["arm"] == arm].groupby("seed")]
        for bins, marker in zip(seeds, cycle(MARKERS)):
            draw_bins(top, bins, colour, marker)
            share, width = bin_mass(bins) / bin_mass(bins).sum(), bins["high"] - bins["low"]
            look = {"color": colour, "edgecolor": "white", "alpha": 0.9 / len(seeds) ** 0.7}
            bottom.bar(bins["low"], share, width.clip(0.004), align="edge", **look)
        ece = np.mean(list(map(ece_of, seeds)))
        title = f"{as_label(arm)}: {'mean ' if len(seeds) > 1 else ''}ECE {ece:.3f}"
        title = title.removeprefix(": ")
        top.set_title(title.replace(": ", ":\n") if is_crowded else title, size=10.5)
        top.set(xlim=(start, 1.01), ylim=(0, 1.02))
        bottom.set_xlabel("Confidence")
        bottom.tick_params(labelbottom=True)
        bottom.yaxis.set_major_formatter(percent)
    for axis, label in zip(axes[:, 0], cycle(["Accuracy", "Rows"])):
        axis.set_ylabel(label)
    return figure


def plot_confidence(table: pd.DataFrame) -> Figure:
    """The share of all rows, and of the errors, in each range of `Run.table("confidence")`."""
    source = source_of(table, ["arm", "range", "share", "errors"], "table('confidence', split)")
    errors = table["errors"] / table.groupby(["arm", "seed"])["errors"].transform("sum")
    means = table.assign(rows=table["share"], errors=errors).groupby(["range", "arm"], sort=False)
    source, colours = _of_means(source, table), palette(table["arm"])
    figure, axes = new_figure(1, 2, source=source, sharex=True, sharey=True)
    for axis, name in zip(axes, ("rows", "errors"), strict=True):
        shares = means[name].mean().unstack().loc[table["range"].unique(), list(colours)]
        shares.plot.barh(ax=axis, color=colours, width=0.8, legend=False, ylabel="Confidence")
        axis.set(xlabel=f"Share of all {name}", ylim=(len(shares) - 0.5, -0.5))
        axis.xaxis.set_major_formatter(percent)
        axis.grid(axis="x")
    style.legend_above(figure, {as_label(arm): Patch(color=one) for arm, one in colours.items()})
    return figure


def plot_abstention(table: pd.DataFrame, threshold: float | None = None) -> Figure:
    """The risk-coverage curves of `Run.table("abstention")`.

    With a `threshold`, a first panel shows the risk that it buys from each arm.
    """
    source = source_of(table, ["arm", "threshold", "coverage", "risk"], "table('abstention', ...)")
    styles, panels = style.line_styles(table["arm"]), 1 if threshold is None else 2
    figure, axes = new_figure(1, panels, source=_of_means(source, table), squeeze=False)
    axis, handles, points = axes[0, -1], {}, {}
    for (arm, look), marker in zip(styles.items(), cycle(MARKERS)):
        curve = table[table["arm"] == arm].groupby("threshold")[["coverage", "risk"]].mean()
        (handles[as_label(arm)],) = axis.plot(curve["coverage"], curve["risk"], **look)
        if threshold is not None:
            points[arm] = curve.iloc[np.abs(curve.index - threshold).argmin()]
            axis.plot(*points[arm], marker, color=look["color"], ms=10, mfc="none", mew=2)
    axis.set(xlabel="Coverage: rows answered", ylabel="Risk: errors among them")
    axis.set(xlim=(0, 1.04), ylim=(0, None))
    axis.xaxis.set_major_formatter(percent)
    axis.yaxis.set_major_formatter(percent)
    if threshold is not None:
        _risk_bars(axes[0, 0], points, threshold, limit=axis.get_ylim()[1])
    style.legend_above(figure, handles)
    return figure


def _risk_bars(axis: Axes, points: dict[str, pd.Series], threshold: float, limit: float) -> None:
    """The scale does not follow the threshold, so that frames of a slider can be compared."""
    for y, (arm, colour) in enumerate(palette(points).items()):
        coverage, risk = points[arm]
        outcome = f"{risk:.1%} wrong, answers {coverage:.0%}" if coverage else "answers no row"
        axis.barh(y, risk if coverage else 0, height=0.4, color=colour)
        backing = {"color": "white", "pad": 1}
        axis.text(0.01 * limit, y - 0.28, f"{as_label(arm)}: {outcome}", size=9, bbox=backing)
    axis.axvline(1 - threshold, color=INK, linestyle="--", linewidth=1.2)
    limit_line = f"Dashed: a calibrated model's limit, {1 - threshold:.0%}"
    axis.set_title(f"Abstaining below {threshold:g}", size=10.5)
    axis.set(xlim=(0, limit), ylim=(len(points) - 0.6, -0.7), yticks=[])
    axis.set_xlabel(f"Risk\n{limit_line}" if 1 - threshold <= limit else "Risk\n")
    axis.locator_params(axis="x", nbins=4)
    axis.xaxis.set_major_formatter(percent)


def draw_bins(axis: Axes, bins: pd.DataFrame, colour: str, marker: str) -> Line2D:
    """Draw a table of `reliability`. A nearly empty bin is mostly luck, and stays off the line."""
    x, share, rows = bins["confidence"], bins["accuracy"], bins.get("effective_rows", bins["rows"])
    few = rows < FEW_ROWS
    look: dict[str, Any] = {"color": colour, "marker": marker, "markersize": 3.5}
    axis.vlines(x, *clopper_pearson(share, rows), color=colour, alpha=np.where(few, 0.15, 0.35))
    axis.plot(x[few], share[few], linestyle="", mfc="white", alpha=0.6, **look)
    return axis.plot(x[~few], share[~few], linewidth=1.3, **look)[0]


def ece_of(bins: pd.DataFrame) -> float:
    return float(np.average(abs(bins["accuracy"] - bins["confidence"]), weights=bin_mass(bins)))


def _of_means(source: str, table: pd.DataFrame) -> str:
    several = "seed" in table and table["seed"].nunique() > 1
    return f"Means over seeds. {source}".strip() if several else source
