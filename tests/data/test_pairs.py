import json

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import pbcl
from pbcl.classes import CLASSES
from pbcl.data.texts import load_texts
from pbcl.study.store import rows_fingerprint as fingerprint

TEXTS = {"premise": ["A ship sails."] * 3, "hypothesis": ["It moves.", "It is old.", "It sank."]}
CLEAN = pd.DataFrame(TEXTS | {"label": CLASSES})
TWO_WAY = ["entailment", "non-entailment", "non-entailment"]


def labels(source, **options):
    return pbcl.load_pairs(source, **options)["label"].tolist()


def with_class_label(folder, numbers, names):
    features = {"label": {"names": names, "_type": "ClassLabel"}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.table(TEXTS | {"label": numbers}, metadata=metadata), folder / "p")
    return folder / "p"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("numbers", "names", "expected"),
    [
        ([1, 2, 0], sorted(CLASSES), list(CLASSES)),
        ([1, 0, 0], ["not_entailment", "entailment"], TWO_WAY),
        ([1, 0, 3], ["-1", "0", "1", "2"], ["entailment", "contradiction"]),
        ([2, -1, 0], ["C", "N", "E"], ["entailment", "contradiction"]),
    ],
)
def test_a_class_label_names_the_numbers(tmp_path, numbers, names, expected):
    assert labels(with_class_label(tmp_path, numbers, names)) == expected


def test_a_class_label_with_other_names_needs_their_meanings(tmp_path):
    file = with_class_label(tmp_path, [0, 1, 2], ["x", "y", "z"])
    with pytest.raises(ValueError, match="the label 'x'.*`labels="):
        labels(file)
    assert labels(file, labels=dict(zip("xyz", "cne", strict=True))) == list(CLASSES[::-1])


def test_a_dataset_is_read_as_its_own_file_is(tmp_path):
    from datasets import Dataset, DatasetDict

    rows = Dataset.from_dict(CLEAN.to_dict("list")).class_encode_column("label")
    rows = rows.select([2, 0]).with_format("numpy", columns=["label"])
    rows.to_parquet(tmp_path / "p.parquet")
    for source in (rows, tmp_path / "p.parquet"):
        assert pbcl.load_pairs(source).to_numpy().tolist() == CLEAN.loc[[2, 0]].to_numpy().tolist()
    with pytest.raises(ValueError, match="one split"):
        pbcl.load_pairs(DatasetDict(train=rows))


@pytest.mark.parametrize(
    "header",
    [
        ["Premise", " Hypothesis", "LABEL"],
        ["sentence_A", "sentence_B", "entailment_judgment"],
        ["premise", "hypothesis", "gold"],
        ["sentence1", "sentence2", "labels"],
    ],
)
def test_well_known_headers(tmp_path, header):
    frame = CLEAN.set_axis(header, axis=1)
    frame.to_csv(tmp_path / "p.txt", sep="\t")
    for source in (frame, tmp_path / "p.txt"):
        assert fingerprint(pbcl.load_pairs(source)) == fingerprint(CLEAN)


def test_any_other_header_is_mapped():
    frame = CLEAN.rename(columns={"premise": "My Text", "label": "y"}).assign(label="junk")
    assert labels(frame, columns={"premise": "My Text", "label": "y"}) == list(CLASSES)
    with pytest.raises(ValueError, match="lacks the columns text"):
        labels(frame, columns={"premise": "text"})
    with pytest.raises(ValueError, match="to your names, not y"):
        labels(frame, columns={"y": "label"})


@pytest.mark.parametrize("other", ["not_entailment", "Non-Entailment", "not entailment"])
def test_two_classes(other):
    assert labels(CLEAN.assign(label=["entailment", other, other])) == TWO_WAY
    assert labels(CLEAN.assign(label=["entailment", "neutral", other])) == TWO_WAY


def test_0_and_1_are_two_classes_in_hans_and_ambiguous_elsewhere(tmp_path, monkeypatch):
    numbered = CLEAN.assign(label=[0, 1, 1])
    numbered.to_json(tmp_path / "hans-validation.jsonl.gz", orient="records", lines=True)
    monkeypatch.setenv("PBCL_DATA", str(tmp_path))
    assert labels("hans-validation") == labels(numbered.assign(heuristic="", subcase="")) == TWO_WAY
    with pytest.raises(ValueError, match="two values"):
        labels(numbered)
    three = pbcl.load_pairs(numbered, labels={0: "entailment", 1: "neutral"})
    assert labels(three) == ["entailment", "neutral", "neutral"]


def test_labels_may_be_missing_if_the_caller_says_so():
    assert labels(pd.DataFrame(TEXTS), labelled=False) == [None] * 3
    some = pbcl.load_pairs(CLEAN.assign(label=["e", "-", -100]), labelled=False)
    assert (some["label"].tolist(), some.attrs["dropped"]) == (["entailment", None, None], 0)
    assert pbcl.load_pairs(some).attrs["dropped"] == 2
    with pytest.raises(ValueError, match="lacks the columns label"):
        labels(pd.DataFrame(TEXTS))
    with pytest.raises(ValueError, match="row 0: the hypothesis is empty"):
        labels(pd.DataFrame(TEXTS | {"hypothesis": ""}), labelled=False)


