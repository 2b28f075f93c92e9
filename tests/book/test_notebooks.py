import os
import re
import sys
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace

import nbclient
import nbformat
import pandas as pd
import pytest

import pbcl
from pbcl import teaching
from pbcl.teaching import output, runtime
from tests.book.projects import code
from tools import links, notebooks

CHAPTERS = {path.name: notebooks.read(path)["cells"] for path in notebooks.chapters()}


def sources(cells, tag):
    return ["".join(cell["source"]) for cell in cells if notebooks.tagged(cell, tag)]


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_shape_of_a_chapter(name):
    cells = CHAPTERS[name]
    text = "".join("".join(cell["source"]) for cell in cells)
    parts = ("**Aims.**", "**Time.**", "## What this chapter showed", "## Exercises")
    if name[0].isdigit():
        assert all(part in text for part in parts) and len(sources(cells, "solution")) >= 3
    (set_up,) = sources(cells, "setup")
    assert [set_up] == sources(notebooks.with_set_up({"cells": deepcopy(cells)})["cells"], "setup")
    assert len(set_up.split("\n")) <= 15
    assert notebooks.faults({"cells": cells}) == []
    stored = notebooks.cleaned({"cells": cells})["cells"]
    assert cells == stored, f"python tools/notebooks.py {name} clears outputs and sets the metadata"


@pytest.mark.parametrize("name", CHAPTERS)
def test_visible_code_is_short_public_and_more_than_display(name):
    for cell in CHAPTERS[name]:
        code = notebooks.text(cell)
        if cell["cell_type"] == "markdown":
            code = "".join(re.findall(r"(?s)```\w*(.*?)```", code))
        elif any(notebooks.tagged(cell, tag) for tag in ("remove-input", "remove-cell", "setup")):
            continue
        else:
            assert not re.search(r"book\.(say|slider)\(", code), code
        assert max(map(len, code.split("\n"))) <= 80, code
        assert not re.search(r"(from|import) pbcl\.", code), code
        assert set(re.findall(r"\bpbcl\.(\w+)", code)) <= set(pbcl.__all__), code


def test_what_keeps_a_notebook_from_reading_as_a_lesson_is_named():
    lesson, hidden = code("a = 1\n\nb = 2"), code("# @title Says b\nsay(b)", "remove-input")
    assert notebooks.line_counts({"cells": [lesson, hidden, code("x", "setup")]}) == (2, 1)
    assert notebooks.faults({"cells": [lesson, hidden]}) == []
    for cells, fault in [
        ([lesson, hidden, hidden], "over half"),
        ([lesson, code("say(b)", "remove-input")], "needs a first line"),
        ([lesson, code("print(answer)", "solution")], "would show this solution"),
    ]:
        (found,) = notebooks.faults({"cells": cells})
        assert fault in found


def test_the_contents_and_the_links_to_the_next_chapter_follow_the_toc():
    fix = "python tools/notebooks.py --links"
    assert notebooks.read(notebooks.ROOT / notebooks.CONTENTS) == notebooks.contents(), fix
    order = list(CHAPTERS)
    for name, following in zip(order, [*order[1:], "00-contents.ipynb"], strict=True):
        assert notebooks.text(CHAPTERS[name][-1]).endswith(f"]({following})"), fix


def test_no_link_or_tie_is_misspelt():
    """The build would take it for a dropped chapter, and say nothing."""
    for page in [*notebooks.pages(), notebooks.ROOT / "README.md"]:
        for target in re.findall(r"\]\(([\w./-]+)[)#]", notebooks.prose(page)):
            assert (page.parent / target).exists(), (page.name, target)
    for cells in CHAPTERS.values():
        assert {f"{stem}.ipynb" for stem in notebooks.uses({"cells": cells})} <= {*CHAPTERS}


def test_a_link_to_a_dropped_page_becomes_text_and_its_row_goes(tmp_path):
    kept = "[a](a.ipynb#part), ![b](b.md), [c](https://c.example/c.md), `[d](d.md)`"
    text = f"{kept}, [the\nother](../b.ipynb#part)\n| [B](b.md) | gone |\n| x | [B](b.md) |\n"
    found = links.within([tmp_path / "a.ipynb"], text, tmp_path)
    assert found == f"{kept}, the\nother\n| x | B |\n"


def test_what_the_site_folds_is_folded_in_jupyterlab_and_colab():
    for cell in (cell for cells in CHAPTERS.values() for cell in cells):
        metadata = cell["metadata"]
        folded = {"hide-input", "hide-cell", "remove-input", "remove-cell"} & {
            *metadata.get("tags", [])
        }
        folded = folded and cell["cell_type"] == "code"
        assert bool(folded) == metadata.get("jupyter", {}).get("source_hidden", False)
        assert bool(folded) == (metadata.get("cellView") == "form")


