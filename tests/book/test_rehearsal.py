"""Chapters 2 to 5 and the replication, rehearsed on the tiny model with their own cells."""

import os
import re
from itertools import combinations

import pytest
import torch
from safetensors.torch import load_file
from torch.optim.optimizer import register_optimizer_step_pre_hook

import pbcl
from pbcl import teaching
from pbcl.errors import InputError
from pbcl.teaching import opening, output, sizes
from pbcl.training.arm_losses import arm_loss
from pbcl.training.tiny import tiny_tokenizer
from tests.helpers import ROOT
from tools import notebooks

NAMES = ("baseline", "control", "contrastive")


class Reader:
    """Someone with a `runs/` folder. It notes what is said to them and each optimiser's steps."""

    def __init__(self):
        self.shown, self.optimizers, self.stop_at = [], [], None

    def count_step(self, optimizer, *_):
        if optimizer not in self.optimizers:
            if len(self.optimizers) == self.stop_at:
                raise KeyboardInterrupt
            self.optimizers.append(optimizer)

    def run(self, name, edit=("", ""), scope=None, hidden=False):
        """Run All, and return the variables. `trained` then counts the models that it trained."""
        self.shown, self.optimizers = [], []
        scope = scope or {"__name__": "__main__", "pbcl": pbcl, "book": teaching}
        skipped = {"setup", "cases", "exercise", *(() if hidden else ("remove-input", "solution"))}
        skipped |= {"skip-execution"} if "PBCL_BUILDING_SITE" in os.environ else set()
        cells = [
            notebooks.text(cell)
            for cell in cells_of(name)
            if cell["cell_type"] == "code" and not skipped & {*cell["metadata"].get("tags", [])}
        ]
        assert any(edit[0] in cell for cell in cells)
        for cell in cells:
            exec(cell.replace(*edit), scope)
        return scope

    @property
    def trained(self):
        return len(self.optimizers)

    @property
    def page(self):
        return re.sub(r"<[^>]+>", "", "\n".join(self.shown))


def cells_of(name):
    return notebooks.read(next((ROOT / "book").glob(f"{name}*.ipynb")))["cells"]


@pytest.fixture
def reader(smoke, tmp_path, monkeypatch):
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path / "runs"))
    monkeypatch.delenv("PBCL_SIZE", raising=False)
    monkeypatch.setattr(sizes, "has_cuda", lambda: False)
    monkeypatch.setattr(opening, "run", lambda _: smoke)  # stands in for the main study's rows
    one = Reader()
    monkeypatch.setattr(output, "display", lambda shown: one.shown.append(shown.data))
    monkeypatch.setattr(output, "_image", lambda *_, **__: "")  # drawing is most of a page's time
    with register_optimizer_step_pre_hook(one.count_step):
        yield one


def same_weights(*folders):
    a, b = (load_file(folder / "model.safetensors") for folder in folders)
    return all(torch.equal(a[name], b[name]) for name in a)


def test_at_the_papers_size_each_model_is_trained_once_and_every_chapter_measures_it(reader):
    trained, scopes, pages = [], {}, {}
    for chapter in ("02", "03", "04", "05"):
        setting = ('SIZE = "auto"', 'SIZE = "paper"') if chapter == "02" else ("", "")
        scopes[chapter] = reader.run(chapter, setting, hidden=True)
        trained.append(reader.trained)
        pages[chapter] = reader.page
        reader.run(chapter, setting, scopes[chapter], hidden=True)  # again, in the same kernel
        assert reader.trained == 0
    assert trained == [1, 2, 0, 0]
    assert all("Your size is paper" in page for page in pages.values())
    assert not any(re.search(r"(?i)\bnan\b|You have no", page) for page in pages.values())

    figures = re.compile(r"Your baseline is right on (\S+) .*? (\d\.\d{3})")
    assert figures.search(pages["02"]).groups() == figures.search(pages["04"]).groups()
    made = pbcl.predict(scopes["05"]["folders"][1], "sample-test")
    for chapter in ("03", "04", "05"):
        assert scopes[chapter]["contrastive"].logits == pytest.approx(made.logits, abs=1e-6)


def test_the_replication_gives_seven_tables_and_goes_on_after_a_stop(reader, tmp_path, monkeypatch):
    sets = {f"snli-{split}": split for split in ("train", "validation", "test")}
    for name, split in (sets | {f"anli-r{number}-test": "test" for number in "123"}).items():
        rows = pbcl.load_pairs(f"sample-{split}")
        rows.to_json(tmp_path / f"{name}.jsonl.gz", orient="records", lines=True)
    for name, value in {"DATA": str(tmp_path), "MODEL": "tiny", "SIZE": "paper"}.items():
        monkeypatch.setenv(f"PBCL_{name}", value)

    reader.stop_at = 2
    with pytest.raises(KeyboardInterrupt):
        reader.run("replicate", hidden=True)
    reader.stop_at = None
    scope = reader.run("replicate", hidden=True)
    assert reader.trained == 1 and scope["profile"] == "paper"
    assert re.findall(r"Table (\d)\. ", reader.page) == list("1234567")
    assert "unavailable" not in scope["tables"][3].to_string()
    reader.run("replicate", scope=scope, hidden=True)
    assert reader.trained == 0


