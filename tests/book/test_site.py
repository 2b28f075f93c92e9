"""Build the book with no hub and no data, which executes every notebook, and read it in Chromium.

With PBCL_SITE set to a site that is already built, that one is read instead.
"""

import os
import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from bs4 import BeautifulSoup

import pbcl
from tests.book.projects import copy_of_the_project, dead_links, task
from tools import notebooks
from tools.pdf import find_browser

pytestmark = pytest.mark.book

RAW_MARKUP = re.compile(
    r"\$\$|\\frac|\\text|\\alpha|\*\*\w|```|\{\w+\}`|\]\(|<details|:::|\|\s*---"
)
VISIBLE_PROSE = """() => {
    const article = document.querySelector('article').cloneNode(true);
    article.querySelectorAll('pre, code, mjx-container, .sig').forEach(node => node.remove());
    return article.textContent;
}"""

NO_CELL_IS_OFF_SCREEN = """() => [...document.querySelectorAll('article td')].every(
    cell => cell.getBoundingClientRect().right <= innerWidth)"""
EQUATIONS_FIT = """() => [...document.querySelectorAll('div.math mjx-container > *')].every(
    equation => equation.getBoundingClientRect().right <= innerWidth - 10)"""
CODE_FITS = """() => [...document.querySelectorAll('.cell_input pre, .highlight-python pre')].every(
    code => code.scrollWidth <= code.clientWidth + 1)"""
BROKEN_WORDS = """() => [...document.querySelectorAll('.code-line, article code')].flatMap(code => {
    const walker = document.createTreeWalker(code, NodeFilter.SHOW_TEXT), broken = [];
    for (let text; text = walker.nextNode();) {
        for (const word of text.data.matchAll(/[\\w-]+/g)) {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            const lines = new Set([...range.getClientRects()].map(box => box.top));
            if (lines.size > 1) broken.push(word[0]);
        }
    }
    return broken;
})"""
NO_SENTENCE_IS_CRAMPED = """() => [...document.querySelectorAll('article td')].every(
    cell => !cell.checkVisibility() || cell.textContent.length <= 25 || cell.clientWidth >= 110)"""
FIGURES_ARE_NARROW = """() => [...document.querySelectorAll('picture img')].every(
    image => image.currentSrc == image.previousElementSibling?.srcset)"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    if built := os.environ.get("PBCL_SITE"):
        return Path(built).resolve()
    task(folder := copy_of_the_project(tmp_path_factory.mktemp("book") / "project"), "book")
    return folder / "_build" / "html"


def pages(site):
    return [site / "index.html", *sorted((site / "book").rglob("*.html"))]


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def browse(site):
    """Yield a tab, the site's address, and the list that collects every fault."""
    from playwright.sync_api import sync_playwright

    if not find_browser():
        pytest.skip("Chromium is not installed")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    home, faults = f"http://127.0.0.1:{server.server_port}/", []

    def refuse(route):
        faults.append(f"outside request: {route.request.url}")
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_browser())
        tab = browser.new_page(viewport={"width": 390, "height": 800}, has_touch=True)
        tab.set_default_timeout(90_000)
        tab.route(lambda url: not url.startswith(home), refuse)
        tab.on("pageerror", lambda error: faults.append(f"{tab.url}: {error}"))
        tab.on("response", lambda r: r.status < 400 or faults.append(f"{r.status}: {r.url}"))
        yield tab, home, faults
        browser.close()
    server.shutdown()


@pytest.mark.skipif("PBCL_SITE" in os.environ, reason="that site may have had real data")
def test_pages_say_what_stood_in(site):
    for chapter in notebooks.chapters():
        text = (site / "book" / f"{chapter.stem}.html").read_text("utf-8")
        shows_recorded_tables_only = chapter.stem in ("08-what-moved-it", "replicate")
        has_stand_in = bool(re.search("stands in|a stand-in", text))
        assert has_stand_in != shows_recorded_tables_only, chapter.name


