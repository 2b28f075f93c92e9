import errno
import json
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest

import pbcl
from pbcl.data import scored_table
from tests.helpers import random_predictions


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pbcl.save_predictions(random_predictions(0, 2000, 2, sharpness=3), "sure.csv")
    pbcl.save_predictions(random_predictions(0, 2000, 2), "fair.jsonl")
    pbcl.save_predictions(random_predictions(1, 2000, 3), "other.csv")
    return tmp_path


def test_data(command):
    result = json.loads(command("data", "sample-test", "--json")[1])
    assert [result[key] for key in ("rows", "dropped", "bundles", "pairs")] == [90, 0, 30, 90]


def test_data_with_other_column_names(command, files):
    (files / "q.csv").write_text("Q,Reply,Verdict\np,h,e\np,i,c")
    mapping = ["premise=Q,hypothesis=Reply", "label=Verdict"]
    assert json.loads(command("data", "q.csv", "--json", "--columns", *mapping)[1])["pairs"] == 1
    assert "--columns" in command("data", "q.csv")[2]


def test_score_prints_the_classes(command, files):
    assert "no (0), yes (1)" in command("score", "sure.csv", "--classes", "no,yes")[2]


def test_apply_reads_its_file_once(command, files, monkeypatch):
    read = Mock(wraps=scored_table.read_table)
    monkeypatch.setattr(scored_table, "read_table", read)
    assert command("calibrate", "sure.csv", "--apply", "fair.jsonl", "--out", "~o.csv")[0] == 0
    assert [str(call.args[0]) for call in read.call_args_list] == ["sure.csv", "fair.jsonl"]


@pytest.mark.parametrize(
    "line",
    [
        "score in.svg --plot in.svg",
        "compare sure.csv in.svg --plot in.svg",
        "calibrate sure.csv --apply in.svg --out o.csv --plot in.svg",
        "calibrate sure.csv --apply in.svg --out twin.csv",
        "predict tiny in.svg --out twin.csv",
    ],
)
def test_no_output_overwrites_an_input(command, files, line):
    before = (files / "sure.csv").read_bytes()
    (files / "in.svg").write_bytes(before)
    (files / "twin.csv").hardlink_to(files / "in.svg")
    status, _, err = command(*line.split())
    assert (status, "overwrite" in err, (files / "in.svg").read_bytes()) == (1, True, before)


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [(OSError(errno.ENOSPC, "full"), 1, "other.csv"), (KeyboardInterrupt, 130, "Stopped")],
)
def test_a_failed_write_is_one_message(command, files, monkeypatch, failure, status, message):
    before = {path: path.read_bytes() for path in files.iterdir()}
    monkeypatch.setattr("os.fsync", Mock(side_effect=failure))
    result = command("calibrate", "sure.csv", "--apply", "fair.jsonl", "--out", "other.csv")
    assert (result[0], result[2].count("\n"), message in result[2]) == (status, 2, True)
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_score_calibrate_and_compare(command, files):
    scores = json.loads(command("score", "sure.csv", "--json", "--bins", 5, "--plot", "a.svg")[1])
    assert scores == pytest.approx(pbcl.score(random_predictions(0, 2000, 2, sharpness=3), 5))
    assert "<svg" in (files / "a.svg").read_text()

    fitted = command("calibrate", "sure.csv", "--apply", "sure.csv", "--out", "t.xlsx", "--json")
    temperature = json.loads(fitted[1])["temperature"]
    assert temperature == pytest.approx(3, rel=0.1)
    assert pbcl.fit_temperature(pbcl.load_predictions("t.xlsx")) == pytest.approx(1)

    nll = json.loads(command("compare", "sure.csv", "fair.jsonl", "--json")[1])["nll"]
    assert nll["low"] < nll["difference"] < nll["high"] < 0
    assert "ECE" in command("compare", "sure.csv", "t.xlsx", "--plot", "b.png")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score missing.csv", "missing.csv"),
        ("score ~missing.csv", "~missing.csv"),
        ("compare sure.csv fair.jsonl --resamples 1000000000", "1,000,000"),
        ("score sure.csv --bins 0", "bins"),
        ("score sure.csv --plot sure.csv", ".png"),
        ("compare sure.csv other.csv", "do not match"),
        ("calibrate sure.csv --apply other.csv", "give both"),
        ("calibrate sure.csv --apply other.csv --out x.csv", "fitted on"),
        ("calibrate sure.csv --apply fair.jsonl --out sure.csv", "overwrite"),
        ("predict tiny sample-test --out x.doc", "must end in"),
        ("data snli", "snli-train"),
        ("report .", "not a run folder"),
    ],
)
def test_a_mistake_gives_one_message(command, files, line, message):
    status, out, err = command(*line.split())
    (error,) = (line for line in err.splitlines() if not line.startswith("pbcl: Read "))
    assert (status, out, message in error) == (1, "", True)


