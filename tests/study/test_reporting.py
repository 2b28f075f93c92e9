import json
import shutil
import subprocess
from importlib.metadata import version

import numpy as np
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

import pbcl
from pbcl.study.captions import SETTINGS
from tests.helpers import random_predictions

AWKWARD = "a_b & 50%"
WORSE = "<i>*x* | $y$ [z](w) #{~^} α--1"
pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses


@pytest.fixture(scope="module")
def own(smoke, tmp_path_factory):
    arms = {"control": pbcl.Arm(alpha=0), WORSE: pbcl.Arm(margin=2), AWKWARD: pbcl.Arm(alpha=0.9)}
    options = {"baseline": smoke.model_path("baseline"), "frozen": True, "learning_rate": 0.02}
    return pbcl.run("smoke", tmp_path_factory.mktemp("own"), arms=arms, seeds=[0, 1], **options)


FOUR = ["baseline", AWKWARD, WORSE, "control"]


def table_rows(markdown):
    page = BeautifulSoup(MarkdownIt().enable("table").render(markdown), "html.parser")
    return [[cell.text for cell in row.select("td")] for row in page.table.select("tbody tr")]


def test_one_table_has_every_arm_asked_for_with_the_figures_of_compare(own):
    rows = table_rows(pbcl.report(own, arm=FOUR, against="control+T", format="markdown"))
    assert [row[0] for row in rows[::5]] == ["Accuracy", "ECE", "MCE", "NLL", "Brier"]
    reference, *of_nll = rows[15:20]
    assert reference[1:3] + reference[4:] == ["control+T", "2", "", ""]
    for arm, (_, name, _, mean, change, ends) in zip(FOUR, of_nll, strict=True):
        a, b = ([own.predictions(one, "test", s) for s in (0, 1)] for one in ("control+T", arm))
        expected = pbcl.compare(a, b).loc["nll"]
        spread = np.std([pbcl.score(one)["nll"] for one in b], ddof=1)
        assert (name, mean) == (arm, f"{expected['b']:.3f} ± {spread:.3f}")
        shown = [float(change), *map(float, ends.strip("[]").split(","))]
        assert shown == pytest.approx(expected[["difference", "low", "high"]].tolist(), abs=5e-4)


def test_an_arms_mean_is_over_the_seeds_that_it_shares_with_the_reference(own, tmp_path):
    shutil.rmtree(shutil.copytree(own.path, tmp_path / "run") / "seed-1/control")
    row = table_rows(pbcl.report(tmp_path / "run", arm=AWKWARD, format="markdown"))[7]
    assert row[1:4] == [AWKWARD, "1", f"{pbcl.score(own.predictions(AWKWARD, 'test'))['nll']:.3f}"]


def test_the_report_opens_with_its_methods(own):
    paragraph = pbcl.report(own, arm=[WORSE, AWKWARD], against="control+T").partition("\n")[0]
    facts = ["model, trained further on 420 rows", "90 rows of sample-test", "seeds 0, 1"]
    facts += ["encoder frozen", "rate of 0.02", "batches of 32", "the margin (2 instead of 0.5)"]
    facts += ["(0.9 instead of 0)", "temperature fitted on validation", "bootstrap", "cpu"]
    assert [one for one in [*facts, f"torch {version('torch')}"] if one not in paragraph] == []
    assert "share of the loss: 0.9" in pbcl.report(own, arm=AWKWARD, against="baseline")


def test_only_a_report_on_the_papers_arms_has_its_tables_and_verdict(smoke, own):
    assert "Table 7" in pbcl.report(smoke) and "paper's claims" in pbcl.report(smoke)
    for text in (
        pbcl.report(own),
        pbcl.report(own, arm=AWKWARD),
        pbcl.report(smoke, arm="baseline"),
    ):
        assert "paper" not in text and "Table" not in text


def test_the_figures_are_saved_as_png_and_pdf(own, tmp_path):
    pbcl.report(own, tmp_path, arm=[AWKWARD, WORSE], against="control+T")
    figures = {"reliability", "confidence", "categories", "abstention", "training", "differences"}
    assert {file.stem for file in tmp_path.glob("*.png")} == figures
    for name in figures:
        content = (tmp_path / f"{name}.pdf").read_bytes()
        assert content.startswith(b"%PDF") and b"/Type3" not in content


def test_an_arm_or_a_reference_that_is_not_there_is_named(own):
    for options in ({"arm": "mine"}, {"arm": [AWKWARD, "mine"]}, {"against": "mine"}):
        with pytest.raises(ValueError, match="no results of mine"):
            pbcl.report(own, **options)


def test_by_default_every_arm_is_shown_and_the_surest_errors(own):
    text = pbcl.report(own, format="markdown")
    assert [row[1] for row in table_rows(text)[:4]] == ["control", "baseline", WORSE, AWKWARD]
    rows = own.predictions(AWKWARD, "test").to_frame()
    errors = rows.query("not correct").nlargest(11, "confidence")
    assert [one in text for one in errors["hypothesis"]] == [True] * 10 + [False]


