"""Chapters 2 to 5 on the tiny model: what they train, and what they say after a student's edits."""

import os
import re
import shutil
from itertools import combinations

import pytest
import torch
from safetensors.torch import load_file
from torch.optim.optimizer import register_optimizer_step_pre_hook

import pbcl
from pbcl import teaching
from pbcl.errors import InputError
from pbcl.teaching import opening, sizes
from tests.book.chapters import run_all
from tests.helpers import ROOT
from tools import notebooks

NAMES = ("baseline", "control", "contrastive")
REUSE = ("REUSE = False", "REUSE = True")
TRAINING, LOADING = "experiment.keep(", "book.Experiment("


class Reader:
    """Runs a chapter, and counts the models that it trains by their optimisers."""

    def __init__(self):
        self.optimizers, self.stop_at = [], None

    def count_step(self, optimizer, *_):
        if optimizer not in self.optimizers:
            if len(self.optimizers) == self.stop_at:
                raise KeyboardInterrupt
            self.optimizers.append(optimizer)

    def run(self, name, *edits, until=None, stop_at=None):
        self.optimizers, self.stop_at = [], stop_at
        with register_optimizer_step_pre_hook(self.count_step):
            chapter = run_all(name, *edits, until=until)
        chapter.trained = len(self.optimizers)
        return chapter

    def stop(self, name, *edits, after=0):
        with pytest.raises(KeyboardInterrupt):
            self.run(name, *edits, stop_at=after)