def test_no_page_has_an_empty_result(site):
    for chapter in notebooks.chapters():
        soup = BeautifulSoup((site / "book" / f"{chapter.stem}.html").read_bytes(), "html.parser")
        for output in soup.select(".cell_output"):
            assert not re.search(r"(?i)not recorded|unavailable|\bnan\b", output.text), chapter.name
            assert all(table.select("td") for table in output.select("table")), chapter.name


def test_links_lead_somewhere_and_images_have_alt_text(site):
    assert len(pages(site)) == len(notebooks.pages()) and dead_links(pages(site)) == []
    for page in pages(site):
        images = BeautifulSoup(page.read_bytes(), "html.parser").select("article img")
        assert all(len(image.get("alt", "")) > 20 for image in images), page


def test_every_page_is_clean_at_phone_width(site, browse):
    tab, home, faults = browse
    for page in pages(site):
        tab.goto(home + page.relative_to(site).as_posix())
        if tab.locator("article .math").count():
            tab.evaluate("MathJax.startup.promise.then(() => true)")
            assert tab.locator("article .math:not(:has(mjx-container)), mjx-merror").count() == 0, (
                page
            )
        assert not RAW_MARKUP.findall(tab.evaluate(VISIBLE_PROSE)), page
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390, page
        tab.wait_for_function(NO_CELL_IS_OFF_SCREEN)
        tab.wait_for_function(NO_SENTENCE_IS_CRAMPED)
        assert tab.evaluate(CODE_FITS) and tab.evaluate(BROKEN_WORDS) == [], page
        assert tab.evaluate(EQUATIONS_FIT), page
        assert tab.evaluate(FIGURES_ARE_NARROW), page
    assert faults == []


@pytest.mark.parametrize(
    "chapter", [path.stem for path in notebooks.chapters() if b"book.slider(" in path.read_bytes()]
)
def test_an_arrow_key_moves_a_slider_which_speaks_its_value(browse, chapter):
    tab, home, _ = browse
    tab.goto(f"{home}book/{chapter}.html")
    slider = tab.locator(".slider").first
    figure, value = slider.locator("img:visible"), slider.locator("output")
    before = figure.screenshot(), value.inner_text()
    slider.locator("input").press("ArrowLeft")
    assert figure.screenshot() != before[0] and value.inner_text() != before[1]
    assert slider.locator("input").get_attribute("aria-valuetext") == value.inner_text()


def test_a_thumb_moves_a_slider(browse):
    tab, home, _ = browse
    tab.goto(f"{home}book/04-calibration.html")
    slider = tab.locator(".slider input").first
    slider.scroll_into_view_if_needed()
    box, last = slider.bounding_box(), slider.get_attribute("max")
    assert box["height"] >= 44 and box["width"] >= 300
    start, y = int(slider.input_value()) / int(last), box["y"] + box["height"] / 2
    touch = tab.context.new_cdp_session(tab)
    for kind, share in [("touchStart", start), ("touchMove", 0.8), ("touchMove", 1)]:
        points = [{"x": box["x"] + share * box["width"], "y": y}]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert slider.input_value() == last


def test_a_verdict_is_under_its_name_on_a_phone(browse):
    tab, home, _ = browse
    tab.goto(f"{home}book/09-verdict.html")
    verdict = tab.locator("table.stacked td[data-column='finding']").first
    assert verdict.inner_text() == pbcl.verdict(pbcl.load_run())["finding"].iloc[0]


def test_a_heading_over_several_columns_is_said_once_on_a_phone(browse):
    tab, home, _ = browse
    tab.goto(f"{home}book/replicate.html")
    row = tab.locator("table.stacked tbody tr").first
    cells = row.locator("td").evaluate_all(
        "all => all.map(td => td.dataset.column ?? td.innerText)"
    )
    arms = ["control", "contrastive", "change"]
    assert cells == ["This run", *arms, "95% interval", "The paper", *arms]


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_word_that_was_searched_for_is_dark_on_light(browse, theme):
    tab, home, _ = browse
    tab.goto(f"{home}search.html?q=calibration")
    tab.evaluate(f"document.documentElement.dataset.theme = '{theme}'")
    ink, paper = tab.locator("#search-results span.highlighted").first.evaluate(
        "word => ['color', 'backgroundColor'].map(part => getComputedStyle(word)[part])"
    )
    assert all(int(part) < 60 for part in re.findall(r"\d+", ink))
    assert all(int(part) > 130 for part in re.findall(r"\d+", paper))


