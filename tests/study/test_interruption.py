"""A run is stopped, killed, or loses files."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch

import pbcl

pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses

KILLED = """
import os, sys, pbcl
from pbcl.training import checkpoints, progress
progress.CHECKPOINT_SECONDS, save = 0, checkpoints.Checkpoints.save
def dying(self, state):
    save(self, state)
    if state["log"][-1]["step"] == 20:
        os.truncate(self.slots[1], 1000)
        os._exit(9)
checkpoints.Checkpoints.save = dying
pbcl.run("smoke", sys.argv[1], device="cpu")
"""


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    """A shell's background job starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def assert_as_unbroken(run, smoke, seed=0):
    for arm in smoke.arms:
        assert np.array_equal(*(one.predictions(arm, "test", seed).logits for one in (run, smoke)))
    assert not list(run.path.rglob("checkpoints"))


def interrupt(monkeypatch, at):
    """Ctrl-C in the middle of a step, between its backward pass and its update."""
    calls, clip = [], torch.nn.utils.clip_grad_norm_

    def clipping(*arguments):
        calls.append(1)
        if len(calls) == at:
            signal.raise_signal(signal.SIGINT)
        return clip(*arguments)

    monkeypatch.setattr(torch.nn.utils, "clip_grad_norm_", clipping)
    return calls


def test_a_run_killed_while_saving_ends_as_an_unbroken_one(tmp_path, smoke, capsys):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path]).returncode == 9
    resumed = pbcl.run("smoke", tmp_path, device="cpu")
    assert "after step 19" in capsys.readouterr().err
    assert_as_unbroken(resumed, smoke)
    assert resumed.table("training", arms=["baseline"])["step"].tolist() == list(range(1, 43))


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c_loses_no_step(tmp_path, smoke, monkeypatch, jobs):
    calls, options = interrupt(monkeypatch, at=11), {"seeds": [0, 1], "jobs": jobs, "device": "cpu"}
    with pytest.raises(KeyboardInterrupt):
        pbcl.run("smoke", tmp_path, **options)
    assert len(calls) == 11 and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert_as_unbroken(pbcl.run("smoke", tmp_path, **options), smoke, seed=1)
    assert len(calls) == 2 * (42 + 14 + 14)


def forget(folder, stage):
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["stages"][stage]
    (folder / "manifest.json").write_text(json.dumps(manifest))


LOSSES = {
    "a result's end": lambda run: os.truncate(run / "seed-0/control/test.parquet", 500),
    "the manifest's last update": lambda run: forget(run, "seed-0/contrastive"),
    "weights and all results": lambda run: [
        os.truncate(run / "seed-0/control/model/model.safetensors", 5000),
        *map(os.unlink, run.glob("seed-0/control/*.parquet")),
    ],
    "the manifest": lambda run: (run / "manifest.json").unlink(),
}


@pytest.mark.parametrize("lost", LOSSES)
def test_what_a_synced_drive_lost_is_made_again(tmp_path, smoke, monkeypatch, lost):
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path))
    LOSSES[lost](pbcl.run("smoke", device="cpu").path)
    assert_as_unbroken(pbcl.run("smoke", device="cpu"), smoke)


def test_a_stage_with_a_result_but_no_weights_is_trained_again_only_when_told(tmp_path, smoke):
    stage = shutil.copytree(smoke.path, tmp_path / "run") / "seed-0/control"
    os.truncate(stage / "model/model.safetensors", 5000)
    (stage / "test.parquet").unlink()
    with pytest.raises(ValueError, match="To train it again, delete .*seed-0.control"):
        pbcl.run("smoke", tmp_path / "run", device="cpu")
    shutil.rmtree(stage)
    assert_as_unbroken(pbcl.run("smoke", tmp_path / "run", device="cpu"), smoke)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("seed-0/control/test.parquet", "test.parquet"),
        ("manifest.json", "manifest.json is damaged"),
        ("export/metrics.csv.gz", "metrics.csv.gz is missing or damaged"),
    ],
)
def test_a_file_cut_short_gets_one_message(tmp_path, smoke, command, file, message):
    copy = shutil.copytree(smoke.path, tmp_path / "run")
    folder = pbcl.export_run(smoke, copy / "export").path if "export" in file else copy
    os.truncate(copy / file, 200)
    status, _, err = command("report", folder, "--json")
    assert status == 1 and err.count("error") == 1 and message in err.splitlines()[-1]


def test_a_missing_log_weights_or_entry_is_named(tmp_path, smoke):
    copy = shutil.copytree(smoke.path, tmp_path / "run")
    os.truncate(copy / "seed-0/control/log.csv", 300)
    with pytest.warns(UserWarning, match="log.csv is missing or cut short"):
        assert set(pbcl.load_run(copy).table("training", arms="control")["seed"]) == {1}
    os.truncate(copy / "seed-0/baseline/model/model.safetensors", 5000)
    with pytest.raises(ValueError, match="Cannot load the model .*baseline"):
        pbcl.run("smoke", copy, arms=["focal"])
    (copy / "manifest.json").write_text(json.dumps(smoke.manifest | {"arms": {}}))
    with pytest.raises(ValueError, match="damaged.*baseline"):
        pbcl.load_run(copy)


FULL_DISK = """
import resource, signal, sys
from pbcl.cli import main
from pbcl.training import progress
progress.CHECKPOINT_SECONDS = int(sys.argv[2])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
sys.exit(main(["run", "--profile", "smoke", "--out", sys.argv[1], "--device", "cpu"]))
"""


@pytest.mark.skipif(os.name == "nt", reason="needs a limit on the size of files")
@pytest.mark.parametrize("seconds", ["0", "999"], ids=["checkpoint", "model"])
def test_a_full_disk_gets_one_message_and_the_run_goes_on_later(tmp_path, smoke, seconds):
    line = [sys.executable, "-c", FULL_DISK, tmp_path, seconds]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "File too large" in done.stderr.splitlines()[-1]
    assert_as_unbroken(pbcl.run("smoke", tmp_path, device="cpu"), smoke)
