"""Reading and writing the chapters that `_toc.yml` lists.

Run as a script, it makes the notebooks that are named as they are stored: with today's set-up cell,
without outputs or answers, and each with a link to the next. With --links, it clears nothing.
"""

import argparse
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parent.parent
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
CONTENTS = "book/00-contents.ipynb"
SET_UP = Path(__file__).with_name("set_up_cell.txt")
CASES = "book/cases"  # the code behind each exercise's cases, which holds its solution
TITLE = "# @title "  # Colab shows this line of a collapsed cell, and so does JupyterLab
IMPLIED = {
    "setup": "hide-cell",
    "cases": "remove-cell",
    "exercise": "remove-output",
}
SIGNS = {
    "code": {"cases": r"(?m)^book\.exercise\(", "exercise": r"(?m)^book\.check\("},
    "markdown": {"solution": r'\A\s*<details class="solution"'},
}
FOLDED = {"hide-input", "hide-cell", "remove-input", "remove-cell"}
FOLDING = {"jupyter": {"source_hidden": True}, "cellView": "form"}  # JupyterLab, Colab
ABOUT_THE_CELLS = """\
Run a notebook from its top. Some cells are collapsed, and show only a first line that says what
they are. Run them like the others. You need not read them, but a click opens one.

| A collapsed cell | What it does |
| --- | --- |
| Set-up | Imports `pbcl`, and the lessons' helpers as `book`. In Colab it installs them first |
| The test cases of ... | Checks your answer to the exercise below it. It holds no solution |
| Any other | Says a result in words, or draws a slider or a diagram, from the cells above it |"""


def parts(root: Path = ROOT) -> list[tuple[str, list[Path]]]:
    """Each part's caption and pages, in the book's order. The front page is a part of its own."""
    toc = yaml.safe_load((root / "_toc.yml").read_text("utf-8"))
    listed = [{"file": toc["root"]}, *(toc.get("parts") or [{"chapters": toc.get("chapters")}])]
    return [(part.get("caption", ""), list(_pages_of(part, root))) for part in listed]


def pages(root: Path = ROOT) -> list[Path]:
    return [page for _, part in parts(root) for page in part]


def chapters(root: Path = ROOT) -> list[Path]:
    return [page for page in pages(root) if page.suffix == ".ipynb"]


def named(names: list[str], among: list[Path]) -> list[Path]:
    """The pages whose files start with one of `names`."""
    starts = tuple(Path(name).name for name in names)
    for start in starts:
        if not any(page.name.startswith(start) for page in among):
            raise SystemExit(f"No page in _toc.yml starts with {start!r}.")
    return [page for page in among if page.name.startswith(starts)]


def _pages_of(entry: dict[str, Any], root: Path) -> Iterator[Path]:
    if "glob" in entry:
        raise SystemExit(f"_toc.yml must name each page with 'file:', not 'glob: {entry['glob']}'.")
    if name := entry.get("file"):
        spellings = [root / f"{name}{suffix}" for suffix in ("", ".ipynb", ".md")]
        if not (found := [path for path in spellings if path.is_file()]):
            raise SystemExit(f"_toc.yml lists {name}, but there is no such notebook or page.")
        yield found[0]
    for below in entry.get("chapters") or entry.get("sections") or []:
        yield from _pages_of(below, root)


def title(page: Path) -> str:
    heading = re.search(r"(?m)^# (.*)", prose(page))
    return heading[1].strip() if heading else page.stem


def prose(page: Path) -> str:
    if page.suffix != ".ipynb":
        return page.read_text("utf-8")
    return "\n\n".join(
        text(cell) for cell in read(page)["cells"] if cell["cell_type"] == "markdown"
    )


def read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text("utf-8"))


def write(path: Path, notebook: dict[str, Any]) -> None:
    text = json.dumps(notebook, indent=1, ensure_ascii=False, sort_keys=True)
    path.write_text(text + "\n", "utf-8", newline="\n")


def tags(cell: dict[str, Any]) -> list[str]:
    """With those that its text shows, since a forgotten tag would hand students an answer."""
    given = cell["metadata"].get("tags", [])
    if "solution" in given:
        return given
    signs = SIGNS.get(cell["cell_type"], {})
    return [*dict.fromkeys(given + [tag for tag in signs if re.search(signs[tag], text(cell))])]


def tagged(cell: dict[str, Any], tag: str) -> bool:
    return tag in tags(cell)


def uses(notebook: dict[str, Any]) -> set[str]:
    """The chapters whose models or files this one loads."""
    every = (tag for cell in notebook["cells"] for tag in tags(cell))
    return {
        Path(tag.removeprefix("uses:").strip()).stem for tag in every if tag.startswith("uses:")
    }


