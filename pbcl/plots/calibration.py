"""Figures of confidence against accuracy."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pbcl.analysis.metrics import calibration_errors
from pbcl.plots.style import INK, WIDTH, checked, new_figure, palette


def plot_reliability(table: pd.DataFrame) -> Figure:
    """A reliability diagram over a histogram of confidence, with a panel for each `arm`.

    It takes the result of `reliability` or of `Run.table("reliability", split)`. Each seed is a
    line. Whiskers are 95% Wilson intervals that take a bin's rows to be independent.
    """
    source = checked(table, ["low", "high", "rows", "confidence"], "table('reliability', split)")
    table = table.assign(arm=table.get("arm", ""), seed=table.get("seed", 0))
    colours = palette(table["arm"])
    figure, axes = new_figure(
        2,
        len(colours),
        height=3.9,
        width=4.6 if len(colours) == 1 else max(WIDTH, 2.2 * len(colours)),
        source=source,
        squeeze=False,
        sharex=True,
        sharey="row",
        height_ratios=[3, 1],
    )
    start = min(table["low"].min(), 0.3)
    for (arm, colour), (top, bottom) in zip(colours.items(), axes.T, strict=True):
        top.plot([start, 1], [start, 1], color=INK, linestyle="--", linewidth=0.9)
        seeds = [bins for _, bins in table[table["arm"] == arm].groupby("seed")]
        for bins in seeds:
            x = bins["confidence"]
            top.vlines(x, *_wilson(bins["accuracy"], bins["rows"]), color=colour, alpha=0.35)
            top.plot(x, bins["accuracy"], "o-", color=colour, markersize=3.5, linewidth=1.3)
            bottom.bar(
                bins["low"],
                bins["rows"] / bins["rows"].sum(),
                bins["high"] - bins["low"],
                align="edge",
                color=colour,
                edgecolor="white",
                alpha=0.9 / len(seeds) ** 0.7,
            )
        ece = np.mean([calibration_errors(bins)[0] for bins in seeds])
        top.set_title(f"{arm}: ECE {ece:.3f}".removeprefix(": "), size=10.5, parse_math=False)
        top.set(xlim=(start, 1.01), ylim=(0, 1.02))
        bottom.set_xlabel("Confidence")
        bottom.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0, 0].set_ylabel("Accuracy")
    axes[1, 0].set_ylabel("Rows")
    return figure


def plot_confidence(table: pd.DataFrame) -> Figure:
    """The share of all rows, and of the errors, in each range of `Run.table("confidence")`."""
    import seaborn as sns

    source = checked(table, ["arm", "range", "share", "errors"], "table('confidence', split)")
    errors = table["errors"] / table.groupby(["arm", "seed"])["errors"].transform("sum")
    figure, axes = new_figure(1, 2, height=3, source=source, sharex=True, sharey=True)
    for axis, values, name in zip(axes, (table["share"], errors), ("rows", "errors"), strict=True):
        sns.barplot(
            table.assign(value=values),
            x="value",
            y="range",
            hue="arm",
            palette=palette(table["arm"]),
            saturation=1,
            errorbar=None,
            legend=name == "errors",
            ax=axis,
        )
        axis.set(xlabel=f"Share of all {name}", ylabel="Confidence")
        axis.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[1].legend(frameon=False)
    return figure


def plot_abstention(table: pd.DataFrame, threshold: float | None = None) -> Figure:
    """The risk-coverage curves of `Run.table("abstention")`, with one threshold marked."""
    source = checked(table, ["arm", "threshold", "coverage", "risk"], "table('abstention', split)")
    figure, axis = new_figure(source=source)
    for arm, colour in palette(table["arm"]).items():
        curve = table[table["arm"] == arm].groupby("threshold")[["coverage", "risk"]].mean()
        label = arm
        if threshold is not None:
            coverage, risk = curve.iloc[np.abs(curve.index - threshold).argmin()]
            axis.plot(coverage, risk, "o", color=colour, markersize=9, mec="white", zorder=3)
            label += f": answers {coverage:.0%}" + (
                f", {risk:.1%} of them wrong" if coverage else ""
            )
        axis.plot(curve["coverage"], curve["risk"], color=colour, label=label)
    axis.set(xlabel="Coverage: rows answered", ylabel="Risk: errors among them")
    axis.set(xlim=(0, 1.02), ylim=(0, None))
    axis.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axis.yaxis.set_major_formatter(PercentFormatter(1))
    title = None if threshold is None else f"Abstaining below {threshold:g}"
    axis.legend(frameon=False, loc="upper left", title=title, alignment="left")
    return figure


def _wilson(accuracy: pd.Series, rows: pd.Series, z: float = 1.96) -> tuple[pd.Series, pd.Series]:
    centre = (accuracy + z**2 / (2 * rows)) / (1 + z**2 / rows)
    half = z * np.sqrt(accuracy * (1 - accuracy) / rows + z**2 / (4 * rows**2)) / (1 + z**2 / rows)
    return centre - half, centre + half
