import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.text import Text
from scipy.stats import binomtest

import pbcl
from pbcl.plots.style import COLOURS, palette
from tests.helpers import marked
from tools.phone import for_phone


def test_empty_bins_are_not_drawn_and_nearly_empty_ones_are_off_the_line():
    bins = pbcl.reliability(marked(*["0.9+", "0.9-"] * 5, *["0.5+"] * 9))
    curve, histogram = pbcl.plot_reliability(bins).axes
    drawn = {line.get_linestyle(): line.get_xydata().ravel().tolist() for line in curve.lines[1:]}
    assert drawn == {"None": pytest.approx([0.5, 1]), "-": pytest.approx([0.9, 0.5])}
    assert [bar.get_height() for bar in histogram.patches] == pytest.approx([9 / 19, 10 / 19])
    whiskers = [segment[:, 1] for segment in curve.collections[0].get_segments()]
    for whisker, counts in zip(whiskers, [(9, 9), (5, 10)], strict=True):
        assert whisker == pytest.approx(binomtest(*counts).proportion_ci(), abs=1e-4)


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
    predictions = pbcl.Predictions([[0, 2]], [1], source=r"$\nonsense$.csv")
    assert pbcl.plot_reliability(pbcl.reliability(predictions))._repr_png_().startswith(b"\x89PNG")


def texts(figure):
    """What is printed on the figure."""
    drawn, draw = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, to: drawn.append(text) or draw(text, to))
        figure.draw_without_rendering()
    return [text for text in drawn if text.get_visible() and text.get_text()]


def words(figure):
    return [text.get_text() for text in texts(figure)]


def abstention(arms=("control", "contrastive")):
    rows = [
        (arm, seed, threshold, coverage, risk * (1 + n) + 0.02 * seed)
        for n, arm in enumerate(arms)
        for seed in (0, 1)
        for threshold, coverage, risk in [(0.5, 1, 0.2), (0.9, 0.5, 0.05), (0.99, 0, np.nan)]
    ]
    return pd.DataFrame(rows, columns=["arm", "seed", "threshold", "coverage", "risk"])


def differences(arms):
    rows = [
        (arm, "control", "test", metric, n, n - 0.5, n + 0.5, n - 0.25, n + 0.25)
        for n, arm in enumerate(arms)
        for metric in ("accuracy", "ece", "nll")
    ]
    columns = "arm against split metric difference low high seed_low seed_high"
    return pd.DataFrame(rows, columns=columns.split())


def training(arms):
    logs = [{"arm": arm, "seed": 0, "step": step} for arm in arms for step in (1, 2)]
    return pd.DataFrame(logs).assign(cross_entropy=0.7, margin=3.0, active=0.25)


def confidence(arms):
    ranges = [("low", 0.4, 3), ("high", 0.6, 1)]
    rows = [(arm, 0, *numbers) for arm in arms for numbers in ranges]
    return pd.DataFrame(rows, columns=["arm", "seed", "range", "share", "errors"])


def categories(arms):
    table = pd.DataFrame({"arm": arms, "error_rate": np.arange(1, len(arms) + 1) / 10})
    return table.assign(category="negation", rows=40)


def reliability(arms):
    bins = pbcl.reliability(marked("0.9+", "0.9-", "0.5+"))
    return pd.concat([bins.assign(arm=arm) for arm in arms])


TABLES = [abstention, differences, training, confidence, categories, reliability]


def plotted(table, arms):
    return getattr(pbcl, f"plot_{table.__name__}")(table(arms))


def test_one_threshold_shows_each_arms_risk_beside_a_calibrated_models_limit():
    figure = pbcl.plot_abstention(abstention(), 0.9)
    bars, curves = figure.axes
    assert [bar.get_width() for bar in bars.patches] == pytest.approx([0.06, 0.11])
    assert bars.lines[0].get_xdata()[0] == pytest.approx(0.1)
    assert "contrastive: 11.0% wrong, answers 50%" in words(figure)
    assert curves.lines[-1].get_xydata().tolist() == [pytest.approx([0.5, 0.11])]
    assert "Means over seeds." in words(figure)
    unreached = pbcl.plot_abstention(abstention(), 0.99)
    assert "control: answers no row" in words(unreached)
    assert unreached.axes[0].get_xlim() == bars.get_xlim()


