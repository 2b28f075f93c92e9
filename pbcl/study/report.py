"""`report`: a run's arms against a reference, with the verdict, the tables and the figures."""

import hashlib
import io
import json
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from pbcl.data.prediction_files import load_predictions
from pbcl.data.writing import write_table
from pbcl.errors import InputError, NotStored, Unreachable, notice, one_of, option
from pbcl.metrics import METRICS
from pbcl.predictions import Predictions
from pbcl.study.arms import SCALED
from pbcl.study.paper import TITLES, paper_table
from pbcl.study.run import STUDIES, Run, as_run
from pbcl.study.subject import Subject, lacks_rows
from pbcl.study.tables import TABLES
from pbcl.study.verdict import readable, verdict
from pbcl.support.atomic import atomically, refuse_overwrite, user_path
from pbcl.support.progress import if_slow
from pbcl.support.typesetting import ENDINGS, escaped, typeset

WRITTEN = ".pbcl-report.json"  # the hash of each file that a report has written in its folder
ERRORS_SHOWN, MOST_ARMS_IN_A_FIGURE = 10, 8


def report(
    run: Run | Predictions | str | Path,
    out: str | Path | None = None,
    *,
    arm: str | Sequence[str] | None = None,
    against: str | None = None,
    split: str | None = None,
    format: str = "text",
    by: str | Iterable[Any] | None = None,
    rule: Any = None,
) -> str:
    """Return a run's results as a paper needs them, or an audit page on any model's predictions.

    Args:
        run: A run, its folder, or the name of a recorded study. For `Predictions` or a
            predictions file, the result is one self-contained HTML page.
        out: A folder for the report, every tidy table as CSV, and the figures as PNG and PDF. A
            file there that no report wrote, or that was edited since, is not replaced. For
            predictions, the `.html` file.
        arm: An arm or a list of them; by default all.
        against: The reference, such as `"control+T"`. By default `control`, or else the first arm.
        split: By default test, or validation if the arms were scored only there.
        format: `"latex"` is a paragraph on the methods and one `booktabs` table of the arms.
            `"text"` and `"markdown"` add every arm's scores and the ten surest errors. A report on
            the paper's two arms, on SNLI, also has the verdict and the paper's seven tables.
        by: For predictions: the column, or a value for each row, whose slices get scores too.
        rule: For predictions: a `Rule` or its file. The page is then about that rule.
    """
    if is_predictions(run):
        if arm or against or split or format != "text":
            flags = ", ".join(map(option, ["arm", "against", "split", "format"]))
            raise InputError(f"{flags} are for a run, not a file.")
        return _audit(run, out, by, rule)
    assert not isinstance(run, Predictions)
    if by is not None or rule is not None:
        raise InputError(f"{option('by')} and {option('rule')} are for predictions, not for a run.")
    ending = ENDINGS[one_of(option("format"), format, list(ENDINGS))]
    subject = Subject(as_run(run), arm, against, split)
    parts = [subject.methods(), *subject.run.notes, subject.table()]
    parts += _details(subject) if format != "latex" else []
    pieces = [(escaped if isinstance(part, str) else typeset)(part, format) for part in parts]
    needs = "% The table needs \\usepackage{booktabs}.\n" if format == "latex" else ""
    text = needs + "\n\n".join(pieces) + "\n"
    if out is not None:
        _save({f"report.{ending}": text.encode()} | dict(_files(subject)), user_path(out))
    return text


def is_predictions(source: Any) -> bool:
    if isinstance(source, str | Path):
        return source not in STUDIES and user_path(source).is_file()
    return not isinstance(source, Run)


def _audit(source: Any, out: str | Path | None, by: Any, rule: Any) -> str:
    from pbcl.plots.audit import audit_page  # it needs matplotlib

    refuse_overwrite(out, [one for one in (source, rule) if isinstance(one, str | Path)])
    rows = load_predictions(source) if isinstance(source, str | Path) else source
    return audit_page(rows, out, by, rule=rule)


