import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import pbcl
from pbcl.classes import CLASSES
from pbcl.data.writing import FORMATS, write_table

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
    with pytest.raises(ValueError, match="xlsx cannot hold"):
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


@pytest.mark.parametrize(("decimal", "thousands"), [".,", ",."])
def test_a_thousands_separator_is_not_taken_for_a_decimal_mark(tmp_path, decimal, thousands):
    text = f"label;logit_a;logit_b\na;1;-0{decimal}5\na;1;-9{{}}999"
    assert load(tmp_path, text.format(decimal)).logits[:, 1].tolist() == [-0.5, -9.999]
    with pytest.raises(ValueError, match="line 3: logit_b .* thousands separator"):
        load(tmp_path, text.format(thousands))


def test_accents_match_however_they_are_encoded(tmp_path):
    assert names(load(tmp_path, "label,logit_\u00e9meu,logit_b\ne\u0301meu,2,0")) == ["\u00e9meu"]


def test_integer_labels_follow_numeric_names(tmp_path):
    predictions = load(tmp_path, "label,logit_2,logit_1\n1,0,5\n-1,0,5\n,0,5")
    assert (predictions.correct.tolist(), predictions.dropped) == ([True], 2)
    assert names(load(tmp_path, "label,logit_1,logit_0\nno,0,5", classes=["no", "yes"])) == ["no"]


def test_integer_labels_with_nli_names_in_an_unusual_order(tmp_path):
    text = "label,logit_contradiction,logit_neutral,logit_entailment\n0,0,0,5"
    with pytest.raises(ValueError, match="line 2: .*which class.*`classes="):
        load(tmp_path, text)
    assert names(load(tmp_path, text, classes=CLASSES)) == ["entailment"]
    assert names(load(tmp_path, text.replace("\n0,", "\nNeutral,"))) == ["neutral"]


def test_course_starter_files(tmp_path):
    record = {"premise": "p", "label": 2, "predicted_scores": [0.1, 0.2, 0.7], "predicted_label": 2}
    text = json.dumps(record) + "\n" + json.dumps(record | {"label": -1})
    predictions = load(tmp_path, text, kind="logits")
    assert (names(predictions), predictions.dropped) == (["contradiction"], 1)
    assert predictions.logits.tolist() == [[0.1, 0.2, 0.7]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,logit_a,logit_b\na,1,0\nb,nan,0", "line 3: logit_a is 'nan'"),
        ("label,logit_a,logit_b\na,1,", "line 2: logit_b is ''"),
        ("label;logit_a;logit_b\na;1.234,5;0", "line 2: logit_a"),
        ("label,logit_a,logit_b\n2,1,0", "line 2: the label '2'"),
        ("label,logit_0,logit_1\ncat,1,0", "line 2: .*`classes="),
        ("label,prob_a,prob_b\na,0.5,0.3", "line 2: .*sum to 0.8"),
        ("label,prob_a,prob_b\na,1.5,-0.5", "line 2: .*between 0 and 1"),
        ("label,prob_max\ncat,0.5\ndog,0.5", "line 2: the label 'cat'"),
        ("label,logit_a,prob_b,prob_a\na,0,0.5,0.5", "every class"),
        ("label,logit_a,logit_b,prob_c\na,0,0,0.5", "mixes"),
        (
            '{"label":0,"predicted_scores":[1,2]}\n{"label":0,"predicted_scores":[1]}',
            "line 2: 1 sc",
        ),
        ('{"label":0,"logits":[[4,[5]],6]}', "record 1: .*not a finite number"),
        ('{"label":"a","predicted_scores":[{"label":"a","score":1}]}', "top_k=None"),
        ("label,logit_a,logit_b\na,0,1\nb,1.5e308,-1.5e308", "line 3: .*too large"),
        (json.dumps({"label": 0, "predicted_scores": [0] * 10_001}), "10,000 classes"),
    ],
    ids=lambda value: value[-25:],
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"p.csv.*{message}"):
        load(tmp_path, text)