def test_lines_that_coincide_have_different_dashes():
    for axis, value in zip(plotted(training, ["a", "b"]).axes, (0.7, 3, 0.25), strict=True):
        first, second = axis.lines[1::2]
        assert [*first.get_ydata()] == [*second.get_ydata()] == [value, value]
        assert first.get_linestyle() != second.get_linestyle()


def test_bars_and_dots_stand_at_their_values():
    rows, errors = plotted(confidence, ["control"]).axes
    assert [bar.get_width() for bar in rows.patches] == [0.4, 0.6]
    assert [bar.get_width() for bar in errors.patches] == [0.75, 0.25]
    dots = plotted(categories, ["control", "contrastive"]).axes[0].collections
    drawn = {to_hex(dot.get_facecolor()[0]).upper(): dot.get_offsets()[0, 0] for dot in dots}
    assert drawn == {COLOURS["control"]: 0.1, COLOURS["contrastive"]: 0.2}


@pytest.mark.parametrize("layout", [lambda figure: figure, for_phone], ids=["wide", "phone"])
def test_25_arms_each_have_a_row_with_a_name_that_touches_no_other(layout):
    arms = [f"contrastive-variant-{n}" for n in range(25)]
    figure = layout(plotted(differences, arms))
    figure.draw_without_rendering()
    axis = figure.axes[0]
    drawn = [line.get_xydata().tolist() for line in axis.lines[-3:]]
    assert drawn == [[[23.5, 24], [24.5, 24]], [[23.75, 24], [24.25, 24]], [[24, 24]]]
    assert [label.get_text() for label in axis.get_yticklabels()] == arms
    boxes = [label.get_window_extent() for label in axis.get_yticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("table", TABLES)
def test_any_name_is_drawn_as_text_and_all_text_fits_a_phone(table):
    wide = plotted(table, ["_mine", r"$\nonsense$", "a rather long name that somebody gave an arm"])
    before = words(wide), wide.get_figwidth()
    phone = for_phone(wide)
    assert (words(wide), wide.get_figwidth()) == before
    for figure in (wide, phone):
        assert all(name in " ".join(words(figure)) for name in ("_mine", r"\$\nonsense\$"))
    assert len({round(axis.get_position().x0, 3) for axis in phone.axes}) == 1
    for text in texts(phone):
        box = text.get_window_extent()
        assert box.x0 >= -1 and box.x1 <= phone.bbox.x1 + 1, text
        assert text.get_fontsize() / 72 * 340 / phone.get_figwidth() >= 10, text  # px


def test_a_tick_at_half_a_percent_is_not_rounded():
    figure = pbcl.plot_categories(categories(["a", "b"]).assign(error_rate=[0.02, 0.18]))
    assert {"2.5%", "5%", "17.5%"} <= set(words(figure))


def test_colours_follow_names_and_differ_within_a_figure():
    assert len(set(COLOURS.values())) == len(COLOURS)
    assert palette(["mine"])["mine"] == palette(["control", "batch-8", "mine"])["mine"]
    names = [*COLOURS, *"abcdefg"]
    assert palette(names) == palette(reversed(names))
    assert len(set(palette(names).values())) == len(names)


def test_on_a_phone_each_class_keeps_its_legend_above_its_own_panel():
    bins = pbcl.reliability(marked("0.9+", "0.9-", "0.5+"), by_class=True)
    phone = for_phone(pbcl.plot_class_reliability(bins))
    phone.draw_without_rendering()
    legends = [axis.get_legend() for axis in phone.axes]
    assert [legend.get_title().get_text() for legend in legends] == [*bins["class"].unique()]
    boxes = [legend.get_window_extent() for legend in legends]
    boxes += [axis.xaxis.label.get_window_extent() for axis in phone.axes]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_an_intervals_bar_ends_where_the_interval_does():
    table = pbcl.load_run("recorded-published").table("differences", "test", ["contrastive"])
    (axis,) = pbcl.plot_differences(table, ["ece"]).axes
    assert [line.get_solid_capstyle() for line in axis.lines if line.get_linewidth() > 3] == [
        "butt"
    ]


def test_many_reliability_diagrams_go_into_rows():
    figure = pbcl.plot_reliability(pbcl.load_run("recorded-published").table("reliability", "test"))
    titles = [axis.get_title() for axis in figure.axes if axis.get_title()]
    assert len(titles) == len(figure.axes) / 2 == 10 and figure.get_figwidth() <= 10
