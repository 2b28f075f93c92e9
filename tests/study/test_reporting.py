import json
import shutil
import subprocess

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

import pbcl
from tests.helpers import random_predictions

AWKWARD = "a_b & 50%"
WORSE = "<i>*x* | $y$ [z](w) #{~^}"
pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses


@pytest.fixture(scope="module")
def own(smoke, tmp_path_factory):
    arms = {"control": pbcl.Arm(alpha=0), WORSE: pbcl.Arm(margin=2), AWKWARD: pbcl.Arm(alpha=0.9)}
    options = {"baseline": smoke.model_path("baseline"), "frozen": True, "learning_rate": 0.02}
    return pbcl.run("smoke", tmp_path_factory.mktemp("own"), arms=arms, seeds=[0, 1], **options)


def test_any_arm_against_any_rival_on_the_split_that_both_have(own, tmp_path):
    text = pbcl.report(own, tmp_path, arm=AWKWARD, against="control+T")
    row = own.compare("control+T", AWKWARD).loc["nll"]
    assert "on the test split" in text and f"{row['a']:.3f}" in text and "Table 7" in text
    assert (tmp_path / "differences.png").exists() and (tmp_path / "report.txt").exists()
    assert "on the validation split" in pbcl.report(own, arm=AWKWARD)
    with pytest.raises(ValueError, match="no results of mine"):
        pbcl.report(own, arm="mine")


def test_by_default_every_arm_is_shown_and_the_surest_errors(own):
    text = pbcl.report(own)
    rivals = text.partition("Every arm minus control")[2].partition("\n\n")[0]
    assert AWKWARD in rivals and WORSE in rivals
    errors = own.predictions(AWKWARD).to_frame().query("not correct").nlargest(11, "confidence")
    assert [one in text for one in errors["hypothesis"]] == [True] * 10 + [False]


def test_a_run_scored_only_on_test(smoke, tmp_path):
    options = {"baseline": smoke.model_path("baseline"), "rows": 60, "evaluate": ["test"]}
    run = pbcl.run("smoke", tmp_path / "run", **options)
    assert "Table 7" in pbcl.report(run, tmp_path / "report")
    assert (
        pbcl.verdict(run)
        .set_index("claim")
        .loc["ECE falls", "finding"]
        .startswith("Open: one seed")
    )
    assert "rows only" in pbcl.report(run, format="latex")


def test_names_stay_text_in_markdown(own):
    text = pbcl.report(own, arm=WORSE, against=AWKWARD, format="markdown")
    page = BeautifulSoup(MarkdownIt().enable("table").render(text), "html.parser")
    assert [cell.text for cell in page.table.select("th")][1:3] == [AWKWARD, WORSE]
    assert not page.select("i, em, a") and len(page.select("table")) == 10


def test_a_latex_table_states_its_seeds_and_interval_and_compiles(own, tmp_path):
    table = pbcl.report(own, arm=AWKWARD, against="control+T", format="latex")
    assert r"\caption{a\_b \& 50\% against control+T on test, with 2 seeds." in table
    assert r"95\% interval covers the rows and the seeds" in table and r"\toprule" in table
    if not shutil.which("pdflatex"):
        pytest.skip("TeX is not installed")
    table += pbcl.report(own, arm=WORSE, format="latex")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{table}\n\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]


def test_an_awkward_name_survives_an_export_and_a_merge(own, tmp_path):
    merged = pbcl.merge_runs([own], tmp_path / "merged")
    export = pbcl.export_run(merged, tmp_path / "export", logits="all")
    assert export.arms == own.arms and len(export.predictions(WORSE)) == 90
    assert export.compare("control", AWKWARD).index.equals(own.compare("control", AWKWARD).index)


def test_the_command_prints_a_read_only_runs_report(own, command, tmp_path):
    copy = shutil.copytree(own.path, tmp_path / "run")
    (copy / "report").touch()  # so that not even root can write there
    line = ["report", copy, "--arm", AWKWARD, "--against", "control+T"]
    status, out, err = command(*line, "--format", "LaTeX")
    assert (status, r"\bottomrule" in out, "were not saved" in err) == (0, True, True)
    assert json.loads(command(*line, "--json")[1])["comparison"][0]["against"] == "control+T"


def test_a_report_replaces_only_what_a_report_wrote(smoke, tmp_path, command):
    (tmp_path / "metrics.csv").write_text("mine")
    status, _, err = command("report", smoke.path, "--out", tmp_path)
    assert status == 1 and "holds metrics.csv" in err
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("metrics.csv", "mine")
    ]

    (tmp_path / "metrics.csv").unlink()
    pbcl.report(smoke, tmp_path)
    text = pbcl.report(smoke, tmp_path, split="test")
    assert (tmp_path / "report.txt").read_text("utf-8") == text
    (tmp_path / "report.txt").write_text("my notes")
    with pytest.raises(ValueError, match="holds report.txt"):
        pbcl.report(smoke, tmp_path)


def test_a_comparison_names_each_setting_in_which_its_arms_differ(own):
    said = "alpha (0 to 0.5), margin (0.5 to 2)"
    assert own.compare("control", WORSE).attrs["differs_in"] == said
    assert f"what differs is {said}" in pbcl.report(own, arm=WORSE, format="text")
    assert said in pbcl.paper_table(own, 1, arm=WORSE).attrs["source"]
    assert "differs is alpha (0 to 0.9), a temperature" in pbcl.report(
        own, arm=AWKWARD, against="control+T", format="latex"
    )
    stored = pbcl.load_run("recorded-published").table("differences", "test", ["batch-8-unclipped"])
    assert dict(zip(stored["against"], stored["differs_in"], strict=True)) == {
        "batch-8": "clip (1 to None)",
        "control": "bundled (True to False), batch_size (32 to 8), clip (1 to None)",
        "contrastive": "bundled (True to False), alpha (0.5 to 0), batch_size (32 to 8), "
        "clip (1 to None)",
    }


def test_a_predictions_file_gets_the_audit_page(tmp_path, command):
    file, page = tmp_path / "rows.csv", tmp_path / "audit.html"
    pbcl.save_predictions(random_predictions(0), file)
    assert command("report", file, "--out", page, "--by", "label")[0] == 0
    assert page.read_text("utf-8") == pbcl.report(file, by="label")
    for extra in ([], ["--out", page, "--arm", "control"]):
        assert command("report", file, *extra)[0] == 1
