"""Arms of one's own: what they train, and when a stored one is reused."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import cross_entropy

import pbcl
from pbcl.study import stages
from tests.training.trainer_script import LearnedMargin

pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses


@pytest.fixture
def run(smoke, tmp_path, monkeypatch):
    """A short last stage. `run.trained` lists the arms that the last call trained."""
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path / "runs"))
    train = stages.train
    monkeypatch.setattr(stages, "train", lambda *a: run.trained.append(a[2].name) or train(*a))

    def run(arms, **options):
        run.trained = []
        options = {"rows": 90, "frozen": True, "learning_rate": 0.01} | options
        return pbcl.run("smoke", baseline=smoke.model_path("baseline"), arms=arms, **options)

    return run


def logits(run, arm, seed=None):
    return run.predictions(arm, seed=seed).logits


def the_papers(logits, labels, weights):
    scores, margin = logits.log_softmax(dim=1), 0
    for i, j in weights.nonzero().tolist():
        margin += weights[i, j] * (0.5 - scores[i, labels[i]] + scores[j, labels[i]]).relu()
    return 0.5 * cross_entropy(logits, labels) + 0.5 * margin


class OnlyCrossEntropy(pbcl.BundleLoss):
    def forward(self, logits, labels, weights):
        return cross_entropy(logits, labels)


@pytest.mark.parametrize(("frozen", "size"), [(True, 32), (False, 16)])
def test_an_own_loss_equal_to_a_presets_gives_its_result(run, frozen, size):
    arms = {"contrastive": pbcl.Arm(), "control": pbcl.Arm(alpha=0)}
    arms |= {"function": pbcl.Arm(loss=the_papers), "subclass": pbcl.Arm(loss=OnlyCrossEntropy())}
    done = run(arms, frozen=frozen, batch_size=size, learning_rate=1e-3)
    np.testing.assert_allclose(logits(done, "function"), logits(done, "contrastive"), atol=1e-4)
    np.testing.assert_allclose(logits(done, "subclass"), logits(done, "control"), atol=1e-4)
    assert np.abs(logits(done, "control") - logits(done, "contrastive")).max() > 0.01


def test_an_own_arm_is_treated_like_any_other(run, tmp_path):
    done = run({"control": {"alpha": 0}, "1": pbcl.Arm(margin=np.float32(2))}, seeds=[0, 1])
    for opened in (done, pbcl.export_run(done, tmp_path / "export")):
        assert opened.table("metrics", "test", ["1+T"])["seed"].tolist() == [0, 1]
        compared = opened.table("differences", arms=["1"])
        rivals = {("control", "test"), ("control+T", "test"), ("control", "validation")}
        assert set(zip(compared["against"], compared["split"], strict=True)) == rivals
        assert "1" in pbcl.report(opened, tmp_path / "report").split()


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("code", [{"loss": the_papers}, {"rows": lambda pairs: pairs.head(60)}])
def test_code_of_ones_own_is_reused_only_under_a_version(run, tmp_path, code, is_named):
    out = tmp_path / "out" if is_named else None
    run(["control"], out=out)
    for version, trains in [(None, 1), (None, 1), ("1", 1), ("1", 0), (1, 0), ("2", 1), (None, 1)]:
        run({"control": pbcl.Arm(alpha=0), "mine": pbcl.Arm(**code, version=version)}, out=out)
        assert run.trained == ["mine"] * trains


def test_a_changed_arm_retrains_only_itself(run):
    run({"control": pbcl.Arm(alpha=0), "mine": pbcl.Arm(alpha=0.1)})
    for expected in (["mine"], []):
        run({"control": pbcl.Arm(alpha=0), "mine": pbcl.Arm(alpha=0.3)})
        assert run.trained == expected


@pytest.mark.parametrize(("version", "steps_again"), [(None, 3), ("1", 1)])
def test_a_loss_is_called_only_to_train_and_resumes_only_under_a_version(
    run, tmp_path, monkeypatch, version, steps_again
):
    monkeypatch.setattr("pbcl.training.progress.CHECKPOINT_SECONDS", 0)
    calls = []

    def loss(logits, labels, weights):
        calls.append(1)
        if len(calls) == 3:
            raise RuntimeError("the machine went away")
        return cross_entropy(logits, labels)

    options = {"arms": {"mine": pbcl.Arm(loss=loss, version=version)}, "out": tmp_path / "out"}
    with pytest.raises(RuntimeError):
        run(**options)
    run(**options)
    assert len(calls) == 3 + steps_again


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_torchscript_loss_trains(run):
    def plain(logits, labels, weights):
        return cross_entropy(logits, labels)

    done = run({"control": pbcl.Arm(alpha=0), "compiled": pbcl.Arm(loss=torch.jit.script(plain))})
    np.testing.assert_allclose(logits(done, "compiled"), logits(done, "control"), atol=1e-4)


def test_a_stage_of_one_batch_trains(run):
    done = run(["control"], rows=30)
    assert len(done.table("training")) == 1
    assert np.abs(logits(done, "control") - logits(done, "baseline")).max() > 1e-3


@pytest.mark.parametrize("frozen", [True, False])
def test_an_arm_may_change_its_rows_and_captions_say_so(run, frozen):
    def all_entailed(pairs):
        pairs["label"] = "entailment"
        return pd.concat([pairs, pairs.assign(hypothesis="Something else.")])

    arms = {"mine": pbcl.Arm(alpha=0, rows=all_entailed), "control": pbcl.Arm(alpha=0)}
    done = run(arms | {"same": pbcl.Arm(alpha=0, rows=lambda pairs: pairs)}, frozen=frozen)
    assert (done.predictions("mine").predicted == 0).all()
    assert np.array_equal(logits(done, "same"), logits(done, "control"))
    assert done.manifest["stages"]["seed-0/mine"]["rows"] == 180
    for table in (done.compare("control", "mine"), done.table("metrics", arms=["mine+T"])):
        assert "rows were changed for the arm mine" in table.attrs["source"]
    assert done.compare("control", "same").attrs["differs_in"].startswith("the training rows (")
    assert "changed" not in done.predictions("control").source


def test_a_named_folder_refuses_a_changed_arm_and_keeps_all(run, tmp_path):
    def contents():
        return {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}

    run({"mine": pbcl.Arm(loss=the_papers)}, out=(out := tmp_path / "out"))
    before = contents()
    with pytest.raises(ValueError, match="clip of mine.*new name"):
        run({"control": pbcl.Arm(alpha=0), "mine": pbcl.Arm(clip=None)}, out=out)
    assert contents() == before


def test_each_seed_trains_its_own_copy_of_a_module(run, tmp_path):
    loss = LearnedMargin()
    both = run({"learned": pbcl.Arm(loss=loss), "fixed": pbcl.Arm()}, seeds=[0, 1])
    alone = run({"learned": pbcl.Arm(loss=loss)}, seeds=[1], out=tmp_path / "alone")
    assert loss.margin.item() == 0.5
    np.testing.assert_allclose(logits(both, "learned", 1), logits(alone, "learned"), atol=1e-6)
    margins = both.table("training").groupby("arm")["margin"].last()
    assert margins["learned"] < margins["fixed"]


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ({"bad": {"margin": -1}}, "arm bad: margin must be .* at least 0"),
        ({"bad": {"margn": 1}}, "no field 'margn', only .*'margin'"),
        ({"bad": {"clip": 0}}, "clip=None"),
        ({"bad": {"bundled": False}}, "margin term would be 0"),
        ({"bad": {"batch_size": 2.5}}, "batch_size must be a whole number"),
        ({"bad": {"flat": "no"}}, "True or False"),
        ({"bad": {"loss": pbcl.BundleLoss}}, "instance"),
        ({"bad": {"loss": the_papers, "alpha": 0.3}}, "alpha would have no effect"),
        ({"bad": the_papers}, "must be a pbcl.Arm"),
        ({"bad": {"rows": 100}}, "rows must be a function"),
        ({"bad": {"rows": lambda pairs: None}}, "returned NoneType, not a DataFrame"),
        ({"bad": {"rows": lambda pairs: pairs.assign(label="x")}}, "rows of bad.*label 'x'"),
        ({"../bad": {}}, "cannot name an arm"),
        ({"bad+T": {}}, "cannot name an arm"),
        ({"Control": {}}, "letter case"),
        ({"baseline": {}}, "another name"),
        ([pbcl.Arm()], "needs a name"),
        ({"bad": {"loss": lambda z, y, w: z.sum() * np.nan}}, "bad, seed 0: .* NaN"),
        ({"bad": {"loss": lambda z, y, w: (z - z).sum().sqrt()}}, "bad, seed 0: .* NaN"),
        ({"bad": {"loss": lambda z, y, w: z.sum(1)}}, r"bad, seed 0: .*\[30\].* scalar"),
        ({"bad": {"loss": lambda z, y, w: z.sum().item()}}, "float.* scalar"),
        ({"bad": {"loss": lambda z, y, w: w.sum()}}, "no gradient"),
    ],
)
def test_a_bad_arm_gets_one_message_and_harms_no_other(run, tmp_path, arms, message):
    before = logits(run(["control"], out=tmp_path / "out"), "control")
    with pytest.raises(ValueError, match=message):
        run(arms, out=tmp_path / "out")
    mended = run({"control": pbcl.Arm(alpha=0), "bad": pbcl.Arm()}, out=tmp_path / "out")
    assert run.trained == ["bad"] and np.array_equal(logits(mended, "control"), before)


def test_the_command_takes_every_field_but_the_loss(command, tmp_path):
    line = ["run", "--profile", "smoke", "--rows", 60, "--out", tmp_path, "--json", "--arm", "mine"]
    out = command(*line, "alpha=0", "bundled=False", "batch-size=8", "clip=none", "score=prob")[1]
    assert json.loads(out)["arms"] == ["baseline", "control", "contrastive", "mine"]
    expected = pbcl.Arm(alpha=0, bundled=False, batch_size=8, clip=None, score="prob")
    assert pbcl.load_run(tmp_path).manifest["arms"]["mine"].items() >= expected.settings().items()
    for word, message in [("loss=f", "needs Python"), ("alpha=x", "alpha must"), ("a", "FIELD=")]:
        status, _, err = command(*line, word)
        assert (status, err.count("\n")) == (1, 1) and message in err
