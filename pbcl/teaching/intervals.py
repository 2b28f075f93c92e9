"""The figure that sets several changes side by side, each with its interval."""

from collections.abc import Iterable, Mapping
from itertools import cycle

import pandas as pd
from matplotlib.ticker import MaxNLocator

from pbcl.plots.style import INK, INTERVAL_BAR, Picture, as_label, new_figure


def plot_intervals(
    panels: Mapping[str, pd.DataFrame], source: str, colours: Iterable[str] = (INK,)
) -> Picture:
    """A panel for each table, with a line for each of its rows' `difference`, `low` and `high`."""
    names = next(iter(panels.values())).index
    height = 1.0 + 0.3 * len(names)
    figure, _ = new_figure(1, len(panels), height=height, source=source, sharey=True)
    for axis, (label, rows) in zip(figure.axes, panels.items(), strict=True):
        axis.axvline(0, color=INK, linewidth=0.9)
        for (y, row), colour in zip(enumerate(rows.itertuples()), cycle(colours)):
            axis.plot([row.low, row.high], [y, y], color=colour, **INTERVAL_BAR)
            axis.plot(row.difference, y, "o", color=colour, markersize=5.5)
        axis.set_xlabel(label)
        axis.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    figure.axes[0].set_yticks(range(len(names)), map(as_label, names))
    figure.axes[0].set_ylim(len(names) - 0.4, -0.6)
    return figure
