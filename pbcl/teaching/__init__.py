"""What the chapters use to set up, show things and check exercises. It needs IPython.

Like every submodule it is private: it changes with the book.
"""

# ruff: noqa: F401
from pbcl.teaching import plain_progress

# isort: split
from pbcl.data.named import credit
from pbcl.plots.style import new_figure, palette
from pbcl.support.wording import name_of
from pbcl.teaching.checks import check, exercise, mark
from pbcl.teaching.encoding import encodings
from pbcl.teaching.experiment import Experiment
from pbcl.teaching.intervals import plot_intervals
from pbcl.teaching.opening import open_run, reachable
from pbcl.teaching.output import diagram, say, shell, slider
from pbcl.teaching.published import PublishedScores
from pbcl.teaching.runtime import set_up
from pbcl.teaching.sizes import replication_profile
from pbcl.teaching.summaries import finding, how_sure
