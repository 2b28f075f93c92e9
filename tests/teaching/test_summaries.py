"""What the pages say and draw about a run."""

import shutil

import pandas as pd
import pytest
from bs4 import BeautifulSoup

import pbcl
from pbcl import teaching
from pbcl.errors import Unreachable
from pbcl.study import captions
from pbcl.study.profiles import PUBLISHED
from pbcl.teaching import opening, output

NUMBERS = ["a", "b", "difference", "low", "high", "seed_low", "seed_high"]


@pytest.fixture
def page(monkeypatch):
    shown = []
    monkeypatch.setattr(
        output, "display", lambda html: shown.append(BeautifulSoup(html.data, "html.parser"))
    )
    return shown


def study_with(folder, metric, numbers):
    """A recorded study, with made-up numbers for one metric's differences."""
    shutil.copytree(pbcl.load_run("recorded-published").path, folder, dirs_exist_ok=True)
    table = pd.read_csv(folder / "differences.csv.gz")
    table.loc[table["metric"] == metric, NUMBERS] = numbers
    table = table.assign(rows_low=table["low"], rows_high=table["high"], seed_sd=0.0)
    table.to_csv(folder / "differences.csv.gz", index=False)
    return pbcl.load_run(folder)


@pytest.mark.parametrize(
    ("ends", "said"),
    [
        ((-0.03, -0.01, -0.025, -0.015), "lower"),
        ((0.01, 0.03, 0.015, 0.025), "higher"),
        ((-0.03, 0.001, -0.025, -0.015), "not clearly different"),
        ((-0.03, -0.01, -0.041, 0.001), "lower"),
        ((0.0, 0.03, 0.015, 0.025), "not clearly different"),
    ],
)
def test_a_finding_follows_the_interval_alone(tmp_path, page, ends, said):
    teaching.finding(study_with(tmp_path, "ece", [0.05, 0.03, -0.02, *ends]), "ece", "test")
    assert page[0].strong.text == said


def test_a_finding_gives_its_evidence_and_shares_in_points(tmp_path, page):
    study = study_with(tmp_path, "accuracy", [0.9, 0.88, -0.02, -0.03, -0.01, -0.025, -0.015])
    teaching.finding(study, "accuracy", "test", where="Here")
    assert page[0].text == (
        "Here: Accuracy on test is lower for contrastive (88.0%) than for control (90.0%). The "
        "change is -2.0 points, with a 95% confidence interval of [-3.0, -1.0] over rows and 10 "
        "seeds."
    )


def test_a_finding_owns_up_to_a_missing_arm(page):
    teaching.finding(pbcl.load_run(), "ece", "test", "focal")
    assert page[0].text.startswith("Not recorded") and "focal" in page[0].text


def test_a_page_says_what_a_study_rests_on(page):
    teaching.open_run("recorded-frozen", needs="tables")
    assert "with the encoder frozen" in page[0].text and captions.SAW_NLI in page[0].text
    teaching.open_run("recorded-frozen", needs="tables", quietly=True)
    assert len(page) == 1


def test_a_given_baseline_is_not_said_to_be_trained_further():
    manifest = pbcl.load_run("recorded-frozen").manifest
    assert "trained" not in captions.of_predictions(manifest, "baseline", "test", 0)
    assert "trained further" in captions.of_predictions(manifest, "control", "test", 0)


@pytest.mark.parametrize(
    ("high", "said", "ends"),
    [(4e-4, "not clearly different", "[-0.006, 0.000]"), (-4e-5, "lower", "-0.00004]")],
)
def test_a_rounded_interval_agrees_with_its_sentence(tmp_path, page, high, said, ends):
    study = study_with(tmp_path, "ece", [0.05, 0.05, -1e-4, -6e-3, high, -4e-4, 0.01])
    teaching.finding(study, "ece", "test")
    assert page[0].strong.text == said and ends in page[0].text


def test_a_table_formats_numbers_and_leaves_text_alone(page):
    output.table(pd.DataFrame({"text": ["It is -0 <b>C"], "rows": [9824], "gap": [-1e-5]}))
    assert [cell.text for cell in page[0].select("td")] == ["It is -0 <b>C", "9,824", "0.000"]


def test_an_interval_is_a_bar_with_a_dot_at_its_estimate():
    rows = pd.DataFrame({"difference": [-2, 1], "low": [-3, -1], "high": [-1, 4]}, ["a", r"$\b$"])
    figure = teaching.plot_intervals({"Change": rows}, "made up")
    drawn = [line.get_xydata().tolist() for line in figure.axes[0].lines[1:]]
    assert drawn == [[[-3, 0], [-1, 0]], [[-2, 0]], [[-1, 1], [4, 1]], [[1, 1]]]
    assert figure._repr_png_().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("right", "words"),
    [(700, "overconfident by 10.0"), (900, "underconfident by 10.0"), (790, "not clearly")],
)
def test_the_words_for_a_gap(right, words):
    labels = [0] * right + [1] * (1000 - right)
    model = pbcl.Predictions.from_probabilities([[0.8, 0.2]] * 1000, labels)
    assert words in teaching.how_sure(model)


@pytest.mark.filterwarnings("ignore:.*temperature ended at")
def test_without_the_data_only_the_rows_get_a_stand_in(smoke, page, monkeypatch):
    monkeypatch.setattr(opening, "run", lambda profile: smoke)
    name, stand_in = "recorded-published", smoke.predictions("control", "test")
    assert teaching.open_run(name, "tables").path.name == name and len(page) == 1

    both = teaching.open_run(name, "both")
    assert both.path.name == name and len(both.predictions("control", "test")) == len(stand_in)
    assert "may not fit the results on single rows" in page[-2].text
    assert teaching.open_run(name) is smoke and "may not fit the results." in page[-1].text


def test_a_readers_run_is_not_passed_off_as_the_study(smoke, page):
    assert teaching.open_run(smoke.path).path == smoke.path
    assert "the results are your run's" in page[0].text


def test_a_strict_build_takes_no_stand_in(monkeypatch):
    monkeypatch.setenv("PBCL_STRICT", "1")
    for name in ("snli", PUBLISHED):
        with pytest.raises(Unreachable):
            teaching.reachable(name)
    with pytest.raises(Unreachable):
        teaching.open_run("recorded-published")
    assert teaching.reachable("somebody/own-model") == "somebody/own-model"
