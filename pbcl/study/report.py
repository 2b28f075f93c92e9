"""`report`: one arm of a run against another, with the verdict, the tables and the figures."""

import hashlib
import io
import json
import textwrap
from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from pbcl.data.named import needs_download
from pbcl.data.prediction_files import load_predictions
from pbcl.data.writing import write_table
from pbcl.errors import InputError, NotStored, Unreachable, notice, option, quoted
from pbcl.metrics import METRICS
from pbcl.predictions import Predictions
from pbcl.study import captions
from pbcl.study.arms import BASELINE, PAPER_PAIR, SCALED
from pbcl.study.paper import TITLES, paper_changes, paper_table, usual_split
from pbcl.study.run import STUDIES, Run, as_run
from pbcl.study.tables import IN_DOMAIN, TABLES, keyed, readable_comparison
from pbcl.study.verdict import readable, verdict
from pbcl.support.atomic import atomically, refuse_overwrite, user_path
from pbcl.support.typesetting import FORMATS
from pbcl.support.wording import SHARES, comparison_cells, name_of

# The paper's tables are about SNLI, for which the bundled sample may stand in.
PAPERS_DATA = {f"{data}-{split}" for data in ("snli", "sample") for split in IN_DOMAIN}
WRITTEN = ".pbcl-report.json"  # the hash of each file that a report has written in its folder
ERRORS_SHOWN, MOST_ARMS_IN_A_FIGURE = 10, 8


class Subject(NamedTuple):
    """What a report is about. `others` are the arms that it shows beside the two."""

    arm: str
    against: str
    split: str
    others: list[str]


def report(
    run: Run | Predictions | str | Path,
    out: str | Path | None = None,
    *,
    arm: str | None = None,
    against: str | None = None,
    split: str | None = None,
    format: str = "text",
    by: str | Iterable[Any] | None = None,
) -> str:
    """Return one arm's results against another's, or an audit page on any model's predictions.

    Args:
        run: A run, its folder, or the name of a recorded study. For `Predictions` or a
            predictions file, the result is one self-contained HTML page.
        out: A folder for the report, every tidy table as CSV, and the figures as PNG. A file there
            that no report wrote, or that was edited since, is not replaced. For predictions, the
            `.html` file.
        arm: By default `contrastive`, or else the last arm; the others are then shown too.
        against: The rival, such as `"control+T"`. By default `control`, or else the first arm.
        split: By default validation if both were scored there, and otherwise test.
        format: `"latex"` is the comparison alone, as a `booktabs` table with its caption. `"text"`
            and `"markdown"` add every arm's scores and the ten surest errors, and on SNLI the
            paper's seven tables and, for its two arms, the verdict.
        by: For predictions: the column, or a value for each row, whose slices get scores too.
    """
    if is_predictions(run):
        if arm or against or split or format != "text":
            raise InputError(
                f"{option('arm')}, {option('against')}, {option('split')} and "
                f"{option('format')} are for a run, not a file."
            )
        return _audit(run, out, by)
    assert not isinstance(run, Predictions)
    if by is not None:
        raise InputError(f"{option('by')} is for predictions, not for a run.")
    if format not in FORMATS:
        raise InputError(
            f"{option('format')} is one of {', '.join(FORMATS)}, not {quoted(format)}."
        )
    run, style = as_run(run), FORMATS[format]
    subject = subject_of(run, arm, against, split)
    parts: list[str | pd.DataFrame] = [*run.notes, f"This report is on the {subject.split} split."]
    if _lacks_bounds(run, subject):
        parts.append(captions.NO_BOUNDS)
    if arm or against or format == "latex":  # what was asked for by name must be there
        parts.append(_comparison(run, subject))
    if format != "latex":
        parts += _tables(run, subject, has_comparison=bool(arm or against), any_split=not split)
    pieces = [style.note(part) if isinstance(part, str) else style.table(part) for part in parts]
    text = "\n\n".join(pieces) + "\n"
    if out is not None:
        files = {f"report.{style.ending}": text.encode()} | dict(_files(run, subject))
        _save(files, user_path(out), is_ours=user_path(out).absolute() == run.path / "report")
    return text


def is_predictions(source: Any) -> bool:
    if isinstance(source, str | Path):
        return source not in STUDIES and user_path(source).is_file()
    return not isinstance(source, Run)


def is_on_snli(run: Run, split: str) -> bool:
    return split in IN_DOMAIN and run.manifest["data"][split]["source"] in PAPERS_DATA


def _audit(source: Any, out: str | Path | None, by: str | Iterable[Any] | None) -> str:
    from pbcl.plots.audit import audit_page  # it needs matplotlib

    if isinstance(source, str | Path):
        refuse_overwrite(out, [source])
        source = load_predictions(source)
    return audit_page(source, out, by)