def test_an_apostrophe_is_ours_only_in_a_predictions_file(tmp_path):
    saved = pbcl.Predictions([[0, 0, 0]], [0], CLASSES, premises=["-a"], hypotheses=["'-' is"])
    pbcl.save_predictions(saved, tmp_path / "ours.csv")
    (tmp_path / "theirs.csv").write_text("premise,hypothesis,label\n-a,'-' is,e")
    for name in ("ours.csv", "theirs.csv"):
        assert pbcl.load_pairs(tmp_path / name).iloc[0].tolist() == ["-a", "'-' is", "entailment"]


def test_ones_own_labels_are_mapped_and_fevers_are_known():
    assert (
        labels(CLEAN.assign(label=[1, 0, 0]), labels={1: "entailment", 0: "not_entailment"})
        == TWO_WAY
    )
    own = CLEAN.assign(label=["Yes", "maybe", "NO"])
    assert labels(own, labels=dict(zip(["yes", "Maybe", "no"], "enc", strict=True))) == list(
        CLASSES
    )
    assert labels(CLEAN.assign(label=["SUPPORTS", "NOT ENOUGH INFO", "REFUTES"])) == list(CLASSES)
    with pytest.raises(ValueError, match="'yes' is not one of .*`labels="):
        labels(own)


def test_scitails_neutral_must_be_declared():
    scitail = CLEAN.assign(label=["entails", "neutral", "neutral"])
    with pytest.raises(ValueError, match="two values"):
        labels(scitail)
    assert labels(scitail, labels={"neutral": "non-entailment"}) == TWO_WAY


def test_a_chatbots_answers_keep_their_other_columns(tmp_path):
    rows = [
        't5\t"Red, green, blue, a, b\tSo, it is "red\tYes, backed',
        "gpt\tp\th\tGeneric",
        "gpt\tp\ti\tNo",
    ]
    (file := tmp_path / "a.tsv").write_text("\n".join(["Model\tsource\treply\tverdict", *rows]))
    with pytest.raises(ValueError, match=r"Its columns: model \(t5\), source"):
        labels(file)
    columns = {"premise": "source", "hypothesis": "reply", "label": "verdict"}
    meanings = {"Yes, backed": "entailment", "No": "not_entailment", "Generic": None}
    pairs = pbcl.load_pairs(file, columns=columns, labels=meanings, extra=True)
    assert pairs.iloc[0, :2].tolist() == ['"Red, green, blue, a, b', 'So, it is "red']
    assert pairs[["label", "Model"]].to_numpy().tolist() == [
        [TWO_WAY[0], "t5"],
        [TWO_WAY[1], "gpt"],
    ]


def test_a_missing_header_is_named(tmp_path):
    CLEAN.to_csv(tmp_path / "p.tsv", sep="\t", header=False, index=False)
    with pytest.raises(ValueError, match="add a header line"):
        labels(tmp_path / "p.tsv")


def test_no_kind_of_space_splits_a_bundle():
    spellings = ["A caf\u00e9 opens.", "A\u00a0cafe\u0301  opens.", "A caf\u00e9\u200b\topens. "]
    assert pbcl.describe_pairs(CLEAN.assign(premise=spellings))["pairs"] == 3


def test_signed_labels_lose_no_rows_in_silence():
    signed = CLEAN.assign(label=[1, -1, -1])
    with pytest.raises(ValueError, match="two values"):
        labels(signed)
    assert labels(signed, labels={1: "entailment", -1: "non-entailment"}) == TWO_WAY
    assert labels(signed, labels={-1: None}) == ["neutral"]


def test_of_two_columns_of_labels_only_gold_label_wins():
    answers = CLEAN.assign(label=CLASSES[::-1])
    assert labels(answers.assign(gold_label=CLASSES)) == list(CLASSES)
    with pytest.raises(ValueError, match="label and gold .* disagree"):
        labels(answers.assign(gold=CLASSES))


def test_signed_labels_of_any_texts_are_declared():
    texts = pd.DataFrame({"text": ["a", "b"], "label": [1, -1]})
    with pytest.raises(ValueError, match="-1 may be a class"):
        load_texts(texts, ["bad", "good"], None, None)
    found = load_texts(texts, ["bad", "good"], None, {-1: "bad", 1: "good"})
    assert found["labels"].tolist() == ["good", "bad"]


def test_the_first_of_two_texts_needs_its_second():
    rows = pd.DataFrame({"query": ["a"], "document": ["b"]})
    with pytest.raises(ValueError, match=r"(?s)first of two texts.*document \(b\)"):
        load_texts(rows, ["no", "yes"], None, None)
    assert load_texts(rows, ["no", "yes"], {"text_pair": "document"}, None)["hypotheses"] == ["b"]
    assert load_texts(rows, ["no", "yes"], {"text_pair": None}, None)["texts"] == ["a"]


def test_only_numbers_that_nobody_explained_count_as_assumed():
    numbered = CLEAN.assign(label=[0, 1, 2])
    assert pbcl.load_pairs(pbcl.load_pairs(numbered)).attrs["assumed_numbers"]
    told = pbcl.load_pairs(numbered, labels=dict(enumerate(CLASSES)))
    assert not told.attrs["assumed_numbers"] and not pbcl.load_pairs(CLEAN).attrs["assumed_numbers"]
