import html
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pbcl
from pbcl.plots.audit import audit_page
from tests.helpers import random_predictions

SCRIPT = "<script>alert(1)</script>"


def guard(names=("stop", "pass"), systems=("a", "b"), text="An answer.", seed=0, lean=1):
    """Twice too sure, and the first system's answers deserve to pass less than it thinks."""
    rng, system = np.random.default_rng(seed), np.arange(2000) % 2
    log_odds = 2.5 * rng.standard_normal(2000)
    labels = rng.random(2000) < expit(log_odds + lean * (2 * system - 1))
    return pbcl.Predictions(
        2 * log_odds,
        labels.astype(int),
        names,
        texts=[f"{text} {row}" for row in range(2000)],
        extra=pd.DataFrame({"system": np.array(systems)[system]}),
        source=text,
    )


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*</style>|<[^>]*>", " ", page)).split())


def top_box(page):
    return words(re.search(r'(?s)<div class="finding">(.*?)</div>', page)[1])


def test_the_page_gives_the_packages_own_numbers(tmp_path):
    rows = guard()
    page = pbcl.report(rows, out=tmp_path / "audit.html", by="system")
    assert (tmp_path / "audit.html").read_text("utf-8") == page
    assert f"{rows.correct.mean():.1%} of 2,000 answers are right" in page and "too sure" in page
    assert "{:.3f} [{:.3f}, {:.3f}]".format(*pbcl.score_intervals(rows).loc["ece"]) in words(page)
    assert f"Choose {pbcl.compare_calibrators(rows).attrs['choice']}" in page
    rule = pbcl.fit_threshold(rows, 0.1, for_class="pass", by="system")
    assert f"accepts {rule['coverage']:.0%} of the rows" in page
    for seen in (own["pooled"] for own in rule["slices"].values()):
        assert f"{seen['risk']:.1%} of {seen['answered']}" in page
    surest = np.where(rows.correct, 0, rows.confidence).argmax()
    assert re.search(r"An answer\. (\d+)<", page)[1] == str(surest)
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] and "SNLI" not in page
    assert not re.search("fold|checkpoint|passed as|pbcl|premise", words(page), re.IGNORECASE)


@pytest.mark.parametrize("temperature", [1, 0.3])
def test_the_top_box_ends_with_a_threshold_that_answers_the_rows_that_it_says(temperature):
    rows = guard().with_temperature(temperature)
    action = top_box(audit_page(rows)).partition("What to do: ")[2]
    printed = float(re.search(r"at least ([\d.]+),", action)[1])
    assert (rows.confidence >= printed).sum() == pbcl.fit_threshold(rows)["answered"]
    assert "at most 5%" in action and "before any calibration" in action


def shipped(**asked):
    calibrator = pbcl.fit_calibrator(guard(seed=1))
    return pbcl.fit_threshold(guard(seed=2), 0.15, calibrator=calibrator, **asked)


def test_with_a_rule_the_page_is_about_that_rule(tmp_path):
    rows, rule = guard(), shipped(for_class="pass")
    rule.save(tmp_path / "rule.json")
    page = audit_page(rows, by="system", rule=tmp_path / "rule.json")
    passed = rule.calibrator(rows).probabilities[:, 1] >= rule["threshold"]
    is_good, box = rows.labels == 1, top_box(page)
    assert float(re.search(r"at least ([\d.]+), after calibration", box)[1]) == pytest.approx(
        rule["threshold"], abs=5e-4
    )
    assert "at most 15%" in box and f"turns away {(~passed[is_good]).mean():.0%} of the" in box
    for name in "a", "b":
        own = rows.column("system") == name
        cells = f"{passed[own].mean():.0%} {(~is_good[own & passed]).mean():.1%}"
        lost = (~passed[own & is_good]).mean()
        assert f"{name} {cells} of {passed[own].sum()} {lost:.0%}" in words(page)
    assert box.endswith("check what it accepts from a, where more than 15% are wrong here.")
    assert not re.search("At most (5|10)%|best calibrator", page)
    assert f"{pbcl.score(rule.calibrator(rows))['ece']:.3f} [" in words(page)
    assert page.count("sure of pass, but") == 10


def test_a_rule_that_these_rows_break_is_not_to_be_relied_on():
    assert "stop relying" in top_box(audit_page(guard(lean=4), rule=shipped()))
    assert "keep the rule" in top_box(audit_page(guard(), rule=shipped()))
    unsure = guard().with_temperature(1e4)
    assert "accepts nothing" in top_box(audit_page(unsure, rule=shipped(for_class="pass")))


