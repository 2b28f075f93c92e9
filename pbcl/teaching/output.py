"""Outputs that look the same in JupyterLab, in Colab and on the built site."""

import base64
import io
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stderr
from html import escape
from importlib.resources import files
from typing import Any

import pandas as pd
from IPython.display import HTML, display
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from pandas.io.formats.style import Styler

from pbcl.plots.style import FAINT, OTHER_COLOURS

# These classes keep MathJax from taking a "$" in somebody's text for mathematics.
PLAIN = "tex2jax_ignore mathjax_ignore"
IMAGE_STYLE = "max-width:100%;height:auto;background:white;border-radius:6px;padding:4px"
METHOD_ALT = (
    "One premise and three hypotheses go through the same model. Each row's scores meet its label "
    "in the cross-entropy and the other rows' scores in the margin loss, weighted by overlap."
)


def style_results(shell: Any) -> None:
    """Have this IPython shell show every table and figure as `table` and `figure` do."""
    shell.run_line_magic("matplotlib", "inline")  # first, as it resets the rest
    colours = f"cycler(color={list(OTHER_COLOURS)})"  # an arm's colour means that arm alone
    pyplot.rc("axes", grid=True, axisbelow=True, prop_cycle=colours)
    pyplot.rc("axes.spines", top=False, right=False)
    pyplot.rc("grid", color=FAINT)
    pyplot.rc("figure", figsize=(6, 3.2))
    pyplot.rc("figure.constrained_layout", use=True)
    pyplot.rc("legend", frameon=False)
    pd.set_option("styler.format.precision", 3, "styler.format.escape", "html")
    register = shell.display_formatter.ipython_display_formatter.for_type
    for kind in (pd.DataFrame, pd.Series, Styler):
        register(kind, table)
    register(Figure, figure)
    register(Axes, lambda axis: figure(axis.figure))


def say(text: str) -> None:
    """A sentence computed from a run. Only **bold** is markup; all else stays text."""
    html = re.sub(r"\*\*(.+?)\*\*", r"<strong>\1</strong>", escape(text))
    html = re.sub(r"\[\S+, \S+\]", r'<span style="white-space:nowrap">\g<0></span>', html)
    style = "border-left:3px solid #0072B2;padding:0.2em 0 0.2em 0.8em;overflow-wrap:anywhere"
    display(HTML(f'<p class="computed {PLAIN}" style="{style}">{html}</p>'))


def table(shown: pd.DataFrame | pd.Series | Styler) -> None:
    """Show a table, under the title and over the source that its `attrs` hold."""
    if isinstance(shown, Styler):
        frame, body = shown.data, shown.to_html(table_attributes='class="dataframe"')
    else:
        frame = shown.to_frame(shown.name or "") if shown.ndim == 1 else shown
        body = _table_html(frame) if len(frame) else "<p>There are no such rows.</p>"
    title, source = frame.attrs.get("title"), frame.attrs.get("source")
    body = re.sub(r"<td>(?=[^<]{26})", '<td class="prose">', body)  # the site wraps only these
    body = re.sub(r"<(t[dh])\b", r'<\1 style="text-align:left"', body)
    parts = [f"<p><strong>{escape(title)}</strong></p>"] if title else []
    parts.append(f'<div style="overflow-x:auto" tabindex="0">{body}</div>')
    parts += [f'<p class="source"><small>{escape(source)}</small></p>'] if source else []
    display(HTML(f'<div class="result {PLAIN}">{"".join(parts)}</div>'))


def figure(picture: Figure) -> None:
    """Show a figure. A reader who cannot see it gets its label, or else its own words."""

    def listed(texts: Iterable[str], between: str = "; ") -> str:
        return between.join(dict.fromkeys(" ".join(text.split()) for text in texts if text))

    ys = listed((axis.get_ylabel() for axis in picture.axes), " and ")
    xs = listed((axis.get_xlabel() for axis in picture.axes), " and ")
    keys = (text.get_text() for legend in picture.findobj(Legend) for text in legend.get_texts())
    parts = {"A plot of": listed([ys, xs], " against "), "Legend:": listed(keys)}
    parts["Panels:"] = listed(axis.get_title() for axis in picture.axes)
    words = " ".join(f"{opening} {text}." for opening, text in parts.items() if text)
    display(HTML(_image(picture, str(picture.get_label()) or words, dpi=170)))