def report_records(run: Run, arm: Any, against: str | None, split: str | None) -> dict[str, Any]:
    """A report's tables, as JSON can hold them."""
    subject = Subject(run, arm, against, split)
    names = ("metrics", "confidence", "categories", "differences")
    tables = {name: run.table(name) for name in names} | {"comparison": subject.changes}
    tables |= {"verdict": verdict(run, subject.split)} if subject.is_the_papers else {}
    return {"notes": run.notes} | {name: records(table) for name, table in tables.items()}


def records(table: pd.DataFrame) -> Any:
    return json.loads(table.to_json(orient="records", double_precision=15))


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


def _details(subject: Subject) -> Iterator[str | pd.DataFrame]:
    run, split = subject.run, subject.split
    if subject.is_the_papers:
        yield readable(verdict(run, split))
    scores = run.table("metrics", split)
    by_arm = scores.groupby("arm", sort=False)
    table = by_arm[list(METRICS)].mean().map("{:.4f}".format).assign(seeds=by_arm.size())
    table.attrs = {"title": f"Every arm on {split}, mean over seeds"} | scores.attrs
    yield table.rename_axis(None)
    yield _surest_errors(run, subject.main_arm, split)
    for number in TITLES if subject.is_the_papers else ():
        try:
            yield paper_table(run, number, split)
        except NotStored as error:
            yield f"Table {number} is left out: {error}"


def _surest_errors(run: Run, arm: str, split: str) -> str | pd.DataFrame:
    if lacks_rows(run, split):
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


def _files(subject: Subject) -> Iterator[tuple[str, bytes]]:
    import matplotlib

    with TemporaryDirectory() as folder:
        for name in if_slow("Tables", TABLES, "table"):
            if not (table := subject.run.table(name)).empty:
                write_table(table, file := Path(folder, f"{name}.csv"))
                yield file.name, file.read_bytes()
    for name, figure in if_slow("Figures", _figures(subject), "figure"):
        for ending in ("png", "pdf"):
            with matplotlib.rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
                figure.savefig(picture := io.BytesIO(), format=ending, dpi=150)
            yield f"{name}.{ending}", picture.getvalue()


def _figures(subject: Subject) -> Iterator[tuple[str, Any]]:
    from pbcl.plots import calibration, differences, errors, training  # they need matplotlib

    plots: dict[str, Any] = {
        "reliability": calibration.plot_reliability,
        "confidence": calibration.plot_confidence,
        "categories": errors.plot_categories,
        "abstention": calibration.plot_abstention,
        "training": training.plot_training,
    }
    is_crowded = len(subject.seeds) > MOST_ARMS_IN_A_FIGURE
    shown = [subject.against, subject.main_arm] if is_crowded else list(subject.seeds)
    for name, plot in plots.items():
        is_unscaled = name in ("training", "categories")  # a temperature changes neither
        arms = [one.removesuffix(SCALED) for one in shown] if is_unscaled else shown
        if not (table := subject.run.table(name, subject.split, arms)).empty:
            yield name, plot(table)
    if len(subject.changes):
        yield "differences", differences.plot_differences(subject.changes, against=subject.against)


def _save(files: dict[str, bytes], folder: Path) -> None:
    """Nothing is written if that would replace a file of the user's."""

    def digest(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()

    listing = folder / WRITTEN
    written = json.loads(listing.read_text("utf-8")) if listing.is_file() else {}
    old = {name: digest((folder / name).read_bytes()) for name in files if (folder / name).exists()}
    if foreign := [one for one in old if old[one] not in (written.get(one), digest(files[one]))]:
        raise InputError(
            f"{folder} holds {', '.join(foreign)}, which no report wrote as they are now, so "
            f"nothing was saved. Give {option('out')} another folder, or move them."
        )
    try:
        for name, content in files.items():
            with atomically(folder / name) as draft:
                draft.write_bytes(content)
            written[name] = digest(content)
    finally:
        with atomically(listing) as draft:
            draft.write_text(json.dumps(written, indent=2), "utf-8")
    notice(f"The tables and figures are in {folder}.")