def verdict_text(run: Run, split: str | None = None) -> str:
    """The verdict alone, in a terminal's width."""
    table = readable(verdict(run, split))
    blocks = [f"{table.attrs['title']}, on {STUDIES.get(run.path.name, run.path.name)}"]
    for claim, (theirs, ours, seeds, ends, size, finding) in table.iterrows():
        lines = [f"{claim}? {finding}"]
        lines += [f"  Here: {ours}, 95% interval of the change {ends}, seeds: {seeds}."]
        lines += [f"  The paper: {theirs}. Its size here: {size}."]
        blocks.append("\n".join(textwrap.fill(one, 79, subsequent_indent="  ") for one in lines))
    blocks += [textwrap.fill(text, 79) for text in [table.attrs["source"], *run.notes]]
    return "\n\n".join(blocks)


def subject_of(run: Run, arm: str | None, against: str | None, split: str | None) -> Subject:
    if not run.arms:
        raise InputError(f"{run.path} has no predictions yet. Run the same command again.")
    control, contrastive = PAPER_PAIR
    others = run.arms if arm is None else []
    arm = arm or (contrastive if contrastive in run.arms else run.arms[-1])
    if against is None:
        rivals = [one for one in (control, BASELINE, *run.arms) if one in run.arms and one != arm]
        against = next(iter(rivals), arm)
    split = split or usual_split(run, arm, against)
    return Subject(arm, against, split, [one for one in others if one not in (arm, against)])


def _lacks_bounds(run: Run, subject: Subject) -> bool:
    arm, against, split, _ = subject
    return arm != against and inf in set(paper_changes(run, split, against, arm).get("high", ()))


def _tables(
    run: Run, subject: Subject, has_comparison: bool, any_split: bool
) -> Iterator[str | pd.DataFrame]:
    arm, against, split, others = subject
    scored = _overview(run, split)
    is_comparable = arm != against and len(paper_changes(run, split, against, arm)) > 0
    is_the_papers = is_on_snli(run, split)
    if is_comparable and is_the_papers and (against, arm) == PAPER_PAIR:
        yield readable(verdict(run, split))
    if is_comparable and not is_the_papers and not has_comparison:
        yield _comparison(run, subject)
    yield scored
    if any_split and "test" in run.splits and not set(run.arms) <= set(scored.index):
        yield _overview(run, "test")
    if others and len(changes := _changes(run, subject)):
        yield _rivals(changes, subject)
    yield _surest_errors(run, arm, split)
    for number in TITLES if is_comparable and is_the_papers else ():
        try:
            yield paper_table(run, number, split, arm=arm, against=against)
        except NotStored as error:
            yield f"Table {number} is left out: {error}"


def _overview(run: Run, split: str) -> pd.DataFrame:
    scores = run.table("metrics", split)
    by_arm = scores.groupby("arm", sort=False)
    table = by_arm[list(METRICS)].mean().map("{:.4f}".format).assign(seeds=by_arm.size())
    title = f"Every arm on {split}, mean over seeds"
    table.attrs = {"title": title, "source": scores.attrs["source"]}
    return table.rename_axis(None)


def _comparison(run: Run, subject: Subject) -> pd.DataFrame:
    arm, against, split, _ = subject
    compared = run.compare(against, arm, split)
    table = readable_comparison(compared.loc[list(METRICS)], against, arm)
    seeds = compared.attrs["seeds"]
    count = f"{len(seeds)} seeds" if len(seeds) > 1 else "one seed"
    source = captions.of_comparison(run.manifest, against, arm, [split], seeds)
    table.attrs = {
        "title": f"{arm} against {against} on {split}, with {count}",
        "source": f"Model: {source}. Accuracy changes in points.",
    }
    return table


def _changes(run: Run, subject: Subject) -> pd.DataFrame:
    """A table of differences, for those of the subject's arms that can be compared."""
    against, split, arms = subject.against, subject.split, [subject.arm, *subject.others]
    if _lacks_rows(run, split):  # then only its stored comparisons are to be had
        stored = run.table("differences", split)
        stored_arms = set(stored["arm"][stored["against"] == against]) if len(stored) else set()
        arms = [arm for arm in arms if arm in stored_arms]
    pieces, parts = [], []
    for arm in (arm for arm in arms if arm != against):
        if len(compared := paper_changes(run, split, against, arm)):
            parts.append(captions.TablePart((arm, against), split, compared.attrs["seeds"]))
            rows = compared.reset_index().assign(differs_in=compared.attrs["differs_in"])
            pieces.append(keyed(rows, arm=arm, against=against, split=split))
    table = pd.concat(pieces) if pieces else pd.DataFrame()
    table.attrs = {"source": captions.of_table(run.manifest, parts)}
    return table


