"""The tests reach no network and no real data, except through the fixtures here."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

# Kept under another name, so that pytest's worker processes inherit it.
if "PBCL_DATA" in os.environ:
    os.environ["PBCL_TEST_DATA"] = str(Path(os.environ["PBCL_DATA"]).resolve())
for name in ("PBCL_DATA", "PBCL_MODEL", "PBCL_RUNS", "PBCL_STRICT", "PBCL_STUDY"):
    os.environ.pop(name, None)
USERS_HUB = {name: value for name, value in os.environ.items() if name.startswith("HF_")}
HF_HOME = tempfile.mkdtemp(prefix="pbcl-tests-")
os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=HF_HOME, OMP_NUM_THREADS="1")
# The few tests that ask for a real checkpoint find it through these.
os.environ.setdefault("PBCL_TEST_HUB", json.dumps(USERS_HUB))
for name in ("HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_ASSETS_CACHE"):
    os.environ.pop(name, None)

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_unconfigure():
    shutil.rmtree(HF_HOME, ignore_errors=True)


def pytest_addoption(parser):
    parser.addoption("--book", action="store_true", help="also build books and open a browser")
    parser.addoption("--rest", action="store_true", help="only what the last run did not pass")


def pytest_terminal_summary(terminalreporter, config):
    if cache := getattr(config, "cache", None):
        cache.set("pbcl/passed", [one.nodeid for one in terminalreporter.stats.get("passed", [])])


def pytest_collection_modifyitems(config, items):
    if config.getoption("--rest"):
        passed = set(config.cache.get("pbcl/passed", []))
        items[:] = [item for item in items if item.nodeid not in passed]
    if not config.getoption("--book"):
        for item in (item for item in items if item.get_closest_marker("book")):
            item.add_marker(pytest.mark.skip(reason="give --book"))
    # The site takes longest, so one worker starts on it at once.
    items.sort(key=lambda item: item.path.name != "test_site.py")


@pytest.fixture
def real_data(monkeypatch):
    folder = os.environ.get("PBCL_TEST_DATA")
    if not folder:
        pytest.skip("PBCL_DATA is not set")
    monkeypatch.setenv("PBCL_DATA", folder)


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    import pbcl

    return pbcl.run("smoke", tmp_path_factory.mktemp("smoke"), seeds=[0, 1], device="cpu")


@pytest.fixture
def command(capsys):
    """Run a command line, and return its status, standard output and standard error."""
    from pbcl.cli import main

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
