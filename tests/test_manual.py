import re

import pbcl
from pbcl import metrics
from pbcl.analysis import comparison
from pbcl.cli import parser
from pbcl.data import delimited, reading, scores, table
from tests.helpers import ROOT


def page(name):
    return (ROOT / "book/reference" / name).read_text("utf-8")


def test_the_manual_states_the_limits_that_hold():
    stated = {
        "A file, also after unpacking": f"{reading.MAX_BYTES // 1024**3} GB",
        "Nesting in JSON": reading.MAX_NESTING,
        "The header": delimited.HEADER_SEARCH_ROWS,
        "Columns of a CSV or TSV": f"{delimited.MAX_COLUMNS:,}",
        "A text": f"{table.MAX_TEXT_LENGTH:,}",
        "Classes": f"{scores.MAX_CLASSES:,}",
        "Bins": f"{metrics.MAX_BINS:,}",
        "Resamples": f"{comparison.MAX_RESAMPLES:,}",
    }
    for name, limit in stated.items():
        assert re.search(rf"\| {name} \|[^|]* {limit} ", page("files.md")), name


def test_code_in_the_manual_fits_the_page():
    for path in [ROOT / "README.md", *(ROOT / "book/reference").glob("*.md")]:
        for code in re.findall(r"(?s)```(.*?)```", path.read_text("utf-8")):
            assert max(map(len, code.split("\n"))) <= 80, (path.name, code)


def test_every_public_name_and_command_is_in_the_manual_and_every_flag_has_help():
    for name in pbcl.__all__:
        assert getattr(pbcl, name).__doc__ and f"pbcl.{name}\n" in page("api.md")
    for name, sub in parser()._subparsers._group_actions[0].choices.items():
        assert f"pbcl {name}" in page("commands.md")
        assert [action.dest for action in sub._actions if not action.help] == []
