"""The figure of differences between arms, with their intervals."""

import warnings
from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pbcl.errors import InputError
from pbcl.plots.style import INK, INTERVAL_BAR, as_label, new_figure, palette, source_of
from pbcl.support.wording import name_of


def plot_differences(
    table: pd.DataFrame,
    metrics: Sequence[str] = ("accuracy", "ece", "nll"),
    against: str = "control",
) -> Figure:
    """Each arm of `Run.table("differences")` minus `against`, with a panel for each metric.

    A dot is the mean over seeds, a bar its 95% interval, and ticks mark the extreme seeds. If the
    table does not compare one of its arms with `against`, a warning and the footnote name it.
    """
    source = source_of(table, ["arm", "against", "split", "metric"], "table('differences')")
    rivals = table.groupby("arm", sort=False)["against"].agg(set)
    table = table[(table["against"] == against) & table["metric"].isin(metrics)]
    if table.empty:
        raise InputError(f"The table has no difference from {against} in {', '.join(metrics)}.")
    uncompared = [arm for arm in rivals.index if against not in {arm, f"{arm}+T", *rivals[arm]}]
    if left_out := ", ".join(arm for arm in uncompared if not arm.endswith("+T")):
        note = f"Left out, since the table does not compare them with {against}: {left_out}."
        warnings.warn(f"{note} `pbcl.report` compares any arms.", stacklevel=2)
        source = f"{note} {source}"
    covers = "rows and seeds" if table.get("seeds", pd.Series(2)).max() > 1 else "rows only"
    marks = f"Dots are means over seeds, ticks the extreme seeds, bars 95% intervals over {covers}."
    source = f"{marks} {source}"
    lines = list(dict.fromkeys(zip(table["split"], table["arm"], strict=True)))
    colours = palette(table["arm"])
    one_split, one_arm = table["split"].nunique() == 1, len(colours) == 1
    names = [
        as_label(arm if one_split else name_of(split) if one_arm else f"{name_of(split)}, {arm}")
        for split, arm in lines
    ]
    spacing = 0.1 + 0.14 * max(name.count("\n") + 1 for name in names)
    height = 1.3 + spacing * len(lines)
    figure, axes = new_figure(
        1, len(metrics), height=height, source=source, sharey=True, squeeze=False
    )
    for axis, metric in zip(axes[0], metrics, strict=True):
        axis.axvline(0, color=INK, linewidth=0.9)
        for row in table[table["metric"] == metric].itertuples():
            y, colour = lines.index((row.split, row.arm)), colours[row.arm]
            axis.plot([row.low, row.high], [y, y], color=colour, **INTERVAL_BAR)
            axis.plot([row.seed_low, row.seed_high], [y, y], "|", color=colour, markersize=11)
            axis.plot(row.difference, y, "o", color=colour, markersize=5.5)
        axis.set_xlabel(f"{name_of(metric)}\nminus {as_label(against)}'s")
        axis.xaxis.set_major_locator(MaxNLocator(3))
        if len(lines) > 12:  # the foot of a tall panel is off the screen
            axis.set_title(name_of(metric), size=10.5)
            axis.tick_params(labeltop=True)
    axes[0, 0].set_yticks(range(len(lines)), names)
    axes[0, 0].set_ylim(len(lines) - 0.4, -0.6)
    return figure