def test_a_solution_shows_only_when_asked_for_or_printed(browse):
    tab, home, _ = browse
    tab.goto(f"{home}book/04-calibration.html")
    solution, shown = tab.locator("details.solution pre").first, "one => one.checkVisibility()"
    assert not solution.evaluate(shown)
    tab.emulate_media(media="print")
    printed = solution.evaluate(shown)
    tab.emulate_media(media="screen")
    assert printed


def test_each_chapter_offers_its_notebook_and_the_search_knows_no_set_up_cell(site):
    for chapter in notebooks.chapters():
        page = (site / "book" / f"{chapter.stem}.html").read_text("utf-8")
        assert f'href="../downloads/{chapter.name}"' in page
    assert "find_spec" in notebooks.SET_UP.read_text("utf-8")
    assert "find_spec" not in (site / "searchindex.js").read_text("utf-8")


def test_the_menu_opens_on_a_phone(browse):
    tab, home, _ = browse
    tab.goto(home)
    tab.locator("button.primary-toggle:visible").click()
    tab.locator("dialog[open] a[href*='04-calibration']").click()
    tab.wait_for_url("**/04-calibration.html")


def test_the_contents_panel_gives_way_to_the_section_chosen(browse):
    tab, home, _ = browse
    tab.goto(f"{home}book/reference/api.html")
    tab.locator("button.secondary-toggle:visible").click()
    tab.locator("dialog[open] a[href='#runs']").click()
    tab.wait_for_function(
        "Math.abs(document.getElementById('runs').getBoundingClientRect().y) < 150"
    )
    assert tab.locator("dialog[open]").count() == 0


def test_a_signature_that_a_link_leads_to_stays_dark_in_the_dark_theme(browse):
    tab, home, _ = browse
    tab.goto(f"{home}book/reference/api.html#pbcl.run")
    tab.evaluate("document.documentElement.dataset.theme = 'dark'")
    paper = tab.locator("dt:target").evaluate("one => getComputedStyle(one).backgroundColor")
    assert all(int(part) < 70 for part in re.findall(r"\d+", paper))


@pytest.mark.parametrize(
    "words, chapter",
    [
        ("temperature scaling", ("04-", "06-")),
        ("confidence interval", ("04-", "09-")),
        ("selective prediction", "12-"),
        ("hinge", "03-"),
        ("custom loss", ("03-", "10-")),
        ("covariate shift", "13-"),
        ("drift", "13-"),
        ("LLM", "14-"),
        ("OpenAI", "14-"),
        ("hallucination", "15-"),
        ("RAG", "15-"),
    ],
)
def test_search_puts_the_chapter_among_its_first_results(browse, words, chapter):
    tab, home, faults = browse
    tab.goto(f"{home}search.html?q={words}")
    tab.wait_for_function(
        "/finished|not match/.test(document.querySelector('#search-results').innerText)"
    )
    found = tab.locator("#search-results li > a").evaluate_all("all => all.map(a => a.pathname)")
    assert any(Path(page).name.startswith(chapter) for page in found[:3]), found
    assert faults == []


def test_a_term_of_the_glossary_stands_out(browse):
    tab, home, _ = browse
    tab.goto(f"{home}book/reference/glossary.html")
    term, meaning = tab.locator("#glossary :is(td, dt, dd) > p, #glossary dt").evaluate_all(
        "all => all.slice(0, 2).map(one => +getComputedStyle(one).fontWeight)"
    )
    assert term >= 600 > meaning