def _rivals(changes: pd.DataFrame, subject: Subject) -> pd.DataFrame:
    rows: dict[str, dict[str, str]] = {}
    for row in changes[changes["metric"].isin(["accuracy", "ece", "nll"])].to_dict("records"):
        *_, change, ends = comparison_cells(row, row["metric"] in SHARES)
        rows.setdefault(row["arm"], {})[name_of(row["metric"])] = f"{change} {ends}"
    table = pd.DataFrame.from_dict(rows, orient="index")
    table["Differs in"] = changes.groupby("arm")["differs_in"].first()
    table.attrs = {
        "title": f"Every arm minus {subject.against}, on {subject.split}",
        "source": f"{captions.interval(changes['seeds'].max())}. {changes.attrs['source']}",
    }
    return table


def _lacks_rows(run: Run, split: str) -> bool:
    """Whether it is an export whose data would have to be downloaded, which a report avoids."""
    return "exported" in run.manifest and needs_download(run.manifest["data"][split]["source"])


def _surest_errors(run: Run, arm: str, split: str) -> str | pd.DataFrame:
    if _lacks_rows(run, split):
        source = run.manifest["data"][split]["source"]
        return f"An export holds no text, so its surest errors need {source} in PBCL_DATA."
    try:
        rows = run.predictions(arm, split).to_frame()
    except (NotStored, Unreachable) as error:
        return f"The surest errors are left out: {error}"
    if (errors := rows[~rows["correct"]].nlargest(ERRORS_SHOWN, "confidence")).empty:
        return f"{arm} makes no error on {split}."
    table = errors[["confidence", "label", "prediction", "premise", "hypothesis"]]
    table = table.assign(confidence=errors["confidence"].map("{:.4f}".format))
    table.attrs = {"title": f"The surest errors of {arm}, by row", "source": rows.attrs["source"]}
    return table


def _files(run: Run, subject: Subject) -> Iterator[tuple[str, bytes]]:
    with TemporaryDirectory() as folder:
        for name in TABLES:
            if not (table := run.table(name)).empty:
                write_table(table, file := Path(folder, f"{name}.csv"))
                yield file.name, file.read_bytes()
    for name, figure in _figures(run, subject):
        figure.savefig(picture := io.BytesIO(), format="png", dpi=150)
        yield f"{name}.png", picture.getvalue()


def _figures(run: Run, subject: Subject) -> Iterator[tuple[str, Any]]:
    from pbcl.plots import calibration, differences, errors, training  # they need matplotlib

    plots: dict[str, Any] = {
        "reliability": calibration.plot_reliability,
        "confidence": calibration.plot_confidence,
        "categories": errors.plot_categories,
        "abstention": calibration.plot_abstention,
        "training": training.plot_training,
    }
    arm, against, split, others = subject
    shown = [against, arm, *(others if len(others) + 2 <= MOST_ARMS_IN_A_FIGURE else [])]
    for name, plot in plots.items():
        is_unscaled = name in ("training", "categories")  # a temperature changes neither
        arms = [one.removesuffix(SCALED) for one in shown] if is_unscaled else shown
        if not (table := run.table(name, None if name == "training" else split, arms)).empty:
            yield name, plot(table)
    if len(changes := _changes(run, subject)):
        yield "differences", differences.plot_differences(changes, against=against)


def _save(files: dict[str, bytes], folder: Path, is_ours: bool) -> None:
    """Nothing is written if that would replace a file of the user's.

    A run's own `report/` `is_ours` even without a list, since earlier releases wrote none.
    """

    def digest(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()

    listing = folder / WRITTEN
    written = json.loads(listing.read_text("utf-8")) if listing.is_file() else {}
    new = {name: digest(content) for name, content in files.items()}
    old = {name: digest((folder / name).read_bytes()) for name in new if (folder / name).exists()}
    foreign = [name for name in old if old[name] not in (written.get(name), new[name])]
    if foreign and (written or not is_ours):
        raise InputError(
            f"{folder} holds {', '.join(foreign)}, which no report wrote as they are now, so "
            f"nothing was saved. Give {option('out')} another folder, or move them."
        )
    try:
        for name, content in files.items():
            with atomically(folder / name) as draft:
                draft.write_bytes(content)
            written[name] = new[name]
    finally:
        with atomically(listing) as draft:
            draft.write_text(json.dumps(written, indent=2), "utf-8")
    notice(f"The tables and figures are in {folder}.")