def test_a_default_report_names_the_arms_that_it_cannot_compare():
    table = pbcl.report("recorded-frozen-2", against="control+T", format="latex")
    assert "& contrastive & 5 &" in table and "cannot compare baseline, control, batch-8" in table


def test_a_figure_against_a_scaled_control_has_every_arm_or_names_those_that_it_lacks(own):
    figure = pbcl.plot_differences(own.table("differences", "test"), against="control+T")
    assert len(figure.axes[0].get_yticks()) == 3
    stored = pbcl.load_run("recorded-published").table("differences", "test")
    with pytest.warns(UserWarning, match=r"compare them with control\+T: .*public-code"):
        assert "public-code" in pbcl.plot_differences(stored, against="control+T").source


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
    assert [row[1] for row in table_rows(text)[:2]] == [AWKWARD, WORSE]
    assert not page.select("i, em, a") and len(page.select("table")) == 3


def compiled(latex, folder):
    if not shutil.which("pdflatex"):
        pytest.skip("TeX is not installed")
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "paper.tex").write_text(f"{start}\n{latex}\n\\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:]


def test_names_stay_text_in_latex(own, tmp_path):
    table = pbcl.report(own, arm=[AWKWARD, WORSE], against="control+T", format="latex")
    assert r"& a\_b \& 50\% & 2 &" in table and r"\textbar{}" in table and "--" not in table
    compiled(table, tmp_path)


def test_one_command_gives_four_arms_over_five_seeds_that_tex_compiles(command, tmp_path):
    arms = ["baseline", "contrastive", "public-code"]
    status, out, _ = command("report", "recorded", "--arm", *arms, "--format", "latex")
    assert status == 0 and "not corrected for the number of arms" in out
    assert r"95\% interval covers the rows and the seeds" in out
    lines = out.replace("$-$", "-").partition("\nECE &")[2].splitlines()[1:4]
    for arm, line in zip(arms, lines, strict=True):
        row = pbcl.load_run().compare("control", arm).loc["ece"]
        assert line.startswith(f" & {arm} & 5 & {row['b']:.3f} ")
        assert f"& {row['difference']:.3f} & [{row['low']:.3f}, " in line
    compiled(out, tmp_path)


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
    text = pbcl.report(smoke, tmp_path, split="validation")
    assert (tmp_path / "report.txt").read_text("utf-8") == text
    (tmp_path / "report.txt").write_text("my notes")
    with pytest.raises(ValueError, match="holds report.txt"):
        pbcl.report(smoke, tmp_path)


def test_a_comparison_names_each_setting_in_which_its_arms_differ(own):
    said = (
        "the margin term's share of the loss (0.5 instead of 0) and the margin (2 instead of 0.5)"
    )
    assert own.compare("control", WORSE).attrs["differs_in"] == said
    assert said in pbcl.paper_table(own, 1, arm=WORSE).attrs["source"]
    stored = pbcl.load_run("recorded-published").table("differences", "test", ["batch-8-unclipped"])
    words = dict(zip(stored["against"], stored["differs_in"], strict=True))
    assert words["batch-8"] == "the limit on the gradient's norm (none instead of 1)"
    assert words["control"] == (
        "the batching (shuffled rows instead of whole bundles), the batch size (8 instead of 32) "
        "and the limit on the gradient's norm (none instead of 1)"
    )


def test_every_setting_of_an_arm_has_words():
    assert set(SETTINGS) == set(pbcl.Arm().settings())


def test_a_predictions_file_gets_the_audit_page(tmp_path, command):
    file, page = tmp_path / "rows.csv", tmp_path / "audit.html"
    pbcl.save_predictions(random_predictions(0), file)
    assert command("report", file, "--out", page, "--by", "label")[0] == 0
    assert page.read_text("utf-8") == pbcl.report(file, by="label")
    for extra in ([], ["--out", page, "--arm", "control"]):
        assert command("report", file, *extra)[0] == 1


def test_a_rule_is_passed_to_the_audit_page_and_refused_for_a_run(smoke, tmp_path, command):
    rows, file, page = random_predictions(0, rows=2000), tmp_path / "rows.csv", tmp_path / "a.html"
    pbcl.save_predictions(rows, file)
    rule = pbcl.fit_threshold(random_predictions(1, rows=2000), risk=0.2)
    rule.save(saved := tmp_path / "rule.json")
    assert command("report", file, "--rule", saved, "--out", page)[0] == 0
    assert page.read_text("utf-8") == pbcl.report(file, rule=rule) != pbcl.report(file)
    with pytest.raises(ValueError, match="`rule` are for predictions"):
        pbcl.report(smoke, rule=rule)
