"""The same figure laid out for a phone, where a shrunken one could not be read."""

import copy

import numpy as np
from matplotlib.axes import Axes

from pbcl.plots.style import Picture, legend_above

WIDTH = 3.6  # inches; in a column of 340 px, text of 9 pt is then about 12 px


def for_phone(wide: Picture) -> Picture:
    """A narrow copy, with each column of panels under the one before."""
    figure = copy.deepcopy(wide)
    columns = _stack(figure)
    legends, figure.legends = figure.legends, []
    figure.fit(WIDTH, wide.height * (1 + 0.9 * (columns - 1)) + 0.4 * len(legends))
    figure.get_layout_engine().set(h_pad=0.07)  # type: ignore[union-attr, call-arg]
    for legend in legends:
        labels = [text.get_text() for text in legend.get_texts()]
        handles = dict(zip(labels, legend.legend_handles, strict=True))
        legend_above(figure, handles, legend.get_title().get_text())  # type: ignore[arg-type]
    for axis in figure.axes:
        for text in (axis.title, axis.xaxis.label):
            text.set_wrap(True)
    return figure


def _stack(figure: Picture) -> int:
    """Make one column of the panels, and return how many there were."""
    places = {axis: spec for axis in figure.axes if (spec := axis.get_subplotspec())}
    grid = next(iter(places.values())).get_gridspec()
    rows, columns = grid.get_geometry()
    stack = figure.add_gridspec(
        rows * columns, 1, height_ratios=np.tile(grid.get_height_ratios(), columns)
    )
    leftmost: dict[int, Axes] = {}
    for axis, place in places.items():
        row, column = place.rowspan.start, place.colspan.start
        axis.set_subplotspec(stack[column * rows + row])
        left = leftmost.setdefault(row, axis)
        if axis is not left and axis.get_shared_y_axes().joined(axis, left):
            axis.tick_params(labelleft=True)
            axis.set_ylabel(left.get_ylabel(), visible=True)
    return columns
