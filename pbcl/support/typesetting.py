"""Paragraphs and tables as plain text, Markdown or LaTeX. A user's words in them stay text."""

import re
from functools import partial

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

ENDINGS = {"text": "txt", "markdown": "md", "latex": "tex"}
MARKDOWN = re.compile(r"[\\`*_<>|&$~#]|\](?=[(\[:])")


def escaped(text: object, format: str) -> str:
    """On one line, and without codes that a terminal or the format would obey."""
    line = "".join(one if one.isprintable() else " " for one in str(text))
    if format == "latex":
        line = re.sub(r"(?<![\w-])-(?=\d)", "\N{MINUS SIGN}", line)
        line = unicode_to_latex(line, unknown_char_policy="unihex", unknown_char_warning=False)
        line = re.sub(r"\\ensuremath{(-|\\pm)}", r"$\1$", line)  # as a person would type them
        return re.sub(r"-(?=-)", "-{}", line).replace("|", r"\textbar{}")
    return MARKDOWN.sub(r"\\\g<0>", line) if format == "markdown" else line


def typeset(table: pd.DataFrame, format: str) -> str:
    """A table with its `attrs["title"]` and `attrs["source"]`."""
    escape = partial(escaped, format=format)
    title, source = escape(table.attrs["title"]), escape(table.attrs["source"])
    between, header = "\n" if format == "text" else ": ", table.columns.to_frame().to_numpy()
    cells = table.map(escape).rename(index=escape)
    cells.columns = [between.join(map(escape, levels)) for levels in header]
    if format == "latex":
        layout = {"position": "htbp", "position_float": "centering", "hrules": True}
        latex = cells.style.to_latex(caption=f"{title}. {source}", **layout)
        return latex.replace(r"\centering", r"\centering\small", 1).strip()
    if format == "markdown":
        return f"**{title}**\n\n{cells.to_markdown(disable_numparse=True)}\n\n{source}"
    return f"{title}\n{cells.to_markdown(tablefmt='simple', disable_numparse=True)}\n{source}"
