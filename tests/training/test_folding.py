import copy
import json
import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline

import pbcl
from pbcl.classes import CLASSES
from pbcl.training import models
from pbcl.training.tiny import tiny_tokenizer
from tests.helpers import random_predictions, small_model

TEXTS = ["A man plays a guitar.", "Two dogs run on the beach.", "No."]
SEPARATOR = 3
SHAPES = {
    "bert": {},
    "electra": {"embedding_size": 8},
    "roberta": {},
    "deberta-v2": {"pooler_hidden_size": 16},
    "distilbert": {"hidden_dim": 32},
    "bart": {
        "decoder_layers": 1,
        "decoder_attention_heads": 2,
        "encoder_ffn_dim": 16,
        "decoder_ffn_dim": 16,
        "init_std": 0.3,
        "eos_token_id": SEPARATOR,
    },
    "gpt2": {"bos_token_id": 2, "eos_token_id": SEPARATOR},
}


@pytest.fixture
def checkpoint(tmp_path):
    def save(kind="bert", names=CLASSES, dtype=torch.float32, **options):
        torch.manual_seed(0)
        tokenizer = tiny_tokenizer()
        options |= SHAPES[kind] | {"id2label": dict(enumerate(names))}
        model = small_model(kind, len(tokenizer), **options)
        for name, values in model.named_parameters():
            if name.endswith("bias"):  # they start at 0, which would hide a wrong fold
                torch.nn.init.normal_(values, std=0.3)
        model.to(dtype).save_pretrained(tmp_path / "model")
        tokenizer.save_pretrained(tmp_path / "model")
        return tmp_path / "model"

    return save


def fitted(method, names=CLASSES):
    true = random_predictions(0, 1000, len(names))
    steps = np.arange(len(names))
    return pbcl.fit_calibrator(
        pbcl.Predictions(true.logits * (2 + steps) + steps, true.labels, names), method
    )


def piped(folder, names, **options):
    classifier = pipeline("text-classification", str(folder), device="cpu", dtype=torch.float32)
    rows = classifier(TEXTS, top_k=None, **options)
    return np.array([[{s["label"]: s["score"] for s in row}[n] for n in names] for row in rows])


def assert_folds(calibrator, model, own, meant=None, saved=None, **options):
    out = model.with_name("out")
    logits = piped(model, own, function_to_apply="none")
    expected = softmax(calibrator.transform(logits, meant or own), axis=1)
    pbcl.fold_calibrator(calibrator, model, out, **options)
    assert np.abs(expected - softmax(logits, axis=1)).max() > 0.01
    assert piped(out, saved or own) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["temperature", "vector"])
@pytest.mark.parametrize("kind", [kind for kind in SHAPES if kind != "gpt2"])
def test_the_pipeline_gives_the_calibrated_scores(checkpoint, kind, method):
    own = ["CONTRADICTION", "ENTAILMENT", "NEUTRAL"]
    assert_folds(fitted(method), checkpoint(kind, own), own)


@pytest.mark.parametrize(
    ("method", "own"), [("platt", "ba"), ("vector", "ba"), ("vector", "cadeb")]
)
def test_any_classes_and_half_precision(checkpoint, method, own):
    assert_folds(fitted(method, sorted(own)), checkpoint(names=own, dtype=torch.float16), list(own))


def test_numbered_outputs_need_their_names_and_then_keep_them(checkpoint, tmp_path):
    own, order = ["LABEL_0", "LABEL_1", "LABEL_2"], ["neutral", "contradiction", "entailment"]
    model = checkpoint(names=own)
    with pytest.raises(ValueError, match="name the numbered ones"):
        pbcl.fold_calibrator(fitted("vector"), model, tmp_path / "out")
    assert_folds(fitted("vector"), model, own, order, order, classes=order)


def test_a_calibrator_with_numbered_classes_leaves_the_models_names(checkpoint):
    assert_folds(fitted("vector", "012"), checkpoint(), CLASSES, list("012"), classes=[0, 1, 2])


def test_a_head_without_a_bias_takes_only_a_temperature(checkpoint, tmp_path):
    model = checkpoint("gpt2")
    with pytest.raises(ValueError, match="has no bias"):
        pbcl.fold_calibrator(fitted("vector"), model, tmp_path / "out")
    assert_folds(fitted("temperature"), model, CLASSES)