def test_what_we_save_without_labels_comes_back(tmp_path):
    pbcl.save_predictions(pbcl.Predictions([[1, 2]], None, ["a", "b"]), tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text() == "logit_a,logit_b\n1.0,2.0\n"
    loaded = pbcl.load_predictions(tmp_path / "p.csv", labelled=False)
    assert (loaded.labelled, loaded.logits.tolist()) == (False, [[1, 2]])
    with pytest.raises(
        ValueError, match="needs labels, and the file has none. Add a column label.$"
    ):
        pbcl.load_predictions(tmp_path / "p.csv")


def test_classes_that_would_merge_are_not_saved(tmp_path):
    with pytest.raises(ValueError, match="cannot be read back"):
        pbcl.save_predictions(pbcl.Predictions([[1, 2]], [0], ["a", "A"]), tmp_path / "p.csv")


# Confidences 0.75, 0.75, 0.95 and 0.55, the second wrong: ECE (0.5 + 0.05 + 0.45) / 4.
SECOND, LABELS = [0.25, 0.25, 0.95, 0.45], [0, 1, 1, 0]
BOTH = [[1 - p, p] for p in SECOND]
WORDS = [["stay", "leave"][label] for label in LABELS]
PIPELINE = [
    [{"label": name, "score": p} for p, name in sorted(zip(row, ["Stay", "Leave"], strict=True))]
    for row in BOTH
]
FORMS = {
    "one probability": {"label": LABELS, "prob_leave": SECOND},
    "one probability, names": {"label": WORDS, "prob_leave": SECOND},
    "one probability, truths": {"label": [bool(n) for n in LABELS], "prob_leave": SECOND},
    "that of class 0": {"label": LABELS, "prob_0": [1 - p for p in SECOND]},
    "one logit": {"label": LABELS, "logit_leave": [np.log(p / (1 - p)) for p in SECOND]},
    "logits": {"labels": LABELS, "logits": np.log(BOTH).tolist()},
    "probs": {"label": LABELS, "probs": BOTH},
    "probabilities": {"label": LABELS, "probabilities": BOTH, "prob_max": np.max(BOTH, axis=1)},
    "pipeline": {"label": WORDS, "predicted_scores": PIPELINE},
    "ignored rows": {"label": [*LABELS, -100], "probs": [*BOTH, [0.5, 0.5]]},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ending", [".csv", ".jsonl", ".parquet"])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_scores_is_read_and_rescaled(tmp_path, form, ending):
    file, out = tmp_path / f"p{ending}", tmp_path / f"out{ending}"
    write_table(pd.DataFrame(FORMS[form]), file)
    loaded = pbcl.load_predictions(file)
    scores = pbcl.score(loaded)
    assert [scores[key] for key in ("rows", "accuracy", "ece")] == pytest.approx([4, 0.75, 0.25])
    assert loaded.dropped == (form == "ignored rows")
    pbcl.apply_temperature(0.5, file, out)
    assert pbcl.load_predictions(out).confidence[0] == pytest.approx(0.9)  # odds of 3, squared


def test_npz_is_read_but_never_unpickled(tmp_path):
    np.savez(tmp_path / "p.npz", logits=np.log(BOTH), labels=LABELS, seed=3)
    assert pbcl.score(pbcl.load_predictions(tmp_path / "p.npz"))["ece"] == pytest.approx(0.25)
    np.savez(tmp_path / "p.npz", logits=np.log(BOTH), labels=np.array(LABELS, dtype=object))
    with pytest.raises(ValueError, match="p.npz.*allow_pickle"):
        pbcl.load_predictions(tmp_path / "p.npz")


def test_a_pipelines_order_says_nothing_of_what_numbers_mean(tmp_path):
    text = pd.DataFrame({"label": LABELS, "predicted_scores": PIPELINE}).to_json(orient="records")
    with pytest.raises(ValueError, match="which class"):
        load(tmp_path, text)
    assert names(load(tmp_path, text, classes=["stay", "leave"])) == WORDS
    one = json.dumps({"label": "stay", "predicted_scores": PIPELINE[0]})
    assert load(tmp_path, one).correct.tolist() == [True]


def test_a_class_label_names_the_numbers(tmp_path):
    feature = {"label": {"names": ["dog", "cat"], "_type": "ClassLabel"}}
    table = pa.table({"label": [0, 1], "logit_cat": [0.0, 2.0], "logit_dog": [2.0, 0.0]})
    metadata = {"huggingface": json.dumps({"info": {"features": feature}})}
    parquet.write_table(table.replace_schema_metadata(metadata), tmp_path / "p.parquet")
    pbcl.apply_temperature(2, tmp_path / "p.parquet", tmp_path / "out.parquet")
    for name in ("p.parquet", "out.parquet"):
        assert names(pbcl.load_predictions(tmp_path / name)) == ["dog", "cat"]


def test_two_class_nli_in_any_spelling(tmp_path):
    text = "label,logit_entailment,logit_non-entailment\nnot_entailment,0,2\nentailment,2,0"
    assert load(tmp_path, text).correct.all()
