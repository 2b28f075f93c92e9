import pandas as pd
import pytest

import pbcl
from tests.helpers import marked, random_predictions


def test_each_class_has_a_panel_with_its_curve_and_ece():
    table = pbcl.reliability(marked(*["0.8+", "0.8-"] * 5), by_class=True)
    panels = pbcl.plot_class_reliability(table).axes
    assert [panel.get_legend().get_title().get_text() for panel in panels] == ["0", "1", "2"]
    points = [value for panel in panels for value in panel.lines[-1].get_xydata().ravel()]
    assert points == pytest.approx([0.8, 0.5, 0.1, 0.5, 0.1, 0])
    legends = [panel.get_legend().get_texts()[0].get_text() for panel in panels]
    assert legends == ["ECE 0.300", "ECE 0.400", "ECE 0.100"]
    assert panels[0].get_gridspec().ncols == 3


def test_arms_share_a_panel_and_names_are_not_taken_for_mathematics():
    table = pbcl.reliability(pbcl.Predictions([[0, 1]], [0], [r"$\no$", "b"]), by_class=True)
    both = pd.concat(table.assign(arm=arm) for arm in ("before", r"$\nonsense$"))
    figure = pbcl.plot_class_reliability(both)
    assert len(figure.axes[0].get_legend().get_texts()) == 2
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_a_table_for_another_figure_or_of_too_many_classes_is_refused():
    many = random_predictions(0, classes=21)
    with pytest.raises(ValueError, match="by_class=True"):
        pbcl.plot_class_reliability(pbcl.reliability(many))
    with pytest.raises(ValueError, match="up to 20 classes"):
        pbcl.plot_class_reliability(pbcl.reliability(many, by_class=True))
    with pytest.raises(ValueError, match="This figure needs"):
        pbcl.plot_reliability(pbcl.reliability(many, by_class=True))