@pytest.mark.parametrize(
    ("method", "model", "classes", "message"),
    [
        ("isotonic", {}, None, "not linear"),
        ("dirichlet", {}, None, "not linear"),
        ("platt", {}, None, "platt on 3 classes is not linear"),
        ("temperature", {"names": "xyz"}, None, "fitted on the classes"),
        ("temperature", {"names": "xy"}, None, "3 classes, and the model 2"),
        ("vector", {}, CLASSES[::-1], "contradicts"),
        ("vector", {}, "xyz", "must list each"),
        ("vector", {"problem_type": "multi_label_classification"}, None, "one label a row"),
    ],
)
def test_what_cannot_be_folded_is_refused(checkpoint, tmp_path, method, model, classes, message):
    with pytest.raises(ValueError, match=message):
        pbcl.fold_calibrator(fitted(method), checkpoint(**model), tmp_path / "out", classes=classes)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_an_encoder_without_a_head_is_refused(checkpoint, tmp_path):
    model = checkpoint()
    AutoModel.from_pretrained(model).save_pretrained(model)
    with pytest.raises(ValueError, match="not a fine-tuned classifier"):
        pbcl.fold_calibrator(fitted("vector"), model, tmp_path / "out")


def test_a_head_that_bends_its_last_layer_is_refused(checkpoint, tmp_path, monkeypatch):
    from transformers.models.roberta.modeling_roberta import RobertaClassificationHead as Head

    straight = Head.forward
    monkeypatch.setattr(Head, "forward", lambda self, features: straight(self, features).tanh())
    with pytest.raises(ValueError, match="do not come straight"):
        pbcl.fold_calibrator(fitted("vector"), checkpoint("roberta"), tmp_path / "out")


