import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

import pbcl
from pbcl import teaching
from pbcl.teaching import choosing, output, runtime
from pbcl.teaching.checks import CASES, first_fault
from tests.helpers import ROOT
from tools import notebooks

CHAPTERS = {path.name: notebooks.read(path)["cells"] for path in notebooks.chapters()}


def sources(cells, tag):
    return ["".join(cell["source"]) for cell in cells if notebooks.tagged(cell, tag)]


EXERCISES = {
    re.search(r"def (\w+)", "".join(cell["source"]))[1]: (cell, following)
    for cells in CHAPTERS.values()
    for cell, following in zip(cells, cells[1:], strict=False)
    if notebooks.tagged(cell, "exercise")
}


@pytest.mark.parametrize("name", sorted({*CASES, *EXERCISES}))
def test_a_check_fails_the_starter_and_passes_the_solution(name, capsys):
    starter, solution = ("".join(cell["source"]) for cell in EXERCISES[name])
    exec(starter, {"book": teaching})
    assert capsys.readouterr().out.startswith("Not solved yet")
    scope = {}
    exec(re.search(r"(?s)```python\n(.*?)```", solution)[1], scope)
    assert first_fault(scope[name]) is None
    for case in CASES[name]:

        def constant(*_, answer=case.expected):
            return answer

        constant.__name__ = name
        assert "should give" in first_fault(constant)


@pytest.mark.parametrize("name", CHAPTERS)
def test_the_shape_of_a_chapter(name):
    cells = CHAPTERS[name]
    text = "".join("".join(cell["source"]) for cell in cells)
    assert all(part in text for part in ("**Aims.**", "**Time.**", "## Take-away", "## Exercises"))
    assert len(sources(cells, "solution")) >= 3 and text.count('PROFILE = "quick"') == 1
    assert sources(cells, "setup") == sources(CHAPTERS["01-data.ipynb"], "setup")
    assert not any(cell.get("outputs") for cell in cells), "store notebooks without outputs"


def test_without_an_address_the_set_up_cell_says_what_to_upload(tmp_path, monkeypatch):
    notebook = notebooks.with_repository(notebooks.read(notebooks.chapters()[0]), "")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(RuntimeError, match="pbcl.zip"):
        exec(sources(notebook["cells"], "setup")[0], {})
    (tmp_path / "pbcl.zip").touch()
    calls, done = [], SimpleNamespace(returncode=0)
    monkeypatch.setattr(subprocess, "run", lambda command, **_: calls.append(command) or done)
    exec(sources(notebook["cells"], "setup")[0], {})
    assert calls[0][-2:] == ["install", str((tmp_path / "pbcl.zip").resolve())]


def test_runs_go_to_drive_in_colab(monkeypatch):
    mounted = []
    colab = SimpleNamespace(drive=SimpleNamespace(mount=mounted.append))
    monkeypatch.setitem(sys.modules, "google.colab", colab)
    monkeypatch.setitem(sys.modules, "google", SimpleNamespace(colab=colab))
    monkeypatch.setenv("PBCL_RUNS", "")
    runtime.set_up(drive=True)
    assert os.environ["PBCL_RUNS"].startswith(mounted[0])


def test_the_student_edition_and_the_address(tmp_path):
    edition = tmp_path / "edition"
    subprocess.run([sys.executable, ROOT / "run.py", "student", edition], check=True)
    address = [sys.executable, edition / "run.py", "address"]
    assert subprocess.run([*address, 'https://x/"y'], capture_output=True).returncode == 2
    for name in ("first", "second"):
        subprocess.run([*address, f"https://github.com/OWNER/{name}.git"], check=True)
    config = yaml.safe_load((edition / "_config.yml").read_text())
    assert config["repository"]["url"] == "https://github.com/OWNER/second"
    assert config["launch_buttons"]["colab_url"]
    for path in notebooks.chapters(edition):
        cells = notebooks.read(path)["cells"]
        assert 'REPOSITORY = "https://github.com/OWNER/second@main"' in sources(cells, "setup")[0]
        assert "<summary>Solution" not in path.read_text("utf-8")
        assert sources(cells, "exercise") == sources(CHAPTERS[path.name], "exercise")


def test_users_text_stays_text_in_a_page(monkeypatch):
    shown, text = [], "<script>alert(1)</script>"
    monkeypatch.setattr(output, "display", lambda html: shown.append(html.data))
    teaching.say(text)
    teaching.table(pd.DataFrame({text: [text]}, index=[text]), title=text, source=text)
    assert [(html.count("&lt;script"), html.count("<script")) for html in shown] == [(1, 0), (5, 0)]


@pytest.mark.filterwarnings("ignore:.*temperature ended at")
def test_the_order_in_which_runs_are_preferred(smoke, tmp_path, monkeypatch):
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path / "runs"))
    monkeypatch.setattr(choosing, "run", lambda profile: f"trained {profile}")
    assert choosing._choose("quick", None, rows=True)[0] == "trained quick"
    assert choosing._choose("quick", None, rows=False)[1] == "the recorded study"

    monkeypatch.setenv("PBCL_STUDY", str(pbcl.export_run(smoke, tmp_path / "study").path))
    assert choosing._choose("quick", None, rows=True)[0].path == tmp_path / "study"

    manifest = shutil.copytree(smoke.path, tmp_path / "runs" / "own") / "manifest.json"
    manifest.write_text(
        manifest.read_text().replace("smoke", "colab").replace("sample-tr", "snli-tr")
    )
    assert choosing._choose("quick", None, rows=True)[1] == "your colab run"
    assert choosing._choose("paper", None, rows=True)[0] == "trained paper"
    assert choosing._choose("paper", smoke.path, rows=True)[0].path == smoke.path
