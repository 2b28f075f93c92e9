"""What the chapters use to set up, show things and check exercises. It needs IPython.

Like every submodule it is private: it changes with the book.
"""

from pbcl.teaching import plain_progress  # noqa: F401

# isort: split
from pbcl.data.named import credit
from pbcl.plots.style import legend_above, line_styles, new_figure, palette
from pbcl.support.wording import bounds, name_of, signed
from pbcl.teaching.checks import check, exercise, mark
from pbcl.teaching.encoding import encodings
from pbcl.teaching.experiment import Experiment
from pbcl.teaching.intervals import plot_intervals
from pbcl.teaching.opening import open_run, reachable
from pbcl.teaching.output import diagram, figure, say, shell, slider, source, table
from pbcl.teaching.published import PublishedScores
from pbcl.teaching.runtime import set_up
from pbcl.teaching.sizes import replication_profile
from pbcl.teaching.summaries import (
    changes,
    describe,
    examples,
    finding,
    how_sure,
    over_seeds,
    verdicts,
)

__all__ = [
    "Experiment",
    "PublishedScores",
    "bounds",
    "changes",
    "check",
    "credit",
    "describe",
    "diagram",
    "encodings",
    "examples",
    "exercise",
    "figure",
    "finding",
    "how_sure",
    "legend_above",
    "line_styles",
    "mark",
    "name_of",
    "new_figure",
    "open_run",
    "over_seeds",
    "palette",
    "plot_intervals",
    "reachable",
    "replication_profile",
    "say",
    "set_up",
    "shell",
    "signed",
    "slider",
    "source",
    "table",
    "verdicts",
]
