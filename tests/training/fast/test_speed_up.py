import copy
import inspect
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import pbcl
from pbcl.training.fast.packing import lay_out
from tests.training.steps import KINDS, PAIRS, TOKENIZER, model_of
from tests.training.trainer_script import data, trainer

PACKED = ["bert", "electra", "roberta", "deberta-v2"]


def batch(rows=slice(30), side="right"):
    texts = PAIRS["premise"][rows].tolist(), PAIRS["hypothesis"][rows].tolist()
    return dict(TOKENIZER(*texts, padding=True, padding_side=side, return_tensors="pt"))


def lines_seen(model):
    """The number of lines in each batch that reaches the word vectors."""
    seen = []
    model.get_input_embeddings().register_forward_hook(lambda _, __, out: seen.append(len(out)))
    return seen


def assert_same(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("kind", KINDS)
def test_logits_loss_and_gradients_are_the_plain_models(kind, side):
    inputs, results = batch(side=side) | {"labels": torch.arange(30) % 3}, []
    quick = pbcl.speed_up(model_of(kind))
    seen = lines_seen(quick)
    for model in (quick, model_of(kind)):
        output = model(**inputs)
        output.loss.backward()
        results.append([output.loss, output.logits, *(one.grad for one in model.parameters())])
    assert output.logits.std(dim=0).min() > 0.01, "the model must be able to show a leak"
    assert_same(*results)
    assert (seen[0] < 30) == (kind in PACKED and (kind, side) != ("deberta-v2", "left"))


@pytest.mark.parametrize("kind", PACKED)
@given(seed=st.integers(0, 999), has_holes=st.booleans())
def test_any_ids_and_mask_give_the_plain_logits(kind, seed, has_holes):
    model = model_of(kind)
    torch.manual_seed(seed)
    rows, width = torch.randint(1, 9, []), torch.randint(1, 90, [])
    ids = torch.randint(8, (rows, width))  # the padding token is among them
    mask = torch.arange(width) < torch.randint(1, width + 1, (rows, 1))
    mask = (mask & (torch.rand(rows, width) > 0.2 * has_holes)).long()
    expected = model(ids, mask).logits
    assert_same(pbcl.speed_up(model)(ids, mask).logits, expected)


@given(st.lists(st.integers(1, 130), min_size=1, max_size=70), st.booleans())
def test_rows_never_share_a_cell_or_cross_a_line(lengths, is_training):
    starts, lines, width = lay_out(lengths, is_training)
    spans = [range(start, start + n) for start, n in zip(starts, lengths, strict=True)]
    assert len({cell for span in spans for cell in span}) == sum(lengths)
    assert all(span[0] // width == span[-1] // width < lines for span in spans)


@pytest.mark.parametrize("kind", ["bert", "deberta-v2"])
@pytest.mark.parametrize(
    "asked",
    [
        {"output_hidden_states": True},
        {"output_attentions": True},
        {"position_ids": torch.zeros(1, 1, dtype=torch.long)},
        {"attention_mask": None},
    ],
    ids=lambda asked: next(iter(asked)),
)
def test_a_call_that_cannot_be_packed_runs_unchanged(kind, asked):
    ours, theirs = (m(**batch() | asked) for m in (pbcl.speed_up(model_of(kind)), model_of(kind)))
    torch.testing.assert_close(dict(ours), dict(theirs), atol=0, rtol=0)


class MeanPooler(torch.nn.Module):
    def forward(self, states):
        return states.mean(dim=1)


@pytest.mark.filterwarnings("ignore:`gradient_checkpointing_enable` is deprecated")
@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.gradient_checkpointing_enable(),
        lambda model: model.set_attn_implementation("eager"),
        lambda model: setattr(model.config, "output_hidden_states", True),
        lambda model: setattr(model.bert, "pooler", MeanPooler()),
    ],
)
def test_a_model_that_is_changed_later_runs_unchanged_with_its_dropout(change):
    gradients = []
    for model in (pbcl.speed_up(model_of("bert")), model_of("bert")):
        change(model.train())
        torch.manual_seed(0)
        model(**batch()).logits.sum().backward()
        gradients.append(model.get_input_embeddings().weight.grad)
    assert torch.equal(*gradients)