def text(cell: dict[str, Any]) -> str:
    return "".join(cell["source"])


def exercise_name(cell: dict[str, Any]) -> str:
    """The function that an exercise's cell checks."""
    if not (found := re.search(r"book\.check\((\w+)\)", text(cell))):
        raise SystemExit(f"An exercise has lost its book.check(...) line:\n{text(cell)}")
    return found[1]


def signature(cell: dict[str, Any]) -> str:
    """With its docstring, if it has one."""
    name = exercise_name(cell)
    if tagged(cell, "cases"):
        raise SystemExit(f"Give book.exercise(...) a cell of its own, above that of {name}.")
    pattern = rf'(?ms)^def {name}\(.*?\)( -> [^:]+)?:(\n +""".*?""")?'
    if not (found := re.search(pattern, text(cell))):
        raise SystemExit(f"The exercise {name} has lost its line 'def {name}(...):'.")
    return found[0]


def exercises(notebook: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each coding exercise's cell of cases, by the name of its function."""
    declared: dict[str, dict[str, Any]] = {}
    found = {}
    for cell in notebook["cells"]:
        if tagged(cell, "cases"):
            declared |= dict.fromkeys(declared_names(cell), cell)
        if tagged(cell, "exercise"):
            if (name := exercise_name(cell)) not in declared:
                raise SystemExit(
                    f'The exercise {name} needs book.exercise("{name}", ...) above it.'
                )
            found[name] = declared[name]
    return found


def starter(cell: dict[str, Any]) -> str:
    """An exercise's cell as students get it, whatever has been typed into it since."""
    check = f"book.check({exercise_name(cell)})"
    return f"{signature(cell)}\n    raise NotImplementedError\n\n\n{check}"


def cleaned(notebook: dict[str, Any]) -> dict[str, Any]:
    """The notebook as it is stored: no outputs, no answers, and no metadata but what tags imply."""
    cells = []
    for number, cell in enumerate(notebook["cells"]):
        source = starter(cell) if tagged(cell, "exercise") else text(cell)
        kept = {key: cell[key] for key in ("cell_type", "attachments") if key in cell}
        kept |= {"id": f"cell-{number:02}", "source": source.splitlines(keepends=True)}
        if cell["cell_type"] == "code":
            kept |= {"outputs": [], "execution_count": None}
        cells.append(kept | {"metadata": _metadata(cell)})
    return {"cells": cells, "metadata": METADATA, "nbformat": 4, "nbformat_minor": 5}


def with_repository(notebook: dict[str, Any], address: str) -> dict[str, Any]:
    """Make the set-up cell install from `address`."""
    line = f"REPOSITORY = {json.dumps(address)}"
    for cell in notebook["cells"]:
        source = re.sub(r"(?m)^REPOSITORY = .*$", lambda _: line, text(cell))
        cell["source"] = source.splitlines(keepends=True)
    return notebook


def with_set_up(notebook: dict[str, Any]) -> dict[str, Any]:
    """Renew the set-up cell, and keep its address."""
    for cell in notebook["cells"]:
        if tagged(cell, "setup"):
            address = re.search(r'(?m)^REPOSITORY = "(.*)"', text(cell))
            cell["source"] = SET_UP.read_text("utf-8").strip()
            return with_repository(notebook, address[1] if address else "")
    return notebook


def cases_file(chapter: Path, cell: dict[str, Any], root: Path = ROOT) -> Path:
    return root / CASES / chapter.stem / f"{declared_names(cell)[0]}.py"


def cases_code(chapter: Path, cell: dict[str, Any], root: Path = ROOT) -> str:
    """The code behind a cell of cases: its file if the cell is sealed, or else the cell."""
    file = cases_file(chapter, cell, root)
    return file.read_text("utf-8") if is_sealed(cell) and file.exists() else text(cell)


def is_sealed(cell: dict[str, Any]) -> bool:
    return text(cell).startswith(f"{TITLE}The test cases of ")


def declared_names(cell: dict[str, Any]) -> list[str]:
    return re.findall(r"""book\.exercise\(\s*(?:name=)?["'](\w+)""", text(cell))


def with_sealed_cases(notebook: dict[str, Any], path: Path, root: Path = ROOT) -> dict[str, Any]:
    """Move the code of each cell of cases to its file, and leave only results in the cell."""
    import sealing  # it loads the package

    for cell in notebook["cells"]:
        if tagged(cell, "cases"):
            code = cases_code(path, cell, root)
            if not is_sealed(cell):
                (file := cases_file(path, cell, root)).parent.mkdir(parents=True, exist_ok=True)
                file.write_text(re.sub(f"^{TITLE}.*\n", "", code).rstrip() + "\n", "utf-8")
            cell["source"] = sealing.sealed(code, path.name)
    return notebook


def is_collapsed(cell: dict[str, Any]) -> bool:
    return cell["cell_type"] == "code" and "cellView" in _metadata(cell)


def line_counts(notebook: dict[str, Any]) -> tuple[int, int]:
    """The lines of code that a reader is shown, and the hidden ones that only display."""
    counts = {False: 0, True: 0}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code" and not {"setup", "cases", "exercise"} & {*tags(cell)}:
            lines = [line for line in text(cell).split("\n") if not line.startswith(TITLE)]
            counts[is_collapsed(cell)] += sum(bool(line.strip()) for line in lines)
    return counts[False], counts[True]


def faults(notebook: dict[str, Any]) -> list[str]:
    """What keeps a notebook from reading as a lesson."""
    lesson, hidden = line_counts(notebook)
    found = ["Its hidden code is over half as long as its lesson."] if 2 * hidden > lesson else []
    for cell in notebook["cells"]:
        start = text(cell).split("\n")[0]
        if is_collapsed(cell) and not start.startswith(TITLE):
            found.append(f"A collapsed cell needs a first line '{TITLE}What it is': {start}")
        if cell["cell_type"] == "code" and tagged(cell, "solution"):
            found.append(f"Run All would show this solution. Put it in <details>: {start}")
    return found


def with_navigation(notebook: dict[str, Any], path: Path, root: Path = ROOT) -> dict[str, Any]:
    """End with the links that JupyterLab lacks. The site has its own."""
    order = chapters(root)
    following = order[order.index(path) + 1 :] if path in order else []
    links = [_link("Contents", root / CONTENTS, path)]
    links += [f"Next: {_link(title(page), page, path)}" for page in following[:1]]
    cells = [cell for cell in notebook["cells"] if not tagged(cell, "navigation")]
    footer = _markdown("---\n\n" + " · ".join(links), len(cells), ["navigation", "remove-cell"])
    return notebook | {"cells": [*cells, footer]}


def contents(root: Path = ROOT) -> dict[str, Any]:
    """The page that JupyterLab opens first."""
    lines = ["# Contents", "", ABOUT_THE_CELLS]
    for caption, part in parts(root)[1:]:
        lines += ["", f"## {caption}", ""] if caption else [""]
        lines += [f"- {_link(title(page), page, root / CONTENTS)}" for page in part]
    return cleaned({"cells": [_markdown("\n".join(lines), 0, [])]})


def store(path: Path, root: Path = ROOT) -> None:
    notebook = with_sealed_cases(with_set_up(read(path)), path, root)
    write(path, cleaned(with_navigation(notebook, path, root)))


def follow_the_toc(root: Path = ROOT) -> None:
    """Renew the contents and the links to the next chapter, and keep the reader's own work."""
    for path in chapters(root):
        notebook = read(path)
        linked = with_navigation(notebook, path, root)
        if text(linked["cells"][-1]) not in map(text, notebook["cells"]):
            taken = {cell.get("id") for cell in linked["cells"][:-1]}
            if linked["cells"][-1]["id"] in taken:
                linked["cells"][-1]["id"] = "navigation"
            write(path, linked)
    write(root / CONTENTS, contents(root))


def _link(words: str, target: Path, page: Path) -> str:
    return f"[{words}]({Path(os.path.relpath(target, page.parent)).as_posix()})"


def _markdown(source: str, number: int, tags: list[str]) -> dict[str, Any]:
    cell = {"cell_type": "markdown", "id": f"cell-{number:02}", "metadata": {"tags": tags}}
    return cell | {"source": source.splitlines(keepends=True)}


def _metadata(cell: dict[str, Any]) -> dict[str, Any]:
    own = tags(cell)
    if cell["cell_type"] != "code" or not own:
        return {"tags": own} if own else {}
    every = list(dict.fromkeys([*own, *(IMPLIED[tag] for tag in own if tag in IMPLIED)]))
    metadata: dict[str, Any] = {"tags": every}
    if FOLDED.intersection(every):
        metadata |= FOLDING
    return metadata


def main() -> None:
    parser = argparse.ArgumentParser(prog="run.py notebooks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NOTEBOOK", help="such as 04, or book/*.ipynb")
    parser.add_argument("--links", action="store_true", help="renew the contents and the links")
    options = parser.parse_args()
    if options.links:
        follow_the_toc()
    elif not options.names:
        parser.error("name the notebooks to renew")
    names = [name for name in options.names if Path(name).name != Path(CONTENTS).name]
    for path in named(names, chapters()):
        store(path)
        print("{}: {} lines of lesson, {} hidden.".format(path.name, *line_counts(read(path))))
        for fault in faults(read(path)):
            print(f"  {fault}")


if __name__ == "__main__":
    main()
