"""What the front page states, held against the main study and the chapters."""

import re
import tomllib

import yaml

import pbcl
from tests.helpers import ROOT
from tools import notebooks

PAGE = " ".join((ROOT / "index.md").read_text("utf-8").split())


def test_the_finding_is_the_main_studys():
    study = pbcl.load_run("recorded")
    ours, theirs, scaled = (
        study.compare("control", arm, "test") for arm in ("contrastive", "public-code", "control+T")
    )
    ece, accuracy = ours.loc["ece"], ours.loc["accuracy"]
    assert ece["high"] < 0 and f"does lower ECE, from {ece['a']:.3f} to {ece['b']:.3f}" in PAGE
    assert accuracy["high"] < 0 and f"for {-100 * accuracy['difference']:.1f} points" in PAGE

    ece = theirs.loc["ece"]
    assert -0.01 < ece["low"] < 0 < ece["high"] < 0.01 and f"not move ({ece['b']:.3f})" in PAGE

    ece = scaled.loc["ece"]
    assert ece["high"] < 0 and scaled.loc["accuracy", "difference"] == 0
    assert f"brings it to {ece['b']:.3f} at no cost in accuracy" in PAGE

    ece = study.compare("other-premises", "contrastive").loc["ece"]
    assert ece["low"] < 0 < ece["high"] and f"related sentences ({ece['a']:.3f})" in PAGE

    ece = study.compare("control+T", "contrastive-double").loc["ece"]
    gap = -100 * study.table("metrics", "test", "contrastive-double")["overconfidence"].mean()
    assert f"{gap:.1f} points below its accuracy, and its ECE is {ece['b']:.3f}, not" in PAGE
    assert ece["low"] < 0 < ece["high"]

    assert f"over {len(ours.attrs['seeds'])} seeds" in PAGE
    assert f"{study.manifest['data']['train']['rows']:,} rows" in PAGE


def test_the_routes_add_up():
    minutes = {}
    for path in (ROOT / "book").glob("[0-9][0-9]-*.ipynb"):
        if time := re.search(r"\*\*Time\.\*\* About (\d+) minutes", notebooks.prose(path)):
            minutes[int(path.name[:2])] = int(time[1])
    page = re.sub(r"\[|\]\(.*?\)", "", (ROOT / "index.md").read_text("utf-8"))  # without links
    routes = re.findall(r"Chapters? ((?:\d+|, | and | to )+).*\| (\d+) \|", page)
    assert len(routes) == 4
    for chapters, total in routes:
        numbers = [int(number) for number in re.findall(r"\d+", chapters)]
        numbers = range(numbers[0], numbers[1] + 1) if " to " in chapters else numbers
        assert sum(minutes[number] for number in numbers) == int(total), chapters


def test_each_chapter_is_listed():
    assert all(f"](book/{path.name})" in PAGE for path in notebooks.chapters())


def test_the_citation_names_this_version_and_the_paper():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert citation["version"] == project["version"]
    assert citation["references"][0]["title"] in PAGE
