"""The figure of error rates by category."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from pbcl.plots.style import as_label, legend_above, new_figure, palette, percent, source_of
from pbcl.support.wording import name_of


def plot_categories(table: pd.DataFrame) -> Figure:
    """The error rates in `Run.table("categories")`, with a dot for each arm and seed."""
    source = source_of(table, ["arm", "category", "error_rate"], "table('categories')")
    names = [
        f"{name_of(category)}\n({'unavailable' if pd.isna(rows) else f'{rows:,.0f} rows'})"
        for category, rows in zip(table["category"], table["rows"], strict=True)
    ]
    line, names = pd.factorize(pd.Series(names))
    figure, axis = new_figure(height=5, source=source)
    colours = palette(table["arm"])
    for place, (arm, colour) in enumerate(colours.items()):
        own, offset = table["arm"] == arm, 0.8 * ((place + 0.5) / len(colours) - 0.5)
        rates = table["error_rate"][own]
        axis.scatter(rates, line[own] + offset, color=colour, alpha=0.65, ec="white", lw=0.6)
    for y in range(1, len(names), 2):  # stripes show which category a dot belongs to
        axis.axhspan(y - 0.5, y + 0.5, color="#f3f3f3", zorder=0)
    axis.set(xlabel="Error rate within the category", ylabel="Category", xlim=(0, None))
    axis.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    axis.grid(axis="y", visible=False)
    axis.xaxis.set_major_formatter(percent)
    legend_above(figure, {as_label(arm): Patch(color=colour) for arm, colour in colours.items()})
    return figure
