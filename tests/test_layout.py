import ast
import graphlib
import re
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

FILES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
    for file in (ROOT / "pbcl").rglob("*.py")
}


def imported(module):
    """Also inside functions, and where only the type checker looks."""
    for node in ast.walk(ast.parse(FILES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pbcl"):
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                assert "._" not in name, f"{module} uses the private {name}"
                yield name if name in FILES else node.module


def test_imports_form_no_circle():
    order = list(graphlib.TopologicalSorter({m: set(imported(m)) for m in FILES}).static_order())
    assert order.index("pbcl.study.tables") < order.index("pbcl.study.run")


# Each may import only itself and what stands before it.
LAYERS = """
errors classes labels bundling weighting loss arrays predictions metrics temperature
support data analysis plots training study cli __main__ teaching
"""


def test_imports_follow_the_data():
    def layer(module):
        return LAYERS.split().index(module.split(".")[1])

    uses = [(m, name) for m in FILES if m != "pbcl" for name in imported(m) if name != "pbcl"]
    assert [(user, used) for user, used in uses if layer(used) > layer(user)] == []


@pytest.mark.book
def test_the_cores_tests_pass_without_the_folders(tmp_path):
    folders = [path.name for path in (ROOT / "pbcl").iterdir() if path.is_dir()]
    shutil.copytree(ROOT / "pbcl", tmp_path / "pbcl", ignore=lambda *_: folders)
    shutil.copytree(ROOT / "tests/core", tmp_path / "tests/core")
    for file in ("tests/conftest.py", "tests/helpers.py", "tests/__init__.py", "pyproject.toml"):
        shutil.copy(ROOT / file, tmp_path / file)
    # An installed package would otherwise supply the missing folders.
    program = f"""
import sys, pytest, pbcl
assert pbcl.__file__.startswith({str(tmp_path)!r})
sys.modules.update(dict.fromkeys("pbcl." + name for name in {folders}))
sys.exit(pytest.main(["-q", "tests/core"]))
"""
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stdout.decode()[-3000:] + done.stderr.decode()[-3000:]


def test_the_fast_path_is_reached_only_through_its_package():
    used = {name for m in FILES if ".fast" not in m for name in imported(m) if ".fast" in name}
    assert used == {"pbcl.training.fast"}


def test_only_the_commands_speak_of_flags():
    for module in (module for module in FILES if not module.startswith("pbcl.cli")):
        assert not re.search(r"(?<!pip install)[ '\"]--[a-z{]", FILES[module].read_text("utf-8")), (
            module
        )
