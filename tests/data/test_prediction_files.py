import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import pbcl
from pbcl.data.writing import FORMATS
from pbcl.labels import CLASSES

TEXTS = ["=1+1", "'=kept", "@cmd", "-2 degrees", "+x", '"quoted"', "two\nlines", "#N/A"]


def load(folder, text, **options):
    (folder / "p.csv").write_text(text, "utf-8")
    return pbcl.load_predictions(folder / "p.csv", **options)


def names(predictions):
    return [predictions.classes[label] for label in predictions.labels]


def awkward():
    logits = np.random.default_rng(0).standard_normal((len(TEXTS), 2))
    return pbcl.Predictions(logits, [0, 1] * 4, ["-1", "=yes"], premises=TEXTS, hypotheses=TEXTS)


@pytest.mark.parametrize("ending", [*FORMATS, ".csv.gz"])
def test_round_trip(tmp_path, ending):
    saved = awkward()
    pbcl.save_predictions(saved, tmp_path / f"p{ending}")
    loaded = pbcl.load_predictions(tmp_path / f"p{ending}")
    assert (list(loaded.premises), names(loaded)) == (TEXTS, names(saved))
    np.testing.assert_allclose(loaded.logits, saved.logits, rtol=1e-14)


def test_no_spreadsheet_cell_is_a_formula(tmp_path):
    for name in ("p.csv", "p.xlsx"):
        pbcl.save_predictions(awkward(), tmp_path / name)
    with (tmp_path / "p.csv").open(newline="") as file:
        assert not any(row[0].startswith(tuple("=+-@")) for row in csv.reader(file))
    sheet = openpyxl.load_workbook(tmp_path / "p.xlsx").active
    assert {cell.data_type for column in sheet["A:C"] for cell in column} == {"s"}


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "p.xlsx").write_text("old")
    with pytest.raises(ValueError, match="row 2: xlsx cannot hold"):
        pbcl.save_predictions(
            pbcl.Predictions([[0, 1]], [0], premises=["\x01"]), tmp_path / "p.xlsx"
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "text",
    [
        "label,prob_cat,prob_dog\ndog,0.25,0.75",
        "Title\n\n LABEL ;Prob Cat;Prob_Dog\n Dog ;0,25;0,75\n;;",
        "label,prob_cat,prob_dog\n1.0,25%,75 %",
        "label,prob_cat,prob_dog\ndog,0.2475,0.7425",
        f"id,logit_cat,logit_dog,label\n7,−1,{np.log(3) - 1},1",
    ],
)
def test_forms_of_one_row(tmp_path, text):
    predictions = load(tmp_path, text)
    assert names(predictions) == ["dog"]
    assert predictions.probabilities[0] == pytest.approx([0.25, 0.75])


def test_accents_match_however_they_are_encoded(tmp_path):
    assert names(load(tmp_path, "label,logit_\u00e9meu,logit_b\ne\u0301meu,1,0")) == ["\u00e9meu"]


def test_a_zero_is_floored_with_a_notice(tmp_path, capsys):
    assert pbcl.score(load(tmp_path, "label,prob_a,prob_b\na,0,1"))["nll"] == pytest.approx(
        27.631, 1e-4
    )
    assert "1e-12" in capsys.readouterr().err


def test_integer_labels_follow_numeric_names(tmp_path):
    predictions = load(tmp_path, "label,logit_2,logit_1\n1,0,5\n-1,0,5\n,0,5")
    assert (predictions.correct.tolist(), predictions.dropped) == ([True], 2)
    assert names(load(tmp_path, "label,logit_1,logit_0\nno,0,5", classes=["no", "yes"])) == ["no"]


def test_integer_labels_with_nli_names_in_an_unusual_order(tmp_path):
    text = "label,logit_contradiction,logit_neutral,logit_entailment\n0,0,0,5"
    with pytest.raises(ValueError, match="line 2: .*ambiguous.*--classes"):
        load(tmp_path, text)
    assert names(load(tmp_path, text, classes=CLASSES)) == ["entailment"]
    assert names(load(tmp_path, text.replace("\n0,", "\nNeutral,"))) == ["neutral"]


def test_course_starter_files(tmp_path):
    record = {"premise": "p", "label": 2, "predicted_scores": [0.1, 0.2, 0.7], "predicted_label": 2}
    predictions = load(tmp_path, json.dumps(record) + "\n" + json.dumps(record | {"label": -1}))
    assert (names(predictions), predictions.dropped) == (["contradiction"], 1)
    assert predictions.logits.tolist() == [[0.1, 0.2, 0.7]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,logit_a,logit_b\na,1,0\nb,nan,0", "line 3: logit_a is 'nan'"),
        ("label,logit_a,logit_b\na,1,", "line 2: logit_b is ''"),
        ("label;logit_a;logit_b\na;1.234,5;0", "line 2: logit_a"),
        ("label,logit_a,logit_b\n2,1,0", "line 2: the label '2'"),
        ("label,logit_0,logit_1\ncat,1,0", "line 2: .*--classes"),
        ("label,prob_a,prob_b\na,0.5,0.3", "line 2: .*sum to 0.8"),
        ("label,prob_a,prob_b\na,1.5,-0.5", "line 2: .*between 0 and 1"),
        ("label,prob_a\na,0.5", "every class"),
        ("label,logit_a,prob_b,prob_a\na,0,0.5,0.5", "every class"),
        ("label,logit_a,logit_b,prob_c\na,0,0,0.5", "mixes"),
        (
            '{"label":0,"predicted_scores":[1,2]}\n{"label":0,"predicted_scores":[1]}',
            "line 2: 1 sc",
        ),
        (json.dumps({"label": 0, "predicted_scores": [0] * 10_001}), "10,000 classes"),
    ],
    ids=lambda value: value[-25:],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"p.csv.*{message}"):
        load(tmp_path, text)


def test_a_temperature_keeps_every_row_and_column(tmp_path):
    (tmp_path / "in.csv").write_text("id,Note,prob_a,prob_b\n007,=x,0.1,0.9\n008,,0.5,0.5")
    pbcl.apply_temperature(2, tmp_path / "in.csv", tmp_path / "out.parquet")
    out = pd.read_parquet(tmp_path / "out.parquet")
    assert out[["id", "note"]].to_numpy().tolist() == [["007", "=x"], ["008", ""]]
    assert out["prob_a"].tolist() == pytest.approx([0.25, 0.5])
    with pytest.raises(ValueError, match="overwrite"):
        pbcl.apply_temperature(2, tmp_path / "in.csv", tmp_path / "in.csv")


def test_a_temperature_reaches_headers_with_stray_spaces(tmp_path):
    (tmp_path / "in.csv").write_text("label,logit_ a,logit_ b\na,4,-2")
    pbcl.apply_temperature(2, tmp_path / "in.csv", tmp_path / "out.csv")
    assert pbcl.load_predictions(tmp_path / "out.csv").logits.tolist() == [[2, -1]]
