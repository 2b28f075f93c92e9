from copy import deepcopy as copy

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, ElectraForPreTraining, pipeline

import pbcl
from pbcl.classes import CLASSES
from pbcl.training import models
from tests.helpers import small_model

TOKENIZER = models.load_tokenizer("tiny")
PAIRS = pbcl.load_pairs("sample-test").head(12)
BART_ORDER = CLASSES[::-1]


def saved(folder, names=CLASSES, precision=torch.float32):
    torch.manual_seed(0)
    model = small_model("bert", len(TOKENIZER), id2label=dict(enumerate(names)))
    models.save_classifier(model.to(precision), TOKENIZER, folder)
    return folder


def test_classes_are_mapped_by_name(tmp_path):
    usual = pbcl.predict(saved(tmp_path / "a"), PAIRS)
    reverse = pbcl.predict(saved(tmp_path / "b", [name.upper() for name in BART_ORDER]), PAIRS)
    assert np.array_equal(reverse.logits, usual.logits[:, ::-1])


def test_anonymous_classes_need_their_order(tmp_path):
    folder = saved(tmp_path / "a", ["LABEL_0", "LABEL_1", "LABEL_2"])
    with pytest.raises(ValueError, match="not one of the classes .label_0"):
        pbcl.predict(folder, PAIRS)
    named = pbcl.predict(saved(tmp_path / "b", BART_ORDER), PAIRS)
    assert np.array_equal(pbcl.predict(folder, PAIRS, classes=BART_ORDER).logits, named.logits)
    with pytest.raises(ValueError, match="contradicts"):
        pbcl.predict(tmp_path / "b", PAIRS, classes=CLASSES)


def test_electras_own_kind_of_checkpoint(tmp_path):
    source = ElectraForPreTraining(models.new_classifier("tiny", 5).config)
    source.config.id2label = {0: "LABEL_0", 1: "LABEL_1"}
    source.config.label2id = {"LABEL_0": 0, "LABEL_1": 1}
    source.config.save_pretrained(tmp_path / "model")
    TOKENIZER.save_pretrained(tmp_path / "model")
    transposed = {
        k: v.T.contiguous().T if v.ndim == 2 else v for k, v in source.state_dict().items()
    }
    torch.save(transposed, tmp_path / "model" / "pytorch_model.bin")
    model = models.new_classifier(str(tmp_path / "model"), 0)
    assert all(weight.is_contiguous() for weight in model.parameters())
    torch.testing.assert_close(model.electra.state_dict(), source.electra.state_dict())
    run = pbcl.run("smoke", tmp_path / "run", model=tmp_path / "model", rows=60)
    assert run.arms == ["baseline", "control", "contrastive"]

    heads = [models.new_classifier(str(tmp_path / "model"), s).classifier for s in (0, 0, 1)]
    assert torch.equal(heads[0].out_proj.weight, heads[1].out_proj.weight)
    assert not torch.equal(heads[0].out_proj.weight, heads[2].out_proj.weight)
    with pytest.raises(ValueError, match="not a fine-tuned classifier"):
        pbcl.predict(tmp_path / "model", PAIRS)


def test_float16_checkpoints_train_in_float32(tmp_path):
    folder = str(saved(tmp_path, precision=torch.float16))
    assert models.new_classifier(folder, 0).dtype == torch.float32
    assert models.trained_classifier(folder).dtype == torch.float32


def test_a_folder_without_a_tokenizer_is_refused(tmp_path):
    small_model("bert", 50).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="tokenizer"):
        pbcl.predict(tmp_path, PAIRS)


def test_a_fourth_epoch_from_ones_own_checkpoint_loads_in_a_pipeline(tmp_path):
    own = saved(tmp_path / "own", BART_ORDER)
    always = pbcl.load_pairs("sample-train").assign(label="entailment")
    with pytest.warns(UserWarning, match="little to work on"):
        run = pbcl.run("smoke", tmp_path / "run", baseline=own, train=always, learning_rate=0.02)
    before = pbcl.predict(own, "sample-test").logits
    np.testing.assert_allclose(run.predictions("baseline", "test").logits, before, atol=1e-6)

    classify = pipeline("text-classification", model=str(run.model_path("control")), device="cpu")
    answer = classify({"text": PAIRS["premise"][0], "text_pair": PAIRS["hypothesis"][0]})
    assert answer["label"] == "entailment"
    assert answer["score"] == pytest.approx(run.predictions("control", "test").confidence[0], 1e-4)


