"""`predict` on other classifiers than NLI's. reviews.csv is model-written and model-labelled."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from transformers import pipeline

import pbcl
from pbcl.training import models
from tests.helpers import small_model

TOKENIZER = models.load_tokenizer("tiny")
REVIEWS = Path(__file__).with_name("reviews.csv")
ROWS = pd.DataFrame({"Text": ["A dog runs.", "No.", "A man plays a guitar."], "label": [1, 0, 1]})


def saved(folder, *names):
    torch.manual_seed(0)
    model = small_model("bert", len(TOKENIZER), id2label=dict(enumerate(names)))
    models.save_classifier(model, TOKENIZER, folder)
    return model


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("second", [None, "Text_Pair", "question2"])
def test_one_text_or_two_give_the_logits_of_one_row_at_a_time(tmp_path, second, fast):
    model = saved(tmp_path, "NEGATIVE", "POSITIVE", "MIXED", "OFF TOPIC")
    rows = ROWS.assign(**{second: ROWS["Text"][::-1].tolist()}) if second else ROWS
    found, texts = pbcl.predict(tmp_path, rows, fast=fast), rows.drop(columns="label").to_numpy()
    alone = [model(**TOKENIZER(*row, return_tensors="pt")).logits.detach() for row in texts]
    np.testing.assert_allclose(found.logits, torch.cat(alone), atol=1e-5)
    assert found.to_frame()["label"].tolist() == ["POSITIVE", "NEGATIVE", "POSITIVE"]


def test_labels_meet_the_checkpoints_classes_by_name(tmp_path):
    saved(tmp_path, "POSITIVE", "NEGATIVE")
    words = ROWS.assign(label=["positive", " Negative", ""], sample_weight=[2, 1, None])
    found = pbcl.predict(tmp_path, words)
    assert (found.labels.tolist(), found.dropped, found.weights.tolist()) == ([0, 1], 1, [2, 1])
    encoded = Dataset.from_pandas(ROWS.assign(label=["positive", "negative", "positive"]))
    assert pbcl.predict(tmp_path, encoded.class_encode_column("label")).labels.tolist() == [0, 1, 0]
    own = ROWS.set_axis(["Body", "Stars"], axis=1)
    options = {
        "columns": {"text": "body", "label": "stars"},
        "labels": {1: "positive", 0: "negative"},
    }
    assert pbcl.predict(tmp_path, own, **options).labels.tolist() == [0, 1, 0]
    with pytest.raises(ValueError, match="(?s)lacks the columns text.*`columns"):
        pbcl.predict(tmp_path, own)
    with pytest.raises(ValueError, match="row 1: the label 'meh'"):
        pbcl.predict(tmp_path, ROWS.assign(label=["positive", "meh", ""]))


def test_numbered_classes_take_numbers_or_names(tmp_path):
    saved(tmp_path / "m", "LABEL_0", "LABEL_1")
    assert pbcl.predict(tmp_path / "m", ROWS).labels.tolist() == [1, 0, 1]
    named = pbcl.predict(tmp_path / "m", ROWS.assign(label=list("bab")), classes=["a", "b"])
    pbcl.save_predictions(named, tmp_path / "p.csv")
    again = pbcl.load_predictions(tmp_path / "p.csv")
    assert (again.labels.tolist(), again.texts.tolist()) == ([1, 0, 1], ROWS["Text"].tolist())


FROM_AUDIT_TO_SHIPPING = """
import sys, numpy as np, pandas as pd, torch, pbcl
from pbcl.cli import main
from pbcl.data.hub import model_available
from transformers import AutoModelForSequenceClassification, AutoTokenizer

name, reviews = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", sys.argv[1]
if not model_available(name):
    sys.exit(77)
for line in [
    ["predict", name, reviews, "--out", "p.csv"],
    "choose p.csv".split(),
    "calibrate p.csv --save c.json --apply p.csv --out scaled.csv".split(),
    "threshold scaled.csv --risk 0.5".split(),
    ["fold", "c.json", name, "--out", "folded"],
]:
    assert main(line) == 0, line
raw, scaled = (pbcl.load_predictions(file).logits[::5] for file in ("p.csv", "scaled.csv"))
for model, ours in ((name, raw), ("folded", scaled)):
    tokenizer = AutoTokenizer.from_pretrained(model)
    model = AutoModelForSequenceClassification.from_pretrained(model)
    texts = pd.read_csv(reviews)["review"][::5]
    alone = [model(**tokenizer(text, return_tensors="pt")).logits.detach() for text in texts]
    np.testing.assert_allclose(ours, torch.cat(alone), atol=1e-4)