def test_the_input_is_kept_and_a_failed_save_leaves_nothing(checkpoint, tmp_path, monkeypatch):
    def fail(self, folder):
        raise OSError("No space left on device")

    model = checkpoint()
    before = {path.name: path.read_bytes() for path in model.iterdir()}
    for taken in (model, tmp_path, model / "config.json"):
        with pytest.raises(ValueError, match="exists already"):
            pbcl.fold_calibrator(fitted("vector"), model, taken)
    monkeypatch.setattr(type(tiny_tokenizer()), "save_pretrained", fail)
    with pytest.raises((OSError, ValueError), match="No space"):
        pbcl.fold_calibrator(fitted("vector"), model, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    assert {path.name: path.read_bytes() for path in model.iterdir()} == before


def test_every_other_file_is_kept_and_no_uncalibrated_weights_are(checkpoint, tmp_path, capsys):
    model, prompt = checkpoint(), {"prompts": {"ask": "No. "}, "default_prompt_name": "ask"}
    pairs = pbcl.load_pairs("sample-test").head(3)
    expected = pbcl.predict(model, pairs.assign(premise="No. " + pairs["premise"])).logits
    kept = {"config_sentence_transformers.json": json.dumps(prompt), "notes/card.md": "mine"}
    for name, text in (
        kept | {"onnx/model.onnx": "", "checkpoint-9/model.safetensors": ""}
    ).items():
        (model / name).parent.mkdir(exist_ok=True)
        (model / name).write_text(text)
    pbcl.fold_calibrator(calibrator := fitted("temperature"), model, out := tmp_path / "out")
    assert {name: (out / name).read_text() for name in kept} == kept
    assert not {"onnx", "checkpoint-9"} & {path.name for path in out.iterdir()}
    assert "'checkpoint-9, onnx'" in capsys.readouterr().err
    assert len({path.stat().st_mode for path in out.iterdir() if path.is_file()}) == 1
    assert pbcl.predict(out, pairs).logits == pytest.approx(
        calibrator.transform(expected), abs=1e-5
    )


def test_what_was_saved_is_what_is_checked(checkpoint, tmp_path, monkeypatch):
    model = checkpoint()
    monkeypatch.setattr(models, "save_classifier", lambda _, __, to: shutil.copytree(model, to))
    with pytest.raises(ValueError, match="do not come straight"):
        pbcl.fold_calibrator(fitted("vector"), model, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("task", [None, "SEQ_CLS", "on a bare encoder"])
def test_an_adapter_is_merged_to_predict_and_to_fold(checkpoint, tmp_path, monkeypatch, task):
    peft, base, names = pytest.importorskip("peft"), checkpoint(), CLASSES
    if is_bare := task == "on a bare encoder":
        encoder = AutoModel.from_pretrained(base, num_labels=2)
        encoder.save_pretrained(base)
        task, names = "SEQ_CLS", ["LABEL_0", "LABEL_1", "LABEL_2"]
    lora = peft.LoraConfig(
        target_modules=["query", "value"], task_type=task, init_lora_weights=False
    )
    model = AutoModelForSequenceClassification.from_pretrained(base, num_labels=3)
    (adapted := peft.get_peft_model(model, lora).eval()).save_pretrained(tmp_path / "adapter")
    pairs = pd.DataFrame({"premise": TEXTS, "hypothesis": TEXTS[::-1]})
    inputs = tiny_tokenizer()(TEXTS, TEXTS[::-1], padding=True, return_tensors="pt")
    expected = adapted(**inputs).logits.detach().numpy()
    assert pbcl.predict(tmp_path / "adapter", pairs).logits == pytest.approx(expected, abs=1e-4)

    pbcl.fold_calibrator(vector := fitted("vector", names), tmp_path / "adapter", tmp_path / "out")
    monkeypatch.setattr(models, "find_spec", lambda name: None)
    found = pbcl.predict(tmp_path / "out", pairs)
    assert found.logits == pytest.approx(vector.transform(expected), abs=1e-4)
    assert (found.classes == CLASSES) != is_bare
    with pytest.raises(ValueError, match="is an adapter.*merge_and_unload"):
        pbcl.predict(tmp_path / "adapter", pairs)


def test_an_old_torchao_is_named_with_its_fix(checkpoint, tmp_path, monkeypatch):
    peft = pytest.importorskip("peft")
    model = AutoModelForSequenceClassification.from_pretrained(checkpoint())
    adapted = peft.get_peft_model(model, peft.LoraConfig(target_modules=["query"]))
    adapted.save_pretrained(tmp_path / "adapter")
    refusal = Mock(side_effect=ImportError("Found an incompatible version of torchao."))
    monkeypatch.setattr("peft.tuners.lora.torchao.is_torchao_available", refusal)
    with pytest.raises(ValueError, match="pip uninstall torchao"):
        pbcl.predict(tmp_path / "adapter", "sample-test")


@pytest.mark.parametrize("method", ["temperature", "vector", "platt"])
def test_a_rerankers_one_logit_is_that_of_the_second_class(checkpoint, tmp_path, method):
    model, calibrator = checkpoint(names=["LABEL_0"]), fitted(method, ["no", "yes"])
    logit = piped(model, ["LABEL_0"], function_to_apply="none")
    pbcl.fold_calibrator(calibrator, model, tmp_path / "out")
    expected = softmax(calibrator.transform(np.hstack([0 * logit, logit])), axis=1)[:, 1:]
    assert piped(tmp_path / "out", ["LABEL_0"]) == pytest.approx(expected, abs=1e-5)


def test_a_tokenizer_without_a_padding_token_will_do(checkpoint):
    model, tokenizer = checkpoint("gpt2", pad_token_id=None), copy.deepcopy(tiny_tokenizer())
    tokenizer.pad_token = None
    tokenizer.save_pretrained(model)
    assert models.load_tokenizer(str(model)).pad_token_id is None
    assert_folds(fitted("temperature"), model, CLASSES)


def test_a_calibrator_that_saw_fewer_scores_than_the_model_gives_is_refused(checkpoint, tmp_path):
    rows = random_predictions(0, 1000, sharpness=2)
    own = pbcl.Predictions.from_confidence(rows.confidence, rows.correct)
    with pytest.raises(ValueError, match="confidences alone"):
        pbcl.fold_calibrator(pbcl.fit_calibrator(own), checkpoint(), tmp_path / "out")
    merged = fitted("platt", ["entailment", "not_entailment"])
    with pytest.raises(ValueError, match="a temperature or a vector on all three scores"):
        pbcl.fold_calibrator(merged, checkpoint(), tmp_path / "out")


def test_the_copy_has_its_own_card_and_takes_no_calibrator_twice(checkpoint, tmp_path):
    model, once, twice = checkpoint(), tmp_path / "once", tmp_path / "twice"
    (model / "README.md").write_text(original := "pipeline('text-classification', 'me/model')")
    fitted("temperature").save(tmp_path / "c.json")
    pbcl.fold_calibrator(fitted("temperature"), model, once)
    with pytest.raises(ValueError, match="holds this calibrator already"):
        pbcl.fold_calibrator(pbcl.load_calibrator(tmp_path / "c.json"), once, twice)
    assert not twice.exists()
    pbcl.fold_calibrator(fitted("vector"), once, twice)
    for copied, methods in (once, "(temperature)"), (twice, "(temperature, then vector)"):
        card = (copied / "README.md").read_text()
        assert methods in card and "me/model" not in card and str(tmp_path) not in card
        assert (copied / "README.original.md").read_text() == original
    with pytest.raises(ValueError, match="holds this calibrator already"):
        pbcl.fold_calibrator(fitted("temperature"), twice, tmp_path / "thrice")


def test_a_calibrator_with_a_floor_is_refused(checkpoint, tmp_path):
    rows = random_predictions(0, 1000, sharpness=2)
    rounded = pbcl.Predictions.from_probabilities(rows.probabilities.round(2), rows.labels, CLASSES)
    with pytest.raises(ValueError, match="adds a floor"):
        pbcl.fold_calibrator(pbcl.fit_calibrator(rounded), checkpoint(), tmp_path / "out")