def test_run_and_predict_take_the_arg_max_on_hans_and_the_sum_elsewhere(tmp_path, monkeypatch):
    model = small_model("bert", len(TOKENIZER))
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor([0.4, 0.3, 0.3]).log()
    models.save_classifier(model, TOKENIZER, folder := tmp_path / "model")
    pairs = PAIRS.assign(label=["entailment", "non-entailment"] * 6, heuristic="h", subcase="s")
    pairs.to_json(tmp_path / "hans-validation.jsonl.gz", orient="records", lines=True)
    pairs.to_csv(tmp_path / "mine.csv", index=False)
    monkeypatch.setenv("PBCL_DATA", str(tmp_path))
    sets = {"hans": "hans-validation", "mine": tmp_path / "mine.csv"}
    run = pbcl.run("smoke", tmp_path / "run", baseline=folder, arms=[], evaluate=sets)
    for split, entailment in {"hans": 4 / 7, "mine": 0.4}.items():
        for rows in run.predictions("baseline", split), pbcl.predict(folder, sets[split]):
            assert rows.probabilities[:, 0] == pytest.approx([entailment] * 12)


@pytest.mark.parametrize("pad_id", [None, 0, 7])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_decoder_gives_the_logits_of_one_row_at_a_time(tmp_path, side, pad_id):
    model, tokenizer = small_model("gpt2", len(TOKENIZER), pad_token_id=pad_id), copy(TOKENIZER)
    tokenizer.padding_side = side
    models.save_classifier(model, tokenizer, tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)  # an older one then gives no token types
    alone = [
        model(**tokenizer(premise, hypothesis, return_tensors="pt")).logits.detach()
        for premise, hypothesis in zip(PAIRS["premise"], PAIRS["hypothesis"], strict=True)
    ]
    np.testing.assert_allclose(pbcl.predict(tmp_path, PAIRS).logits, torch.cat(alone), atol=1e-5)
    if pad_id != 0:
        with pytest.raises(ValueError, match="read padding as text"):
            pbcl.run("smoke", tmp_path / "run", baseline=tmp_path, evaluation_rows=3)


def test_a_checkpoint_of_two_classes_is_scored_two_way(tmp_path):
    model = small_model("bert", len(TOKENIZER), id2label={0: "not_entailment", 1: "entailment"})
    model.classifier.weight.data.zero_()
    model.classifier.bias.data = torch.tensor([0.8, 0.2]).log()
    models.save_classifier(model, TOKENIZER, tmp_path / "rte")
    predictions = pbcl.predict(tmp_path / "rte", PAIRS)
    assert predictions.classes == ("entailment", "non-entailment")
    assert pbcl.score(predictions)["ece"] == pytest.approx(0.8 - 2 / 3)
    with pytest.raises(ValueError, match="two classes"):
        pbcl.run("smoke", tmp_path / "run", baseline=tmp_path / "rte")


def test_pairs_without_labels_get_predictions_without_labels(tmp_path, capsys):
    labelled = pbcl.predict(model := saved(tmp_path), PAIRS)
    own = PAIRS.rename(columns={"premise": "Q", "label": "verdict"})
    bare = pbcl.predict(model, own, columns={"premise": "Q"})
    assert not bare.labelled and "map label to it" in capsys.readouterr().err
    assert np.array_equal(bare.logits, labelled.logits)
    mapped = pbcl.predict(model, own, columns={"premise": "Q", "label": "verdict"})
    assert np.array_equal(mapped.labels, labelled.labels)

    stub = PAIRS.copy()
    stub.loc[0] = ["A premise alone.", "", "-"]
    partly = pbcl.predict(model, stub)
    assert (partly.dropped, partly.labels.tolist()) == (1, labelled.labels[1:].tolist())


def test_weights_that_are_not_contiguous_are_saved(tmp_path):
    model = small_model("electra", len(TOKENIZER))
    weight = model.classifier.dense.weight
    weight.data = weight.data.T.contiguous().T
    models.save_classifier(model, TOKENIZER, tmp_path)
    assert torch.equal(models.trained_classifier(str(tmp_path)).classifier.dense.weight, weight)
