"""Rewrite the headline figure, and the README's table, from the main study."""

import re
from pathlib import Path

import pandas as pd

import pbcl
from pbcl.plots.style import palette
from pbcl.support.wording import change, interval
from pbcl.teaching.intervals import plot_intervals
from pbcl.teaching.summaries import direction

ROOT = Path(__file__).resolve().parent.parent
STUDY, FIGURE = "recorded", "book/_static/headline.png"
ARMS = {
    "contrastive": "The paper's loss, in the best of six readings",
    "other-premises": "That loss without the paper's bundles",
    "contrastive-double": "That loss with its margin term doubled",
    "public-code": "The loss as the authors' code reads it",
    "control+T": "One fitted temperature, with no training",
}
BLOCK = re.compile(r"(?s)(?<=<!-- headline: begin -->\n).*?(?=<!-- headline: end -->)")
HEAD = """![The changes in ECE and in accuracy from the control, with 95% intervals]({figure})

What lowers calibration error (ECE), against one more epoch of plain training? The main study runs
the paper's two stages: {model}, {rows:,} rows of SNLI, {seeds} seeds. Brackets are 95% intervals.

| | ECE on SNLI test | Its change | So it is | Accuracy, in points |
| --- | --- | --- | --- | --- |
"""


def changes(study: pbcl.Run, metric: str) -> pd.DataFrame:
    rows = {ARMS[arm]: study.compare("control", arm).loc[metric] for arm in ARMS}
    return pd.DataFrame(rows).T


def side_finding(name: str, before: str, after: str) -> str:
    table = pbcl.load_run(name).compare(before, after)
    ece, seeds = table.loc["ece"], len(table.attrs["seeds"])
    sides = f"from {ece['a']:.3f} to {ece['b']:.3f}"
    return f"{sides}, a change of {with_interval(ece, False)} over {seeds} seeds"


def side_studies() -> str:
    last_stage = side_finding("recorded-published", "control", "contrastive")
    clipping = side_finding("recorded-clipping", "trainer-defaults", "trainer-defaults-unclipped")
    return (
        f"As a short last stage on a finished DeBERTa, the loss takes ECE\n{last_stage}.\n"
        f"With no new loss, turning off `Trainer`'s gradient clipping takes MiniLM's\n{clipping}.\n"
    )


def headline(study: pbcl.Run) -> str:
    head = HEAD.format(
        figure=FIGURE,
        model=Path(study.manifest["settings"]["model"]).name,
        rows=study.manifest["data"]["train"]["rows"],
        seeds=len(study.seeds),
    )
    lines, accuracies = [], changes(study, "accuracy")
    for text, ece in changes(study, "ece").iterrows():
        cells = [text, f"{ece['a']:.3f} → {ece['b']:.3f}", with_interval(ece, False)]
        cells += [direction(ece), with_interval(accuracies.loc[text], True)]
        lines.append(f"| {' | '.join(cells)} |\n")
    return f"{head}{''.join(lines)}\n{side_studies()}"


def with_interval(row: pd.Series, is_share: bool) -> str:
    return f"{change(row['difference'], is_share)} {interval(row, is_share)}"


def main() -> None:
    from phone import for_phone  # beside this script

    study, readme = pbcl.load_run(STUDY), ROOT / "README.md"
    panels = {
        "Change in ECE\nleft is better": changes(study, "ece"),
        "Change in accuracy\npoints; right is better": 100 * changes(study, "accuracy"),
    }
    source = "Against the control, on SNLI test. Bars are 95% intervals over rows and seeds."
    figure = plot_intervals(panels, source, palette(ARMS).values())
    figure.fit(figure.get_figwidth(), 3.2)  # each name takes two lines
    figure.savefig(ROOT / FIGURE, dpi=130)
    for_phone(figure).savefig(ROOT / FIGURE.replace(".png", "-phone.png"), dpi=200)
    readme.write_text(BLOCK.sub(lambda _: headline(study), readme.read_text("utf-8")), "utf-8")


if __name__ == "__main__":
    main()
