import re

import numpy as np
import pandas as pd
from scipy.special import expit

import pbcl
from pbcl.plots.audit import audit_page
from tests.helpers import random_predictions

SCRIPT = "<script>alert(1)</script>"


def guard(names=("pass", "stop"), systems=("a", "b"), text="An answer."):
    """Twice too sure, and the second system's answers deserve to pass less than it thinks."""
    rng, system = np.random.default_rng(0), np.arange(2000) % 2
    log_odds = 2.5 * rng.standard_normal(2000)
    labels = rng.random(2000) < expit(log_odds + system)
    return pbcl.Predictions(
        2 * log_odds,
        labels.astype(int),
        names,
        texts=[f"{text} {row}" for row in range(2000)],
        extra=pd.DataFrame({"system": np.array(systems)[system]}),
        source=text,
    )


def test_the_page_gives_the_packages_own_numbers(tmp_path):
    rows = guard()
    page = pbcl.report(rows, out=tmp_path / "audit.html", by="system")
    assert (tmp_path / "audit.html").read_text("utf-8") == page
    assert f"{rows.correct.mean():.1%} of 2,000 answers are right" in page and "too sure" in page
    assert "{:.3f} [{:.3f}, {:.3f}]".format(*pbcl.score_intervals(rows).loc["ece"]) in page
    assert f"Choose {pbcl.compare_calibrators(rows).attrs['choice']}" in page
    rule = pbcl.fit_threshold(rows, 0.1, for_class="pass", by="system")
    assert f"Yes, for {rule['coverage']:.0%} of the rows" in page
    for seen in (own["pooled"] for own in rule["slices"].values()):
        assert f"{seen['risk']:.1%} of {seen['answered']}" in page
    surest = np.where(rows.correct, 0, rows.confidence).argmax()
    assert re.search(r"An answer\. (\d+)<", page)[1] == str(surest)
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] and "SNLI" not in page


def test_users_text_stays_text():
    page = audit_page(guard((SCRIPT, "$x^$"), (SCRIPT, "b"), SCRIPT), by="system")
    assert "<script" not in page and page.count("&lt;script&gt;") > 10


def test_what_few_rows_cannot_tell_is_said_on_the_page():
    page = audit_page(random_predictions(0, 25), by=["a"] * 24 + ["b"])
    assert "These rows cannot tell" in page and "too few rows" in page and "Yes, for" not in page


def test_a_confidence_in_ones_own_answer_has_no_classes():
    rows = random_predictions(0, 1000, sharpness=2)
    page = audit_page(pbcl.Predictions.from_confidence(rows.confidence, rows.correct))
    assert "too sure" in page and "Each class" not in page and "Passed as" not in page
    assert "cannot tell" not in page


def test_the_command_and_its_refusals(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    pbcl.save_predictions(guard(), "p.csv")
    for wrong, cause in [("--out a.html --by shop", "shop"), ("--out a.csv", "html")]:
        status, _, error = command("report", "p.csv", *wrong.split())
        assert status != 0 and cause in error and not list(tmp_path.glob("a.*"))
    assert command("report", "p.csv", "--out", "a.html", "--by", "system")[0] == 0
    assert "Each system" in (tmp_path / "a.html").read_text("utf-8")