def settle(monkeypatch, folder):
    monkeypatch.setenv("PBCL_RUNS", str(folder))
    for name in ("PBCL_SIZE", "PBCL_REUSE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sizes, "has_cuda", lambda: False)


@pytest.fixture(scope="module")
def first_reading(tmp_path_factory):
    """The folder that Chapters 2 and 3 leave, and those two chapters."""
    folder = tmp_path_factory.mktemp("lessons")
    with pytest.MonkeyPatch.context() as monkeypatch:
        settle(monkeypatch, folder)
        return folder, Reader().run("02"), Reader().run("03")


@pytest.fixture
def newcomer(smoke, tmp_path, monkeypatch):
    settle(monkeypatch, tmp_path / "runs")
    monkeypatch.setattr(opening, "run", lambda _: smoke)  # stands in for the main study's rows
    return Reader()


@pytest.fixture
def reader(first_reading, newcomer):
    """Someone who has run Chapters 2 and 3."""
    shutil.copytree(first_reading[0], os.environ["PBCL_RUNS"])
    return newcomer


def same_weights(*folders):
    a, b = (load_file(folder / "model.safetensors") for folder in folders)
    return all(torch.equal(a[name], b[name]) for name in a)


def snippets(name, word):
    """The code in a chapter's solutions that holds a word."""
    prose = notebooks.prose(next((ROOT / "book").glob(f"{name}-*.ipynb")))
    return [code for code in re.findall(r"(?s)```python\n(.*?)```", prose) if word in code]


def test_each_model_is_trained_once_and_every_chapter_measures_it(first_reading, reader):
    chapters = [*first_reading[1:], reader.run("04"), reader.run("05")]
    assert [one.trained for one in chapters] == [1, 2, 0, 0]
    assert not any(re.search(r"(?i)\bnan\b|You have no", one.page) for one in chapters)
    second, third, fourth, fifth = chapters
    assert (second.baseline.logits == fourth.model.logits).all()
    (folder,) = fifth.experiment.models("contrastive")
    for kept, split in [(third.models["contrastive"], "test"), (fifth.after, "validation")]:
        assert kept.logits == pytest.approx(
            pbcl.predict(folder, f"sample-{split}").logits, abs=1e-6
        )
    assert "negated" not in fifth.page  # the answer to an exercise


def test_a_training_cell_trains_unless_it_is_told_to_reuse(reader, monkeypatch):
    assert [reader.run(name, until=TRAINING).trained for name in ("02", "03")] == [1, 2]
    assert [reader.run(name, REUSE, until=TRAINING).trained for name in ("02", "03")] == [0, 0]
    monkeypatch.setenv("PBCL_REUSE", "1")
    assert reader.run("02", until=TRAINING).trained == 0


def test_arms_stay_with_the_baseline_that_they_came_from(reader):
    old = teaching.Experiment().models(*NAMES)
    edited = reader.run("02", ("max_length=128", "max_length=12"), until=TRAINING)
    with pytest.raises(InputError, match="no longer your baseline"):
        edited.experiment.keep("control", None, old[0], edited.pairs)
    fifth = reader.run("05", until=LOADING)
    assert fifth.trained == 2 and "You have no contrastive model" in fifth.page
    new = fifth.experiment.models(*NAMES)
    assert not any(same_weights(*pair) for pair in zip(old, new, strict=True))

    reader.run("02", until=TRAINING)  # the edit is undone
    fifth = reader.run("05", until=LOADING)
    assert fifth.trained == 0 and fifth.experiment.models(*NAMES) == old


@pytest.mark.parametrize(
    ("file", "left"), [("model.safetensors", None), ("model.safetensors", 0.9), ("config.json", 0)]
)
def test_a_model_that_a_drive_has_damaged_is_trained_again_and_its_arms_stay(reader, file, left):
    path = teaching.Experiment().models("baseline")[0] / file
    whole = path.read_bytes()
    path.unlink() if left is None else path.write_bytes(whole[: int(left * len(whole))])
    assert reader.run("02", REUSE, until=TRAINING).trained == 1
    assert path.read_bytes() == whole and reader.run("04", until=LOADING).trained == 0


def test_a_chapter_opened_first_says_what_it_lacks_and_makes_it(newcomer):
    third = newcomer.run("03", until=LOADING)
    assert third.trained == 1
    assert re.search("You have no baseline model.*which takes a minute or so", third.page)
    second = newcomer.run("02", REUSE)
    assert second.trained == 0 and second.steps.max() >= 3 * len(second.pairs) / 32


def test_a_stop_loses_no_finished_model(newcomer):
    newcomer.stop("03", after=2)
    assert newcomer.run("03", REUSE, until=TRAINING).trained == 1


def test_a_size_that_was_only_tried_does_not_stick(reader):
    reader.stop("02", ('SIZE = "auto"', 'SIZE = "colab"'))
    reader.stop("04", ("SIZE = None", 'SIZE = "colab"'), after=1)
    fifth = reader.run("05", until=LOADING)
    assert fifth.trained == 0 and "Your size is laptop" in fifth.page


def test_which_setting_chooses_the_size(newcomer, monkeypatch):
    def chosen():
        return [sizes.chosen_size(setting) for setting in (None, "auto", "Colab ")]

    assert chosen() == ["laptop", "laptop", "colab"]
    monkeypatch.setattr(sizes, "has_cuda", lambda: True)
    assert chosen() == ["colab", "colab", "colab"]
    newcomer.run("02", ('SIZE = "auto"', 'SIZE = "paper"'), until=TRAINING)
    assert chosen() == ["paper", "colab", "colab"]
    monkeypatch.setenv("PBCL_SIZE", "laptop")
    assert chosen() == ["laptop", "laptop", "colab"]
    with pytest.raises(InputError, match="no size .*big.*laptop, colab, paper"):
        sizes.chosen_size("big")


def test_the_loops_run_without_speed_up(reader):
    removal = ("model = pbcl.speed_up(model)", "")
    assert [reader.run(name, removal, until=TRAINING).trained for name in ("02", "03")] == [1, 2]


def test_2_on_another_split(reader):
    second = reader.run("02", REUSE, ('SPLIT = "test"', 'SPLIT = "validation"'))
    assert "validation rows, your baseline" in second.page
    assert not re.search(r"\btest\b", second.page)


def test_3_the_arms_differ_in_nothing_but_the_loss(reader):
    third = reader.run("03", ("ALPHA = 0.5", "ALPHA = 0.0"), until=TRAINING)
    baseline, control, contrastive = third.experiment.models(*NAMES)
    assert same_weights(control, contrastive) and not same_weights(control, baseline)


def test_3_follows_the_margin_the_batch_size_and_an_added_arm(first_reading, reader):
    usual = first_reading[2]
    assert re.findall(r"(?m)^(?:ours|the package's) +(.*)", usual.page) == ["0.930677"] * 2
    third = reader.run(
        "03",
        ("MARGIN = 0.5", "MARGIN = 1.0"),
        ("ALPHA = 0.5", "ALPHA = 0.25"),
        ("BATCH_SIZE = 32", "BATCH_SIZE = 64"),
        ('SURE = "test", 0.9', 'SURE = "validation", 0.5'),
        ('"contrastive": paper_loss', '"mine": paper_loss'),
    )
    ours, packaged = re.findall(r"(?m)^(?:ours|the package's) +(.*)", third.page)
    assert float(ours) == pytest.approx(float(packaged), abs=2e-6)
    assert "where 1 is wanted, so the hinge is 0.903" in third.page
    assert "Your mine model is" in third.page and "contrastive model" not in third.page
    assert "above 0.5" in third.page and "validation rows. The dashed line is at 0.5" in third.page

    batches = [third.pairs.iloc[rows] for rows in third.batches]
    tables = [pbcl.pair_weights(one.premise, one.hypothesis, one.label) for one in batches]
    pairs = sum(table.count_nonzero().item() for table in tables) / 2 / len(tables)
    assert f"A batch of 64 of your rows has about {pairs:.0f} pairs" in third.page
    assert pairs > 1.5 * usual.pairs_per_batch


def test_3_each_custom_loss_trains_a_model_of_its_own_and_leaves_the_arms_alone(reader):
    third = reader.run("03", REUSE, ("TRY_IT = False", "TRY_IT = True"))
    experiment = third.experiment
    arms, custom = experiment.models(*NAMES), experiment.models("custom")
    for code in snippets("03", "try_out"):
        exec(code, third.try_out.__globals__)
        custom += experiment.models("custom")
    assert len(custom) == 3 and experiment.models(*NAMES) == arms
    assert not any(same_weights(*pair) for pair in combinations(custom + arms, 2))


def test_4_follows_the_model_the_bins_the_split_and_the_arms(reader, smoke):
    fourth = reader.run(
        "04",
        ('MODEL = "baseline"', 'MODEL = "contrastive"'),
        ("BINS = 10", "BINS = 50"),
        ('SPLIT = "test"', 'SPLIT = "validation"'),
        ('ARM = "control", "contrastive"', 'ARM = "contrastive", "baseline"'),
    )
    page, model = fourth.page, fourth.experiment.predictions("contrastive", "validation")
    scores = pbcl.score(model, bins=50)
    ece = f"{scores['ece']:.3f}"
    assert re.findall(r"ECE (\S+), MCE (\S+)", page) == [(ece, f"{scores['mce']:.3f}")] * 2
    assert f"In 50 bins of the validation rows, your contrastive model has an ECE of {ece}" in page
    assert "baseline" not in page.partition("Brier score is lowest")[0]
    assert page.count(f"contrastive: ECE {ece}") == 2  # on the slider, and beside the others
    for table in (fourth.sweep.loc[1], fourth.change["a"]):
        assert table[["ece", "brier"]].tolist() == pytest.approx([scores["ece"], scores["brier"]])
    assert "Against your contrastive model, your baseline model's ECE" in page
    assert "Baseline minus contrastive, on validation rows" in page
    assert not re.search(r"\btest rows\b|-test\b", page.partition("the main study")[0])
    seeds = [smoke.predictions("baseline", "validation", seed) for seed in smoke.seeds]
    mean = sum(pbcl.score(one, bins=50)["ece"] for one in seeds) / len(seeds)
    assert fourth.changes["Main study, all seeds"].loc["ece", "b"] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("low", "high", "words"),
    [(-2, -1, "clearly lower"), (-1, 0, "not clearly different"), (1, 2, "clearly higher")],
)
def test_4_calls_a_change_clear_only_if_its_interval_leaves_out_0(reader, low, high, words):
    edit = ("shown = change.loc", f"change[['low', 'high']] = {low}, {high}\nshown = change.loc")
    assert f"ECE is {words}, and" in reader.run("04", edit, until="def judged").page


def test_5_follows_the_arms_the_split_and_the_words(reader):
    fifth = reader.run(
        "05",
        ('SPLIT = "validation"', 'SPLIT = "test"'),
        ('ARM = "control", "contrastive"', 'ARM = "control", "baseline"'),
        ('WORDS = ["no",', 'WORDS = ["a", "no",'),
    )
    errors = (~fifth.experiment.predictions("baseline", "test").correct).sum()
    own, _, papers = fifth.page.partition("Error rate within the category")
    assert f"Your baseline model makes {errors} errors on the test rows" in own
    assert "contrastive model" not in own and "The main study on test rows" in papers
    assert fifth.table.loc["Your seed", "net"] == (~fifth.before.correct).sum() - errors
    assert fifth.in_premise.any()


def test_the_code_in_the_solutions_of_4_and_5_runs(reader, capsys):
    for name, word, until in [("04", "binned_ece", "MODEL ="), ("05", "negated", LOADING)]:
        scope = vars(reader.run(name, until=until))
        for code in snippets(name, word):
            exec(code, scope)
    assert re.search(r"(?s)200 0\.\d+.*negated entailments: \d+%", capsys.readouterr().out)