def test_a_subclass_that_may_read_other_tokens_is_left_alone():
    class BertForSequenceClassification(transformers.BertForSequenceClassification):
        pass

    model = BertForSequenceClassification(model_of("bert").config)
    assert type(pbcl.speed_up(model)) is BertForSequenceClassification


def test_nothing_is_packed_on_another_device():
    model = pbcl.speed_up(model_of("deberta-v2").to("meta"))
    seen = lines_seen(model)
    model(**{name: values.to("meta") for name, values in batch().items()})
    assert seen == [30]


@pytest.mark.parametrize("kind", PACKED)
def test_it_trains_under_autocast(kind):
    model = pbcl.speed_up(model_of(kind))
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = (one(**batch()).logits for one in (model, model_of(kind)))
        model.train()(**batch(), labels=torch.arange(30) % 3).loss.backward()
    torch.testing.assert_close(ours, theirs, atol=0.1, rtol=0)
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


def reloaded(model):
    file = io.BytesIO()
    torch.save(model, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@pytest.mark.parametrize("copied", [copy.deepcopy, reloaded])
def test_a_copy_packs_and_uses_its_own_weights(copied):
    model = pbcl.speed_up(model_of("bert"))
    twin = pbcl.speed_up(copied(model))
    seen = lines_seen(twin)
    twin.classifier.bias.data += 1
    assert_same(twin(**batch()).logits, model(**batch()).logits + 1)
    assert type(twin) is type(model) and seen[0] < 30


def test_it_saves_an_ordinary_checkpoint_and_keeps_its_signature(tmp_path):
    quick, plain = pbcl.speed_up(model_of("electra")), model_of("electra")
    files = []
    for name, model in {"quick": quick, "plain": plain}.items():
        model.save_pretrained(tmp_path / name)
        files.append({file.name: file.read_bytes() for file in (tmp_path / name).iterdir()})
    assert files[0] == files[1]
    assert json.loads(files[0]["config.json"])["architectures"] == [type(plain).__name__]
    assert inspect.signature(quick.forward) == inspect.signature(plain.forward)


@pytest.mark.parametrize("kind", ["Trainer", "BundleTrainer"])
def test_a_trainer_makes_the_same_updates(tmp_path, kind):
    results = []
    for prepare in (pbcl.speed_up, lambda model: model):
        one = trainer(tmp_path, rows=16, accumulation=2)
        model = prepare(one.model)
        if kind == "Trainer":
            one = transformers.Trainer(model, one.args, None, data(), processing_class=TOKENIZER)
        seen = lines_seen(model)
        one.train()
        results.append((sum(seen), model.state_dict(), one.predict(data()).predictions))
    assert results[0][0] < 0.7 * results[1][0]
    assert_same(results[0][1:], results[1][1:])


@pytest.mark.parametrize("kind", ["bert", "electra"])
def test_an_adapter_is_packed_too(kind):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(task_type="SEQ_CLS", target_modules=["query"], init_lora_weights=False)
    model = peft.get_peft_model(model_of(kind), config).eval()
    seen, expected = lines_seen(model), model(**batch()).logits
    assert_same(pbcl.speed_up(model)(**batch()).logits, expected)
    assert seen[1] < seen[0]


def test_an_interrupted_call_leaves_nothing_behind():
    def interrupt(*_):
        raise KeyboardInterrupt

    model = pbcl.speed_up(model_of("deberta-v2"))
    with model.pooler.register_forward_hook(interrupt), pytest.raises(KeyboardInterrupt):
        model(**batch())
    states = [one.deberta(**batch()).last_hidden_state for one in (model, model_of("deberta-v2"))]
    assert torch.equal(*states)


def test_threads_that_share_the_model_get_their_own_logits():
    plain, model = model_of("deberta-v2"), pbcl.speed_up(model_of("deberta-v2"))
    batches = [batch(slice(start, 2 * start)) for start in range(5, 25)]
    with ThreadPoolExecutor(4) as pool:
        ours = list(pool.map(lambda inputs: model(**inputs).logits, batches))
    assert_same(ours, [plain(**inputs).logits for inputs in batches])
