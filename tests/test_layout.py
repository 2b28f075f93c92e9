import ast
import graphlib
import re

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
errors support classes labels bundling weighting loss arrays misreadings predictions metrics
temperature data analysis plots training study cli __main__ teaching
"""


def test_imports_follow_the_data():
    def layer(module):
        return LAYERS.split().index(module.split(".")[1])

    uses = [(m, name) for m in FILES if m != "pbcl" for name in imported(m) if name != "pbcl"]
    assert [(user, used) for user, used in uses if layer(used) > layer(user)] == []


def test_one_module_imports_the_fast_path():
    users = {m for m in FILES if any(".fast" in name for name in imported(m)) and ".fast" not in m}
    assert users == {"pbcl.training.backends"}


def test_only_the_commands_speak_of_flags():
    for module in (module for module in FILES if not module.startswith("pbcl.cli")):
        assert not re.search(r"(?<!pip install)[ '\"]--[a-z{]", FILES[module].read_text("utf-8")), (
            module
        )