def test_a_build_shows_the_replications_tables_without_training(reader, monkeypatch):
    monkeypatch.setenv("PBCL_BUILDING_SITE", "1")
    reader.run("replicate", hidden=True)
    assert reader.trained == 0 and "Nothing was trained" in reader.page
    assert re.findall(r"Table (\d)\. ", reader.page) == list("1234567")


def test_a_chapter_opened_first_says_what_it_lacks_and_makes_it(reader):
    reader.run("03")
    assert reader.trained == 3
    assert re.search("You have no baseline model.*which takes a minute or so", reader.page)
    reader.run("04")
    assert reader.trained == 0


def test_a_stop_loses_no_finished_model(reader):
    reader.run("02")
    reader.stop_at = 1
    with pytest.raises(KeyboardInterrupt):
        reader.run("03")
    reader.stop_at = None
    reader.run("03")
    assert reader.trained == 1


def test_an_edit_trains_anew_and_a_new_baseline_has_no_old_offspring(reader):
    first = reader.run("02")["folder"]
    old = reader.run("03")["experiment"].models("control", "contrastive")

    reader.run("03", ("margin=0.5", "margin=1.0"))  # in `hinges`, which the control never calls
    assert reader.trained == 1
    reader.run("02", ("# Eq. 1", "# a note of my own"))
    assert reader.trained == 0

    edited = reader.run("02", ("max_length=128", "max_length=12"))["folder"]
    assert reader.trained == 1 and not same_weights(first, edited)
    new = reader.run("05")["folders"]
    assert reader.trained == 2 and "You have no control or contrastive model" in reader.page
    assert not any(same_weights(*pair) for pair in zip(old, new, strict=True))

    reader.run("02")  # the edit is undone
    assert reader.trained == 0 and reader.run("05")["folders"][0] == old[0]


def test_the_visible_losses_are_the_packages_and_the_arms_differ_in_nothing_else(reader):
    reader.run("02")
    scope = reader.run("03", ("alpha=0.5", "alpha=0.0"))
    control, contrastive, baseline = scope["experiment"].models(*NAMES[1:], NAMES[0])
    assert same_weights(control, contrastive) and not same_weights(control, baseline)

    batch = scope["pairs"].head(32)
    _, labels, weights = scope["encode"](batch, tiny_tokenizer(), "cpu")
    logits = torch.randn(32, 3, generator=torch.Generator().manual_seed(0))
    expected = arm_loss(pbcl.Arm())(logits, labels, weights)
    torch.testing.assert_close(scope["paper_loss"](logits, labels, weights, 0.5), expected)


def test_each_custom_loss_trains_a_model_of_its_own_and_leaves_the_arms_alone(reader):
    reader.run("02")
    scope = reader.run("03", ("TRY_IT = False", "TRY_IT = True"))
    experiment = scope["experiment"]
    arms, custom = experiment.models(*NAMES), experiment.models("custom")
    prose = "".join(notebooks.text(cell) for cell in cells_of("03"))
    for snippet in re.findall(r"(?s)```python\n([^`]*try_out[^`]*)```", prose):
        exec(snippet, scope)
        custom += experiment.models("custom")
    assert len(custom) == 3 and experiment.models(*NAMES) == arms
    assert not any(same_weights(*pair) for pair in combinations(custom + arms, 2))


def test_which_setting_chooses_the_size(reader, monkeypatch):
    assert [sizes.chosen_size(one) for one in (None, "Paper ", None, "auto")] == [
        "laptop",
        "paper",
        "paper",
        "laptop",
    ]
    monkeypatch.setattr(sizes, "has_cuda", lambda: True)
    assert [sizes.chosen_size(one) for one in (None, "auto")] == ["laptop", "colab"]
    monkeypatch.setenv("PBCL_SIZE", "paper")
    assert [sizes.chosen_size(one) for one in (None, "auto", "colab")] == ["paper"] * 2 + ["colab"]
    with pytest.raises(InputError, match="no size .*big.*laptop, colab, paper"):
        sizes.chosen_size("big")


@pytest.mark.parametrize(
    ("right", "words"),
    [(700, "overconfident by 10.0"), (900, "underconfident by 10.0"), (790, "not clearly")],
)
def test_the_words_for_a_gap(right, words):
    labels = [0] * right + [1] * (1000 - right)
    model = pbcl.Predictions.from_probabilities([[0.8, 0.2]] * 1000, labels)
    assert words in teaching.how_sure(model)
