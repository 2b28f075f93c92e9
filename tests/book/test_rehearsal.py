"""The replication's own cells, on the tiny model. test_colab.py runs them in a kernel."""

import re

import pytest
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tests.book.chapters import run_all
from tests.book.projects import write_sample_as_snli


@pytest.fixture
def optimizers(tmp_path, monkeypatch):
    """One for each model that is trained."""
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path / "runs"))
    seen = set()
    with register_optimizer_step_pre_hook(lambda optimizer, *_: seen.add(optimizer)):
        yield seen


def test_three_models_give_seven_tables_and_another_split_trains_none(
    optimizers, tmp_path, monkeypatch
):
    write_sample_as_snli(tmp_path, monkeypatch)
    first = run_all("replicate")
    assert len(optimizers) == 3 and first.profile == "paper"
    assert re.findall(r"Table (\d)\. ", first.page) == list("1234567")
    assert re.search(r"ANLI R1 +\d", first.page) and "ECE on validation" in first.page

    edited = run_all("replicate", ('SPLIT = "validation"', 'SPLIT = "test"'))
    assert len(optimizers) == 3
    assert "ECE on test" in edited.page and "snli-validation" not in edited.page


def test_a_build_shows_the_tables_without_training(optimizers, monkeypatch):
    monkeypatch.setenv("PBCL_BUILDING_SITE", "1")
    page = run_all("replicate").page
    assert not optimizers and "Nothing was trained" in page
    assert re.findall(r"Table (\d)\. ", page) == list("1234567")
