"""Take the README's pictures from the built site. None shows the text of a data set."""

import argparse
import sys
from pathlib import Path

import notebooks
from pdf import find_browser
from playwright.sync_api import Page, sync_playwright

PICTURES = notebooks.ROOT / "book" / "_static"
WINDOW = {"width": 1280, "height": 800}
# A file's name, its page, and the part of that page. No part means the top of the window.
SHOTS = [
    ("page-front.png", "index.html", None),
    ("page-slider.png", "book/04-calibration.html", ".slider"),
    ("page-verdict.png", "book/09-verdict.html", ".result:has(td[data-column='finding'])"),
]
# What floats over a part that is scrolled to, and all of a table but its first five lines.
LEFT_OUT = ".bd-header-article, #pst-back-to-top, #pst-skip-link, tr:nth-child(n+6), .source"


def take(tab: Page, page: Path, part: str | None, picture: Path) -> None:
    tab.goto(page.as_uri())
    if "stands in" in tab.inner_text("article"):
        sys.exit(f"{page.name} was built with a stand-in. Build the book on real data first.")
    if part:
        tab.add_style_tag(content=f"{LEFT_OUT} {{ display: none !important }}")
        tab.locator(part).first.screenshot(path=picture)
    else:
        tab.screenshot(path=picture)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", type=Path, nargs="?", default=notebooks.ROOT / "_build" / "html")
    parser.add_argument("--out", type=Path, default=PICTURES)
    options = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser())
        tab = browser.new_page(viewport=WINDOW, color_scheme="light")  # type: ignore[arg-type]
        for name, page, part in SHOTS:
            take(tab, options.site.resolve() / page, part, options.out / name)
            print(options.out / name)


if __name__ == "__main__":
    main()
