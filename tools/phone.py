"""The same figure laid out for a phone, where a shrunken one could not be read."""

import copy

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from pbcl.plots.style import Picture, legend_above
from pbcl.teaching import output

WIDTH = 3.6  # inches; in a column of 340 px, text of 9 pt is then about 12 px


def add_to_every_figure() -> None:
    """In a chapter's kernel: give each figure a narrow twin, for the browser to choose from."""
    wide_only = output._image

    def both(picture: Figure, alt: str, dpi: int) -> str:
        wide = wide_only(picture, alt, dpi)
        address = output._address(for_phone(picture), round(dpi * 1.3))
        narrow = f'<source media="screen and (max-width: 600px)" srcset="{address}" width="380">'
        return f"<picture>{narrow}{wide}</picture>"

    output._image = both


def for_phone(wide: Figure) -> Figure:
    """A narrow copy, with each column of panels under the one before."""
    figure = copy.deepcopy(wide)
    taller = 1 + 0.9 * (_stack(figure) - 1)
    legends, figure.legends = figure.legends, []
    if isinstance(figure, Picture):
        figure.fit(WIDTH, figure.height * taller + 0.4 * len(legends))
    else:
        figure.set_size_inches(WIDTH, figure.get_figheight() * taller + 0.4 * len(legends))
    if isinstance(layout := figure.get_layout_engine(), ConstrainedLayoutEngine):
        layout.set(h_pad=0.07)
    for legend in legends:
        labels = [text.get_text() for text in legend.get_texts()]
        handles = dict(zip(labels, legend.legend_handles, strict=True))
        legend_above(figure, handles, legend.get_title().get_text())  # type: ignore[arg-type]
    for axis in figure.axes:
        for text in (axis.title, axis.xaxis.label):
            text.set_wrap(True)
    return figure


def _stack(figure: Figure) -> int:
    """Make one column of the panels, and return how many there were."""
    places = {axis: spec for axis in figure.axes if (spec := axis.get_subplotspec())}
    grids = {place.get_gridspec() for place in places.values()}
    if len(grids) != 1:
        return 1  # nested panels stay as they are
    grid = grids.pop()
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
