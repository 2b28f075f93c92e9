"""Running a chapter's own cells, so that a test sees the variables that its reader sees."""

import ast
import html
import io
import os
import re
from contextlib import redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text

import pbcl
from pbcl import teaching
from pbcl.teaching import output
from tests.helpers import ROOT
from tools import notebooks

NOT_THE_LESSON = ("setup", "remove-input", "cases", "exercise")


def visible_cells(chapter):
    every = (notebooks.read(path)["cells"] for path in notebooks.chapters())
    cells = next(one for one in every if notebooks.text(one[0]).startswith(f"# {chapter}."))
    return [
        notebooks.text(cell)
        for cell in cells
        if cell["cell_type"] == "code"
        and not any(notebooks.tagged(cell, tag) for tag in NOT_THE_LESSON)
    ]


def holding(chapter, *words):
    return [cell for cell in visible_cells(chapter) if any(word in cell for word in words)]


def executed(cells, **given):
    scope = {"pbcl": pbcl, "book": teaching, "np": np, "pd": pd, **given}
    for cell in cells:
        exec(cell, scope)
    return SimpleNamespace(**scope)


def run_all(name, *edits, until=None, **given):
    """Run a notebook such as "04" after a student's edits, each `(old, new)`, and draw nothing.

    It stops after the cell that holds `until`. The result has the notebook's variables, and as
    `page` the words of all that it showed: sentences, tables, prints, and the text in figures.
    """
    (path,) = notebooks.named([name], notebooks.chapters())
    skipped = {"setup", "cases", "exercise"}
    skipped |= {"skip-execution"} if "PBCL_BUILDING_SITE" in os.environ else set()
    cells = [
        notebooks.text(cell)
        for cell in notebooks.read(path)["cells"]
        if cell["cell_type"] == "code" and not skipped & {*notebooks.tags(cell)}
    ]
    if until:
        cells = cells[: [until in cell for cell in cells].index(True) + 1]
    for old, new in edits:
        assert any(old in cell for cell in cells), old
        cells = [cell.replace(old, new) for cell in cells]
    scope = {"__name__": "__main__", "pbcl": pbcl, "book": teaching, "display": _show, **given}
    with (
        redirect_stdout(io.StringIO()) as page,
        patch.object(output, "display", lambda shown: print(_without_tags(shown.data))),
        patch.object(output, "_image", lambda picture, *_, **__: _words_in(picture)),
    ):
        for cell in cells:
            _run_cell(cell, scope)
    return SimpleNamespace(**scope | {"page": page.getvalue()})


def _run_cell(code, scope):
    """As a notebook does: show its last value, and the figures that pyplot still has."""
    tree = ast.parse(code)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, "<cell>", "exec"), scope)
    if last:
        _show(eval(compile(ast.Expression(last.value), "<cell>", "eval"), scope))
    _show(*map(pyplot.figure, pyplot.get_fignums()))


def _show(*values):
    for value in values:
        if isinstance(value, Figure | pyplot.Axes):
            output.figure(value.figure)
        elif isinstance(value, pd.DataFrame | pd.Series | output.Styler):
            output.table(value)
        elif value is not None:
            print(value)


def _words_in(picture):
    pyplot.close(picture)
    return html.escape(" ".join(text.get_text() for text in picture.findobj(Text)))


def _without_tags(markup):
    """With a table's rows on lines of their own, and a space before each cell."""
    markup = re.sub(r"(?s)<style.*?</style>|\s+(?=</?t[rbahd])", "", markup)
    markup = re.sub(r"(?=<t[dh]\b)", " ", markup).replace("</tr>", "\n").replace("</p>", "\n")
    return html.unescape(re.sub(r"<[^>]+>", "", markup)).rstrip()


def saved_by_a_build(name):
    """A file that a chapter left in `my-files` when the book was built on real data."""
    if not (site := os.environ.get("PBCL_SITE")):
        pytest.skip("PBCL_SITE is not set")
    if "stands in" in (Path(site) / "book" / "14-language-models.html").read_text("utf-8"):
        pytest.skip("that build had stand-ins")
    return ROOT / "book" / "my-files" / name
