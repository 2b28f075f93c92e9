"""Run the chapters whose outputs are missing or stale, two at a time, and keep the outputs.

A cell tagged `uses:02-baseline` ties its chapter to that one. Tied chapters share the folder of
runs, and run one after another. Every other chapter has a folder of runs to itself.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import fingerprints
import notebooks
import stand_ins
from filelock import FileLock
from joblib import cpu_count

from pbcl.support.atomic import atomically

KEPT = notebooks.ROOT / "_build" / "outputs"
SHARED_RUNS = KEPT / "shared-runs.json"  # their files, as the last tied chapter left them
WRITTEN_BY_CHAPTERS = ("runs", "my-files")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class Chapter:
    """`record` is its last whole run: the outputs, and what they depend on."""

    def __init__(self, path: Path) -> None:
        self.path, self.title = path, notebooks.title(path)
        self.notebook = notebooks.cleaned(notebooks.read(path))
        self.file = KEPT / path.relative_to(notebooks.ROOT).with_suffix(".json")
        self.record = json.loads(self.file.read_bytes()) if self.file.exists() else {}
        self.uses: list[Chapter] = []
        self.is_tied = self.is_fresh = False

    def key(self, surroundings: str) -> str:
        used_runs = [chapter.record.get("run") for chapter in self.uses]
        return fingerprints.digest(surroundings, fingerprints.of_code(self.notebook), used_runs)

    def named_files(self) -> dict[str, str]:
        return fingerprints.of_named_files(self.notebook, self.path.parent)

    def missed(self) -> set[stand_ins.Request]:
        return {tuple(request) for request in self.record["missed"]}

    def keep(self, **record: Any) -> None:
        self.record |= record
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with atomically(self.file) as draft:
            draft.write_text(json.dumps(self.record), "utf-8")

    def accept_what_was_written(self) -> None:
        """What later chapters of this build wrote must not look like a change of its input."""
        now = self.named_files()
        written = {name: now[name] for name in now if name.startswith(WRITTEN_BY_CHAPTERS)}
        self.keep(files=self.record["files"] | written)

    def executed(self) -> dict[str, Any]:
        outputs = iter(self.record["outputs"])
        cells = [
            cell | {"outputs": next(outputs)} if cell["cell_type"] == "code" else cell
            for cell in self.notebook["cells"]
        ]
        return self.notebook | {"cells": cells}


def executed(wanted: list[Path]) -> dict[Path, dict[str, Any]]:
    """These notebooks with their outputs. The chapters that they use run too."""
    KEPT.mkdir(parents=True, exist_ok=True)
    with FileLock(KEPT / "lock"):  # a second build waits, and then finds the outputs
        chapters, surroundings = _in_order(wanted), fingerprints.of_surroundings()
        _find_the_fresh(chapters, surroundings)
        stale = [chapter for chapter in chapters if not chapter.is_fresh]
        print(f"Chapters to run: {len(stale)} of {len(chapters)}.", flush=True)
        try:
            Runner(stale, surroundings).run_all()
        finally:
            for chapter in chapters if stale else []:
                if chapter.is_fresh:
                    chapter.accept_what_was_written()
    if failed := [chapter.path.name for chapter in chapters if not chapter.is_fresh]:
        raise SystemExit(f"These did not run to the end: {', '.join(failed)}. The rest is kept.")
    return {chapter.path: chapter.executed() for chapter in chapters}


def _in_order(wanted: list[Path]) -> list[Chapter]:
    """Each after those that it uses. A chapter makes for itself what a dropped one would have."""
    book = {path: Chapter(path) for path in dict.fromkeys([*notebooks.chapters(), *wanted])}
    for chapter in book.values():
        names = notebooks.uses(chapter.notebook)
        chapter.uses = [one for one in book.values() if one.path.stem in names]
        for tied in [chapter, *chapter.uses] if names else []:
            tied.is_tied = True
    needed = [book[path] for path in wanted]
    for chapter in needed:
        needed += [used for used in chapter.uses if used not in needed]
    try:
        return list(TopologicalSorter({one: one.uses for one in needed}).static_order())
    except CycleError as error:
        circle = ", ".join(chapter.path.stem for chapter in error.args[1])
        raise SystemExit(f"The tags 'uses:' go round in a circle: {circle}.") from None


def _find_the_fresh(chapters: list[Chapter], surroundings: str) -> None:
    unchanged = [
        chapter
        for chapter in chapters
        if chapter.record.get("key") == chapter.key(surroundings)
        and chapter.record["files"] == chapter.named_files()
    ]
    missed = {request for chapter in unchanged for request in chapter.missed()}
    is_strict = os.environ.get("PBCL_STRICT", "") not in ("", "0")
    now_available = missed if is_strict else stand_ins.granted(missed)
    for chapter in unchanged:
        rests_on_fresh = all(used.is_fresh for used in chapter.uses)
        chapter.is_fresh = rests_on_fresh and not chapter.missed() & now_available
    # Otherwise a chapter could load models that were trained by hand since, or find none.
    if any(one.uses and not one.is_fresh for one in chapters) and _shared_runs_have_changed():
        for chapter in chapters:
            chapter.is_fresh &= not chapter.is_tied


def _runs_home() -> Path:
    return Path(os.environ.get("PBCL_RUNS") or "runs").expanduser()


def _note_the_shared_runs(chapter: Chapter) -> None:
    home, apart = chapter.path.parent / _runs_home(), {one.stem for one in notebooks.chapters()}
    folders = [folder for folder in home.glob("*") if folder.name not in apart]
    files = [file for one in folders for file in (one, *one.rglob("*")) if file.is_file()]
    with atomically(SHARED_RUNS) as draft:
        draft.write_text(json.dumps({str(file): file.stat().st_mtime_ns for file in files}))


def _shared_runs_have_changed() -> bool:
    noted = json.loads(SHARED_RUNS.read_bytes()) if SHARED_RUNS.exists() else {}
    return any(
        not Path(name).exists() or Path(name).stat().st_mtime_ns != noted[name] for name in noted
    )


class Runner:
    """Each queue of chapters runs in order, and two queues run at once."""

    def __init__(self, stale: list[Chapter], surroundings: str) -> None:
        self.stale, self.surroundings = stale, surroundings
        # The tied chapters train longest, and the later chapters take longer than the early ones.
        tied = [chapter for chapter in stale if chapter.is_tied]
        queues = [tied, *([chapter] for chapter in reversed(stale) if not chapter.is_tied)]
        self.unfinished = [queue for queue in queues if queue]
        self.processes: list[subprocess.Popen[bytes]] = []
        self.is_stopped = False

    def run_all(self) -> None:
        with ThreadPoolExecutor(min(2, cpu_count())) as pool:
            try:
                list(pool.map(self.run_queue, list(self.unfinished)))
            finally:
                self.is_stopped = True
                for process in self.processes:
                    process.kill()

    def run_queue(self, queue: list[Chapter]) -> None:
        for chapter in queue:
            if not self.is_stopped and all(used.is_fresh for used in chapter.uses):
                self.run(chapter)
        self.unfinished.remove(queue)

    def run(self, chapter: Chapter) -> None:
        _say(f"Running {chapter.title}")
        start = time.monotonic()
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            result, messages = Path(scratch, "result.json"), Path(scratch, "messages")
            if self.kernel_fails(chapter, result, messages):
                if not self.is_stopped:
                    _say(f"FAILED: {chapter.title}\n{messages.read_text('utf-8', 'replace')}")
                return
            found = json.loads(result.read_bytes())
        key, files = chapter.key(self.surroundings), chapter.named_files()
        chapter.keep(key=key, files=files, run=uuid.uuid4().hex, **found)
        chapter.is_fresh = True
        if chapter.is_tied:
            _note_the_shared_runs(chapter)
        done = f"{sum(one.is_fresh for one in self.stale)} of {len(self.stale)}"
        _say(f"Finished {chapter.title} in {time.monotonic() - start:.0f} s ({done})")

    def kernel_fails(self, chapter: Chapter, result: Path, messages: Path) -> bool:
        command = [sys.executable, str(Path(__file__).with_name("kernel.py")), str(result)]
        with (
            messages.open("wb") as log,
            subprocess.Popen(
                command,
                cwd=chapter.path.parent,
                env=self.environment(chapter),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            ) as process,
        ):
            self.processes.append(process)
            assert process.stdin
            process.stdin.write(json.dumps(chapter.notebook).encode() + b"\n")
            process.stdin.flush()
            return process.wait() != 0

    def environment(self, chapter: Chapter) -> dict[str, str]:
        environment = {**os.environ, "PBCL_BUILDING_SITE": "1", "JUPYTER_PREFER_ENV_PATH": "1"}
        if not chapter.is_tied:
            environment["PBCL_RUNS"] = str(_runs_home() / chapter.path.stem)
        if len(self.unfinished) > 1:
            half_of_the_cores = str(max(1, cpu_count(only_physical_cores=True) // 2))
            environment = dict.fromkeys(THREAD_LIMITS, half_of_the_cores) | environment
        return environment


def _say(line: str) -> None:
    print(f"{line}\n", end="", flush=True)  # one write, so that two threads' lines stay apart
