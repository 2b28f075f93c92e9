"""What each release stored, written by that release's code from git, opens in today's package."""

import io
import shutil
import subprocess
import sys
import tarfile

import numpy as np
import pandas as pd
import pytest
from torch.nn.functional import cross_entropy

import pbcl
from tests.helpers import ROOT

RELEASES = ["6204b50", "f09855b", "b83ac72", "ff3b3ca"]  # formats 1, 2, 3 and 3
LOGITS, LABELS = np.sin(np.arange(900.0)).reshape(-1, 3) * 4, np.arange(300) % 3
pytestmark = pytest.mark.book

EVERY_RELEASE_STORES = """
import numpy as np, pbcl
run = pbcl.run("smoke", "run", device="cpu")
run.table("metrics").to_csv("metrics.csv", index=False)
pbcl.export_run(run, "export")
rows = pbcl.Predictions(np.load("logits.npy"), np.load("labels.npy"))
for ending in ("csv", "jsonl", "parquet"):
    pbcl.save_predictions(rows, f"predictions.{ending}")
"""
LATER_RELEASES_STORE = """
from torch.nn.functional import cross_entropy
arms = {"mine": pbcl.Arm(loss=lambda z, y, w: cross_entropy(z, y))}
pbcl.run("smoke", "own", arms=arms, rows=60, device="cpu")
for method in "temperature vector dirichlet platt isotonic".split():
    calibrator = pbcl.fit_calibrator(rows, method)
    calibrator.save(method + ".json")
    np.save(method, calibrator(rows).logits)
"""


@pytest.fixture(scope="module", params=RELEASES)
def stored(request, tmp_path_factory):
    command = ["git", "archive", request.param, "pbcl"]
    archived = shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True)
    if not archived or archived.returncode:
        pytest.skip("the project's history is not here")
    folder = tmp_path_factory.mktemp(request.param)
    with tarfile.open(fileobj=io.BytesIO(archived.stdout)) as archive:
        archive.extractall(folder, filter="data")
    # Mostly right, so that a calibrator has something to fit.
    np.save(folder / "logits.npy", LOGITS + 4 * np.eye(3)[LABELS])
    np.save(folder / "labels.npy", LABELS)
    program = EVERY_RELEASE_STORES + ("" if is_first(folder) else LATER_RELEASES_STORE)
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return folder


def is_first(folder):
    return folder.name.startswith(RELEASES[0])


@pytest.mark.parametrize("name", ["export", "run"])
def test_its_results_have_the_scores_that_it_found(stored, name):
    keys, metrics = ["arm", "split"], ["accuracy", "ece", "nll", "brier"]
    theirs = pd.read_csv(stored / "metrics.csv").set_index(keys)[metrics]
    run = pbcl.load_run(stored / name)
    ours = run.table("metrics").query("seed == 0").set_index(keys).loc[theirs.index, metrics]
    np.testing.assert_allclose(ours, theirs, atol=0.012 if name == "export" else 1e-6)
    assert "Table 7" in pbcl.report(run)


def test_its_run_folder_takes_a_seed_and_has_todays_logits(stored, smoke):
    run = pbcl.run("smoke", stored / "run", seeds=[0, 1], device="cpu")
    # The first release drew other dropout masks and batches.
    for seed in [1] if is_first(stored) else [0, 1]:
        for arm in smoke.arms:
            theirs, ours = (one.predictions(arm, "test", seed).logits for one in (run, smoke))
            np.testing.assert_allclose(theirs, ours, atol=1e-5)  # scoring now packs its rows


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_its_predictions_files_open(stored, ending):
    rows = pbcl.load_predictions(stored / f"predictions.{ending}")
    np.testing.assert_allclose(rows.logits, np.load(stored / "logits.npy"), atol=1e-6)
    np.testing.assert_array_equal(rows.labels, LABELS)


def test_its_arm_with_an_own_loss_and_its_calibrators_are_reused(stored):
    if is_first(stored):
        pytest.skip("the first release had neither")
    before = (stored / "own/seed-0/mine/log.csv").read_bytes()
    version = pbcl.load_run(stored / "own").manifest["arms"]["mine"]["version"]
    arms = {"mine": pbcl.Arm(loss=lambda z, y, w: cross_entropy(z, y), version=version)}
    pbcl.run("smoke", stored / "own", arms=arms, rows=60, device="cpu")
    assert (stored / "own/seed-0/mine/log.csv").read_bytes() == before
    rows = pbcl.Predictions(np.load(stored / "logits.npy"), LABELS)
    assert len(files := list(stored.glob("*.json"))) == 5
    for file in files:
        found = pbcl.load_calibrator(file)(rows).logits
        np.testing.assert_allclose(found, np.load(file.with_suffix(".npy")), atol=1e-12)