def slider(
    label: str,
    values: Sequence[float],
    draw: Callable[[float], Figure],
    alt: str,
    start: float | None = None,
) -> None:
    """One figure for each value, drawn in advance, so that the slider needs no running kernel.

    It opens at the value nearest to `start`, or else at the middle one.
    """
    start = values[len(values) // 2] if start is None else start
    first = min(range(len(values)), key=lambda index: abs(values[index] - start))
    frames = "".join(
        f'<div data-value="{value:g}"{"" if index == first else " hidden"}>'
        f"{_image(draw(value), f'{alt} {label}: {value:g}.', dpi=120)}</div>"
        for index, value in enumerate(values)
    )
    on_input = (
        "const box = this.closest('.slider'), frames = box.querySelectorAll('[data-value]');"
        "frames.forEach((frame, i) => frame.hidden = i != this.value);"
        "box.querySelector('output').textContent = frames[this.value].dataset.value;"
        "this.setAttribute('aria-valuetext', frames[this.value].dataset.value)"
    )
    # JupyterLab and the site's theme would take the arrow keys to change the cell or the page.
    own_keys = (
        "data-lm-suppress-shortcuts "
        "onkeydown=\"if (event.key.startsWith('Arrow')) event.stopPropagation()\""
    )
    control = (
        f'<input type="range" min="0" max="{len(values) - 1}" value="{first}" autocomplete="off" '
        f'aria-label="{escape(label)}" aria-valuetext="{values[first]:g}" {own_keys} '
        f'oninput="{on_input}" style="display:block;width:min(100%,28em);height:2.75em">'
    )
    shown = f'<output aria-hidden="true">{values[first]:g}</output>'
    name = f"<strong>{escape(label)}:</strong>"
    heading = f'<label style="display:block">{name} {shown}{control}</label>'
    display(HTML(f'<div class="slider {PLAIN}">{heading}{frames}</div>'))


def diagram() -> None:
    """Show the drawing of the paper's method."""
    data = base64.b64encode(files("pbcl.teaching").joinpath("method.svg").read_bytes()).decode()
    address = f"data:image/svg+xml;base64,{data}"
    image = f'<img src="{address}" alt="{escape(METHOD_ALT)}" style="{IMAGE_STYLE}">'
    display(HTML(f'<div class="diagram" tabindex="0">{image}</div>'))


def shell(command: str) -> None:
    """Show a `pbcl ...` command line and run it in this kernel, whatever is on the PATH."""
    from pbcl.cli import main

    print("$", command.replace(" --", " \\\n    --") if len(command) > 72 else command)
    with redirect_stderr(io.StringIO()) as messages:
        status = main(shlex.split(command)[1:])
    if status:
        raise RuntimeError(messages.getvalue())


def _table_html(frame: pd.DataFrame) -> str:
    has_index = not isinstance(frame.index, pd.RangeIndex) or bool(frame.index.name)
    if frame.index.nlevels == 1:  # its name goes in the corner, and not on a row of its own
        corner = [None] * (frame.columns.nlevels - 1) + [frame.index.name]
        frame = frame.rename_axis(index=None, columns=corner)
    return frame.to_html(
        index_names=frame.index.nlevels == 1 or all(frame.index.names),
        border=0,
        index=has_index,
        max_rows=pd.get_option("display.max_rows"),
        na_rep="–",
        float_format="{:z.3f}".format,
        formatters=dict.fromkeys(frame.select_dtypes("integer"), "{:,}".format),
    )


def _image(picture: Figure, alt: str, dpi: int) -> str:
    """The figure as an HTML element."""
    pyplot.close(picture)  # or the cell would show it again as it ends
    width = round(picture.get_figwidth() * 100)
    address = _address(picture, dpi)
    return f'<img src="{address}" alt="{escape(alt)}" width="{width}" style="{IMAGE_STYLE}">'


def _address(picture: Figure, dpi: int) -> str:
    stream = io.BytesIO()
    picture.savefig(stream, format="png", dpi=dpi, facecolor="white")
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