def test_a_rule_by_slice_shows_each_slices_threshold():
    rule = shipped(for_class="pass", by="system")
    page = words(audit_page(guard(), rule=rule))
    for name, own in rule["slices"].items():
        shown = float(re.search(rf"Threshold .*?\b{name} ([\d.]+)", page)[1])
        assert shown == pytest.approx(own["threshold"], abs=5e-4)


def test_a_weighted_rate_stands_beside_no_count_of_rows():
    rows = guard()
    weights = np.where(rows.column("system") == "a", 3, 1)
    page = words(audit_page(rows.replace(weights=weights), by="system"))
    passes = rows.predicted == 1
    assert f"{np.average(~rows.correct[passes], weights=weights[passes]):.1%}" in page
    assert not re.search(r"% of \d", page) and "a 75.0%" in page


def test_a_column_called_class_leaves_both_the_classes_and_its_slices():
    rows = guard().replace(extra={"class": ["first", "economy"] * 1000})
    page = words(audit_page(rows, by="class"))
    assert "True share" in page and "economy 1,000" in page


def test_chance_is_not_said_to_explain_what_an_interval_rules_out():
    fair, said = random_predictions(0, 4000), []
    halves = np.arange(4000) % 2
    cancelling = fair.with_logits(fair.logits * np.where(halves, 1.17, 0.87)[:, None])
    assert "hides gaps" in top_box(audit_page(cancelling, by=halves))
    for temperature in 1, 0.95, 0.93:
        rows = fair.with_temperature(temperature)
        low, high = pbcl.score_intervals(rows).loc["overconfidence", ["low", "high"]]
        said.append("no more than chance" in audit_page(rows))
        assert not said[-1] or low <= 0 <= high
    assert said[0] and not said[-1]


def test_users_text_stays_text():
    rows = guard((SCRIPT, "$x^$"), (SCRIPT, "{{ 7 * 7 }}"), SCRIPT)
    for rule in None, pbcl.fit_threshold(rows, 0.2, for_class=SCRIPT, by="system"):
        page = audit_page(rows, by="system", rule=rule)
        assert "<script" not in page and page.count("&lt;script&gt;") > 10 and "7 * 7" in page


def test_what_few_rows_cannot_tell_is_said_on_the_page():
    page = audit_page(random_predictions(0, 25), by=["a"] * 24 + ["b"])
    assert "These rows cannot tell" in page and "too few rows" in page and "Yes:" not in page
    assert "label more rows" in top_box(page)


def test_a_confidence_in_ones_own_answer_has_no_classes():
    true = random_predictions(0, 1000, sharpness=2)
    rows = pbcl.Predictions.from_confidence(true.confidence.round(1), true.correct)
    for rule in None, pbcl.fit_threshold(rows, 0.2):
        page = audit_page(rows, rule=rule)
        assert "Each class" not in page and "cannot tell" not in page and "∞" in page


@pytest.mark.book
@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_five_long_class_names_fit_a_phone():
    from playwright.sync_api import sync_playwright

    true = random_predictions(0, 5000, 5, sharpness=2)
    names = [f"customer_requests_cancellation_of_order_{number}" for number in range(5)]
    rows = pbcl.Predictions(true.logits, true.labels, names, extra={"desk": names * 1000})
    rule = pbcl.fit_threshold(rows, 0.3, for_class=names[0], by="desk")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 390, "height": 800})
        for page in audit_page(rows, by="desk"), audit_page(rows, rule=rule):
            tab.set_content(page.replace("<details>", "<details open>"))
            assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_the_command_and_its_refusals(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    pbcl.save_predictions(guard(), "p.csv")
    shipped().save("rule.json")
    pbcl.fit_threshold(guard(("cat", "dog"))).save("pets.json")
    refusals = [("a.html --by shop", "shop"), ("a.csv", "html"), ("a.html --rule pets.json", "cat")]
    for wrong, cause in refusals:
        status, _, error = command("report", "p.csv", "--out", *wrong.split())
        assert status != 0 and cause in error and not list(tmp_path.glob("a.*"))
    assert (
        command(*["report", "p.csv", "--out", "a.html", "--by", "system", "--rule", "rule.json"])[0]
        == 0
    )
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "by system" in page and "at most 15%" in page