@pytest.mark.filterwarnings("ignore:.*temperature ended at")
def test_run_report_and_predict(command, smoke, tmp_path):
    status, out, _ = command(
        "run", "--profile", "smoke", "--out", smoke.path, "--seeds", "0,1", "--json"
    )
    assert (status, json.loads(out)["seeds"]) == (0, [0, 1])
    out = command("report", smoke.path, "--out", tmp_path)[1]
    assert all(f"Table {number}." in out for number in range(1, 8))
    assert {"metrics.csv", "reliability.png", "report.txt"} <= {p.name for p in tmp_path.iterdir()}
    command("predict", smoke.model_path("control"), "sample-test", "--out", tmp_path / "p.csv")
    logits = pbcl.load_predictions(tmp_path / "p.csv").logits
    np.testing.assert_allclose(logits, smoke.predictions("control", "test").logits, atol=1e-4)


def test_predict_for_pairs_without_labels(command, smoke, files):
    (files / "q.csv").write_text("Q,Reply\nA dog runs.,It moves.\nA dog runs.,It sleeps.")
    mapping = ["--columns", "premise=Q", "hypothesis=Reply"]
    command("predict", smoke.model_path("control"), "q.csv", "--out", "p.csv", *mapping)
    header, *rows = (files / "p.csv").read_text().splitlines()
    assert header.startswith("premise,hypothesis,cut_short,logit_entailment,")
    assert len(rows) == 2
    status, _, err = command("score", "p.csv")
    assert status == 1 and "needs labels" in err and "--" not in err


def test_analysis_needs_no_heavy_library(files):
    script = (
        "import sys, pbcl.cli; pbcl.cli.main(['score', 'sure.csv']);"
        "pbcl.cli.main(['report', 'recorded']);"
        "sys.exit(sorted({'torch', 'transformers', 'datasets'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (0, 1), done.stderr


def test_score_ends_with_a_finding_and_gives_intervals(command, files):
    assert "too sure" in command("score", "sure.csv")[1].splitlines()[-1]
    result = json.loads(command("score", "fair.jsonl", "--intervals", "--json")[1])
    assert "no more than chance" in result["finding"] and result["intervals"]["ece"]["low"] == 0


def test_compare_takes_one_file_a_seed(command, files):
    assert "about these two models" in command("compare", "sure.csv", "fair.jsonl")[1]
    listed = command("compare", "--a", "sure.csv", "sure.csv", "--b", "fair.jsonl", "sure.csv")[1]
    assert listed == command("compare", "sure.csv,sure.csv", "fair.jsonl,sure.csv")[1]
    assert "rows and 2 seeds" in listed and "--a and --b" in command("compare", "sure.csv")[2]


def test_an_arguments_name_becomes_a_flag(command, files):
    assert "--batch-size must be" in command("run", "--batch-size", 0)[2]
    (files / "q.csv").write_text("premise,hypothesis,label\np,h,1\np,i,0")
    assert "--labels LABEL=CLASS" in command("data", "q.csv")[2]
    out = command("data", "q.csv", "--json", "--labels", "1=entailment,0=not entailment")[1]
    assert json.loads(out)["labels"] == {"entailment": 1, "non-entailment": 1}
