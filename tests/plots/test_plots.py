import matplotlib
import pytest

import pbcl
from tests.helpers import marked


def test_empty_bins_are_not_drawn():
    curve, histogram = pbcl.plot_reliability(pbcl.reliability(marked("0.9+", "0.9-", "0.5+"))).axes
    assert curve.lines[-1].get_xydata().ravel().tolist() == pytest.approx([0.5, 1, 0.9, 0.5])
    assert [bar.get_height() for bar in histogram.patches] == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.filterwarnings("ignore:.*temperature ended at")
@pytest.mark.parametrize(
    "name", ["reliability", "confidence", "categories", "abstention", "training", "differences"]
)
def test_figures_name_their_source_and_leave_the_global_style_alone(smoke, name):
    before = matplotlib.rcParams.copy()
    figure = getattr(pbcl, f"plot_{name}")(smoke.table(name, "validation"))
    assert "420 rows of sample-train" in figure.texts[0].get_text().replace("\n", " ")
    assert figure.axes[-1].get_xlabel()
    assert all(
        dict.get(before, key) == dict.get(matplotlib.rcParams, key)
        for key in before
        if key != "backend"
    )


def test_a_file_name_is_not_taken_for_mathematics():
    predictions = marked("0.9+")
    predictions.source = r"$\nonsense$.csv"
    assert pbcl.plot_reliability(pbcl.reliability(predictions))._repr_png_().startswith(b"\x89PNG")


def test_a_threshold_shows_even_if_no_row_reaches_it(smoke):
    table = smoke.table("abstention", "validation")
    assert len({pbcl.plot_abstention(table, top)._repr_png_() for top in (0.95, 0.99)}) == 2