IN_A_KERNEL = {
    "set-up": notebooks.SET_UP.read_text("utf-8"),
    "site": f"import sys\nsys.path.append({str(notebooks.ROOT / 'tools')!r})\n"
    "import phone\nphone.add_to_every_figure()",
    "progress": "from tqdm.auto import tqdm\n_ = list(tqdm(range(3)))",
    "notice": "from pbcl.errors import notice\nnotice('Read rows')\nnotice('Two\\nlines')",
    "warning": "import warnings\nwarnings.warn('Mind this')",
    "table": "import pandas as pd\nframe = pd.DataFrame({'ece': [0.12345]})\n"
    "frame.attrs['source'] = 'Made up'\nframe",
    "series": "frame['ece']",
    "styled": "frame.style.format('{:.1%}')",
    "axes": "frame.plot(xlabel='Seed', ylabel='ECE')",
    "pyplot": "from matplotlib import pyplot\nfigure, _ = pyplot.subplots(1, 2)\n"
    "figure.set_label('Two empty panels');",
    "ours": "pbcl.plot_reliability(pbcl.reliability(pbcl.Predictions([[1, 0], [0, 2]], [0, 1])))",
}


@pytest.fixture(scope="module")
def shown():
    """The outputs of each of those cells."""
    notebook = nbformat.v4.new_notebook(cells=list(map(code, IN_A_KERNEL.values())))
    cells = nbclient.execute(notebook, kernel_name="python3").cells
    return {name: cell.outputs for name, cell in zip(IN_A_KERNEL, cells, strict=True)}


def test_progress_is_plain_text_notices_are_dropped_and_warnings_stay_red(shown):
    assert {one.name for one in shown["progress"]} == {"stdout"}
    assert "3/3" in "".join(one.text for one in shown["progress"])
    assert shown["notice"] == []
    assert [(one.name, one.text) for one in shown["warning"]] == [
        ("stderr", "Warning: Mind this\n")
    ]


@pytest.mark.parametrize(
    "name, parts",
    [
        ("table", [">0.123<", "Made up"]),
        ("series", [">0.123<", 'class="result']),
        ("styled", [">12.3%<", "Made up", 'class="dataframe"']),
        ("axes", ['alt="A plot of ECE against Seed. Legend: ece."', "max-width: 600px"]),
        ("pyplot", ['alt="Two empty panels"', "max-width: 600px"]),
        ("ours", ["Accuracy and Rows against Confidence. Panels: ECE 0.194.", "max-width: 600px"]),
    ],
)
def test_a_cells_result_is_shown_once_and_in_the_books_style(shown, name, parts):
    (result,) = shown[name]
    assert all(part in result.data["text/html"] for part in parts)


def test_with_drive_the_runs_and_the_wheel_are_kept_there(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "google.colab", SimpleNamespace())
    monkeypatch.setenv("PBCL_RUNS", "")
    monkeypatch.chdir(tmp_path)
    (drive := tmp_path / "drive" / "MyDrive").mkdir(parents=True)
    Path(wheel := "pbcl-1-py3-none-any.whl").write_text("new")
    (drive / wheel).write_text("old")
    runtime.set_up()
    assert "each notebook its own machine" in capsys.readouterr().out
    assert (drive / wheel).read_text() == "old" and not os.environ["PBCL_RUNS"]
    runtime.set_up(drive=True)
    assert (drive / wheel).read_text() == "new"
    assert Path(os.environ["PBCL_RUNS"]) == drive.resolve() / "pbcl-runs"


def test_an_address_turns_the_wheel_into_a_colab_button(monkeypatch):
    monkeypatch.syspath_prepend(notebooks.ROOT / "tools")
    import downloads

    chapter = notebooks.chapters()[0]
    top = downloads.offer(chapter, "../downloads", "https://github.com/OWNER/NAME", "term")
    assert f"colab.research.google.com/github/OWNER/NAME/blob/term/book/{chapter.name}" in top
    assert ".whl" not in top and ".whl" in downloads.offer(chapter, "../downloads", "", "main")


def test_users_text_stays_text_in_a_page(monkeypatch):
    shown, text = [], "<script>alert(1)</script>"
    monkeypatch.setattr(output, "display", lambda html: shown.append(html.data))
    teaching.say(text)
    frame = pd.DataFrame({text: [text]}, index=[text])
    frame.attrs.update(title=text, source=text)
    output.table(frame)
    assert [(html.count("&lt;script"), html.count("<script")) for html in shown] == [(1, 0), (5, 0)]