"""


@pytest.mark.book
def test_a_published_sentiment_model_from_audit_to_shipping(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= json.loads(os.environ["PBCL_TEST_HUB"])
    command = [sys.executable, "-c", FROM_AUDIT_TO_SHIPPING, REVIEWS]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("the SST-2 checkpoint cannot be reached")
    assert done.returncode == 0, done.stderr[-3000:]


def by_pipeline(folder, rows, classes):
    classify = pipeline("text-classification", str(folder), top_k=None, device="cpu")
    answers = [{one["label"]: one["score"] for one in classify([row])[0]} for row in rows]
    return pd.DataFrame(answers)[list(classes)].to_numpy()


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("kind", ["bert", "roberta", "bart"])
def test_special_tokens_in_a_text_are_read_as_a_pipeline_reads_them(tmp_path, kind, fast):
    tokenizer = models.load_tokenizer("tiny")
    tokenizer.add_special_tokens({"extra_special_tokens": ["[E1]", "[/E1]"], "eos_token": "[SEP]"})
    torch.manual_seed(0)
    options = {"id2label": dict(enumerate("abc")), "eos_token_id": tokenizer.eos_token_id}
    if kind == "bart":
        options |= {"decoder_attention_heads": 2, "decoder_layers": 1, "init_std": 0.3}
        tokenizer.model_input_names = ["input_ids", "attention_mask"]
    models.save_classifier(small_model(kind, len(tokenizer), **options), tokenizer, tmp_path)
    texts = ["[E1] a dog [/E1] runs", "a [SEP] dog runs", "a [PAD] dog runs", "a man dog runs"]
    found = pbcl.predict(tmp_path, pd.DataFrame({"text": texts}), fast=fast)
    np.testing.assert_allclose(found.probabilities, by_pipeline(tmp_path, texts, "abc"), atol=1e-5)


def test_run_and_predict_refuse_the_same_long_pairs_before_any_work(tmp_path):
    saved(model := tmp_path / "model", "contradiction", "entailment", "neutral")
    hypotheses = ["A dog.", "A man."]  # with the special tokens, 6 of the model's 512
    fitting, long = (
        pd.DataFrame({"premise": ["No.", "dog " * n], "hypothesis": hypotheses, "label": "neutral"})
        for n in (506, 507)
    )
    options = {"baseline": model, "arms": [], "rows": 30}
    run = pbcl.run("smoke", tmp_path / "run", test=fitting, **options)
    ours = pbcl.predict(model, fitting).logits
    np.testing.assert_allclose(ours, run.predictions("baseline", "test").logits, atol=1e-6)
    refusal = r"over the model's 512 tokens \(1\).*'A man.'.*Split each long premise"
    with pytest.raises(ValueError, match=refusal):
        pbcl.predict(model, long)
    with pytest.raises(ValueError, match=refusal):
        pbcl.run("smoke", tmp_path / "refused", test=long, **options)
    assert not (tmp_path / "refused").exists()


def test_other_columns_stay_with_their_rows_and_long_texts_are_marked(tmp_path):
    saved(tmp_path, "no", "yes")
    texts = ["No.", "A dog.", "A dog. " * 300]
    rows = pd.DataFrame({"text": texts, "label": ["no", "", "yes"], "Shop": list("abc")})
    extra = pbcl.predict(tmp_path, rows.assign(cut_short=list("xyz"))).extra
    expected = {"Shop": ["a", "c"], "original_cut_short": ["x", "z"], "cut_short": [False, True]}
    assert extra.to_dict("list") == expected
    assert pbcl.predict(tmp_path, rows.assign(Group=["g", "h", None])).groups.tolist() == ["g", ""]


@pytest.mark.parametrize("method", ["temperature", "vector"])
def test_two_class_labels_lead_to_a_calibrated_pipeline(tmp_path, monkeypatch, command, method):
    monkeypatch.chdir(tmp_path)
    saved(Path("model"), "contradiction", "entailment", "neutral")
    live = pbcl.load_pairs("sample-train").drop(columns="label").assign(system="007")
    live.to_csv("live.csv", index=False)
    log_odds = pbcl.predict("model", live).logits @ [1, -0.5, -0.5]
    noise = np.random.default_rng(0).logistic(size=len(live))
    is_supported = 2 * (log_odds - log_odds.mean()) / log_odds.std() + noise > 0
    labelled = live.assign(label=np.where(is_supported, "entailment", "not_entailment"))
    labelled.to_csv("labelled.csv", index=False)
    for line in [
        "predict model labelled.csv --out fit.csv",
        "predict model live.csv --out raw.csv",
        f"calibrate fit.csv --method {method} --save c.json",
        "apply c.json raw.csv --out applied.csv",
        "fold c.json model --out folded",
    ]:
        status, _, error = command(*line.split())
        assert status == 0, error
    fit, raw = (pd.read_csv(file, dtype=str) for file in ("fit.csv", "raw.csv"))
    pd.testing.assert_frame_equal(fit.drop(columns="label"), raw)
    assert set(raw["system"]) == {"007"} and raw.filter(like="logit_").shape[1] == 3
    ours = pbcl.load_calibrator("c.json")(pbcl.load_predictions("fit.csv")).probabilities[:9, 0]
    asked = live.head(9).set_axis(["text", "text_pair", "_"], axis=1)[["text", "text_pair"]]
    before, after = (
        by_pipeline(folder, asked.to_dict("records"), ["entailment"])[:, 0]
        for folder in ("model", "folded")
    )
    assert after == pytest.approx(ours, abs=1e-5) and np.abs(after - before).max() > 0.01
    applied = pbcl.load_predictions("applied.csv", labelled=False).probabilities[:9, 0]
    assert applied == pytest.approx(ours, abs=1e-5)


class Keyword(torch.nn.Module):
    """Answers with the class whose word a row holds."""

    def __init__(self, model, words):
        super().__init__()
        self.config, self.device = model.config, model.device
        self.ids = torch.tensor(TOKENIZER.convert_tokens_to_ids(words))

    def forward(self, input_ids, **_):
        return SimpleNamespace(logits=3.0 * (input_ids[..., None] == self.ids).any(dim=1))


@pytest.fixture
def keyword_model(tmp_path, monkeypatch):
    def make(**word_of_class):
        model = Keyword(saved(tmp_path / "model", *word_of_class), list(word_of_class.values()))
        monkeypatch.setattr(models, "load_classifier", lambda name: model)
        return tmp_path / "model"

    return make


NLI_WORDS = {"entailment": "dog", "neutral": "man", "contradiction": "woman"}


def numbered_pairs(numbers):
    """The model is right on 75 of the 90 rows, if its classes have these numbers."""
    answers = np.arange(90) % 3
    right = np.where(np.arange(90) < 15, (answers + 1) % 3, answers)
    hypotheses = [f"A {list(NLI_WORDS.values())[answer]}." for answer in answers]
    premises = [f"Day {row}." for row in range(90)]
    labels = np.array(numbers)[right]
    return pd.DataFrame({"premise": premises, "hypothesis": hypotheses, "label": labels})


def test_pairs_in_another_numbering_are_refused_until_it_is_declared(keyword_model, tmp_path):
    model, pairs = keyword_model(**NLI_WORDS), numbered_pairs([2, 1, 0])
    options = {"baseline": model, "arms": [], "test": pairs, "evaluate": ["test"]}
    with pytest.raises(ValueError, match="another order.*`labels"):
        pbcl.predict(model, pairs)
    with pytest.raises(ValueError, match="another order.*`labels"):
        pbcl.run("smoke", tmp_path / "assumed", **options)
    labels = dict(enumerate(["contradiction", "neutral", "entailment"]))
    run = pbcl.run("smoke", tmp_path / "declared", labels=labels, **options)
    for rows in (
        pbcl.predict(model, pairs, labels=labels),
        pbcl.predict(model, numbered_pairs([0, 1, 2])),
        run.predictions("baseline", "test"),
    ):
        assert rows.correct.mean() == pytest.approx(75 / 90)


def test_labels_that_say_supported_or_not_get_a_blank_form(keyword_model):
    model, pairs = keyword_model(**NLI_WORDS), numbered_pairs([1, 0, 0])
    with pytest.raises(ValueError, match="two values.*`labels") as refusal:
        pbcl.predict(model, pairs)
    assert "0: 'entailment'" not in str(refusal.value)
    rows = pbcl.predict(model, pairs, labels={1: "entailment", 0: "not_entailment"})
    assert rows.correct.mean() == pytest.approx(80 / 90)


def test_a_second_text_and_the_numbering_of_texts_are_never_guessed(keyword_model):
    model, pairs = keyword_model(mismatch="man", match="dog"), numbered_pairs([1, 0, 0])
    rows = pairs.set_axis(["query", "document", "label"], axis=1)
    with pytest.raises(ValueError, match="document"):
        pbcl.predict(model, rows)
    columns = {"text_pair": "document"}
    assert pbcl.predict(model, rows, columns=columns).correct.mean() == pytest.approx(80 / 90)
    with pytest.raises(ValueError, match="another order"):
        pbcl.predict(model, rows.assign(label=1 - rows["label"]), columns=columns)
