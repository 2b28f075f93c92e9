"""The Sphinx extension that gives each page its outputs, its downloads, and links that work."""

import json
from pathlib import Path
from typing import Any

import downloads
import execution
import links
import notebooks

NOT_ON_THE_SITE = {"navigation", "setup"}  # tags of cells that only a running notebook needs
EXECUTED: dict[Path, dict[str, Any]] = {}


def sources(app: Any) -> list[Path]:
    """The pages of this build, in the book's order."""
    listed = [
        name.removesuffix(".ipynb").removesuffix(".md") for name in app.config.external_site_map
    ]
    return [Path(app.env.doc2path(name)).resolve() for name in listed if name in app.env.found_docs]


def run_chapters(app: Any, env: Any, *_: Any) -> list[str]:
    """Sphinx then reads every page again: it cannot see that one depends on the package."""
    EXECUTED.update(execution.executed([page for page in sources(app) if page.suffix == ".ipynb"]))
    return sorted(env.found_docs)


def fill_in(app: Any, name: str, source: list[str]) -> None:
    page = Path(app.env.doc2path(name)).resolve()
    if page in EXECUTED:
        cells = [c for c in EXECUTED[page]["cells"] if not NOT_ON_THE_SITE & {*notebooks.tags(c)}]
        notebook = EXECUTED[page] | {"cells": cells}
        source[0] = json.dumps(links.notebook_within(sources(app), notebook, page.parent))
    else:
        titled = source[0].replace("{{ title }}", app.config.html_title)
        source[0] = links.within(sources(app), titled, page.parent)


def offer_downloads(app: Any, name: str, template: str, context: Any, doctree: Any) -> None:
    """Under a chapter's title. It is added to the finished page, so the search leaves it out."""
    if app.builder.name == "html" and (page := Path(app.env.doc2path(name)).resolve()) in EXECUTED:
        theme = app.config.html_theme_options
        # Without an address of ours, the theme's is that of Jupyter Book's own repository.
        repository = theme["repository_url"] if theme["launch_buttons"]["colab_url"] else ""
        folder = context["pathto"](downloads.FOLDER, 1)
        offer = downloads.offer(page, folder, repository, theme["repository_branch"])
        context["body"] = context["body"].replace("</h1>", f"</h1>{offer}", 1)


def write_downloads(app: Any, error: Exception | None) -> None:
    if not error and app.builder.name == "html":
        downloads.write(Path(app.outdir), [page for page in sources(app) if page in EXECUTED])


def remove_dropped_pages(app: Any, error: Exception | None) -> None:
    """Sphinx leaves them in the site, from where they would be published."""
    if error or app.builder.name != "html":
        return
    for folder, pattern in (
        (Path(app.outdir), "[!_]*/**/*.html"),
        (Path(app.outdir, "_sources"), "**/*.*"),
    ):
        for file in folder.glob(pattern):
            if file.relative_to(folder).with_suffix("").as_posix() not in app.env.found_docs:
                file.unlink()


def setup(app: Any) -> dict[str, bool]:
    app.connect("env-get-outdated", run_chapters)
    app.connect("source-read", fill_in)
    app.connect("html-page-context", offer_downloads)
    app.connect("build-finished", write_downloads)
    app.connect("build-finished", remove_dropped_pages)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
