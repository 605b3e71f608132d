"""The book that `make book` builds, read in Chromium."""

import os
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import url2pathname

import pytest

from tests.book.project import CHAPTERS, ROOT, name_of, run

pytest.importorskip("jupyter_book")
bs4 = pytest.importorskip("bs4")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}
OUTSIDE = re.compile(r"^(?!http://127\.0\.0\.1:|file:|data:|blob:)")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def site(checkout):
    """The folder of HTML. Any warning fails the build."""
    if not shutil.which("make"):
        pytest.skip("make is not on PATH")
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    run("make", "--assume-old=.venv/ready", "book", cwd=checkout, env=environment)
    return checkout / "_build" / "html"


@pytest.fixture(scope="module")
def pages(site):
    paths = [path.relative_to(site) for path in sorted(site.rglob("*.html"))]
    return [path.as_posix() for path in paths if path.parts[0] != "_static"]


@pytest.fixture(scope="module")
def address(site):
    """The site on loopback, below a prefix, as GitHub Pages serves it."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=site.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        expect.set_options(timeout=30_000)
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser, address):
    """A tab that fails its test on any console error, failed load or outside request."""
    problems = []

    def note(problem):
        problems.append(f"{page.url}: {problem}")

    def read_console(message):
        # The theme preloads its icon fonts in a way that browsers allow only from a server.
        preload = re.search(r"file:\S+/fontawesome/", f"{message.text} {message.location['url']}")
        if message.type == "error" and not preload:
            note(message.text)

    def block(route):
        note(f"outside request to {route.request.url}")
        route.abort()

    with browser.new_context(base_url=address, viewport=DESKTOP) as context:
        context.route(OUTSIDE, block)
        page = context.new_page()
        page.on("pageerror", note)
        page.on("console", read_console)
        page.on("response", lambda reply: reply.status >= 400 and note(f"no {reply.url}"))
        yield page
    assert problems == []


def test_no_page_has_a_broken_link_or_an_outside_resource(site, pages):
    soups = {
        site / name: bs4.BeautifulSoup((site / name).read_bytes(), "html.parser") for name in pages
    }
    anchors = {str(path): {tag["id"] for tag in soup(id=True)} for path, soup in soups.items()}
    broken = []
    for path, soup in soups.items():
        for tag in soup.select("[href], [src]"):
            link = tag.get("href") or tag.get("src") or ""
            url = urlsplit(urljoin(path.as_uri(), link))
            if url.scheme == "data" or (url.scheme != "file" and tag.name == "a"):
                continue
            target, anchor = url2pathname(url.path), unquote(url.fragment)
            found = url.scheme == "file" and os.path.isfile(target)
            if not found or (anchor and anchor not in anchors.get(target, ())):
                broken.append((path.name, link))
    assert broken == []


def test_the_api_reference_has_every_name_that_the_book_uses(site):
    reference = bs4.BeautifulSoup((site / "book/api.html").read_bytes(), "html.parser")
    documented = {tag["id"].rpartition(".")[2] for tag in reference.select("dt[id]")}
    documented |= set(re.findall(r"\bcx\.(?:\w+\.)*([A-Z_]+)\b", reference.text))
    sources = [*CHAPTERS, *ROOT.glob("book/*.md"), *ROOT.glob("benchmarks/*.py")]
    text = " ".join(path.read_text() for path in sources)
    assert set(re.findall(r"\bcx\.(?:\w+\.)*(\w+)", text)) - documented == set()


def test_every_page_fits_a_phone_and_renders_its_mathematics(page, pages):
    page.set_viewport_size(PHONE)
    formulae, faults = 0, []
    # The many source listings share one template, so the one with the longest title stands in.
    listings = [name for name in pages if name.startswith("_modules/")]
    for name in [*sorted(set(pages) - {"index.html", *listings}), max(listings, key=len)]:
        page.goto(name)
        if count := page.locator("article .math").count():
            formulae += count
            expect(page.locator("article .math:has(mjx-container)")).to_have_count(count)
        # MathJax shows an unknown command in red, and reports no error.
        wrong = page.locator("mjx-merror, mjx-mtext[style*=red]").count()
        if wrong or page.evaluate("document.documentElement.scrollWidth") > PHONE["width"]:
            faults.append((name, "bad formula" if wrong else "too wide"))
    assert faults == []
    assert formulae > 0


def test_root_leads_to_the_front_page_and_the_sidebar_onwards(page):
    page.goto("index.html")
    page.wait_for_url("**/book/intro.html")
    page.locator(".bd-sidebar-primary a[href='playground.html']").click()
    expect(page.locator("article h1")).to_contain_text("Edit a molecule")
    page.locator("a.left-prev").click()
    page.locator("a.right-next[href='playground.html']").click()
    expect(page.locator("article h1")).to_contain_text("Edit a molecule")


def test_phone_menu_opens_and_navigates(page):
    page.set_viewport_size(PHONE)
    page.goto("book/intro.html")
    link = page.locator(".bd-sidebar-primary a[href='playground.html']")
    expect(link).not_to_be_in_viewport()
    page.locator(".primary-toggle:visible").click()
    link.click()
    expect(page.locator("article h1")).to_contain_text("Edit a molecule")


def test_search_finds_a_page(page):
    page.goto("book/intro.html")
    page.locator(".search-button__button:visible").first.click()
    box = page.locator("input[type=search]:visible")
    box.fill("strongest edits")
    box.press("Enter")
    page.locator("#search-results a[href*='playground.html']").first.click()
    expect(page.locator("article h1")).to_contain_text("Edit a molecule")


def test_every_chapter_offers_its_notebook(page, site):
    for source in CHAPTERS:
        link = f"_sources/{name_of(source)}.ipynb"
        assert f'href="../{link}"' in (site / f"{name_of(source)}.html").read_text()
        assert (site / link).read_bytes() == source.with_suffix(".ipynb").read_bytes()
    page.goto(f"{name_of(CHAPTERS[0])}.html")
    page.locator(".dropdown-download-buttons > button").click()
    with page.expect_download() as download:
        page.locator(".btn-download-source-button").click()
    assert download.value.suggested_filename == f"{CHAPTERS[0].stem}.ipynb"


def shown(page, system, name):
    return page.locator(f"[data-system={system}] [data-show={name}]").text_content()


def kept(page, system):
    return int(shown(page, system, "kept").split()[0])


@pytest.mark.parametrize("from_file", [False, True], ids=["served", "from a file"])
def test_figure_shows_the_strongest_edits_and_resets(page, site, from_file):
    page.goto((site / "book/playground.html").as_uri() if from_file else "book/playground.html")
    k = kept(page, "ordinary")
    for system in ("ordinary", "certified"):
        page.get_by_role("button", name=f"Strongest edits: {system}").click()
        assert kept(page, system) < k
        assert page.locator(f"[data-system={system}] .lost").count() == k - kept(page, system)
    # An exact promise is kept, and the strongest edits leave no more than it.
    assert shown(page, "certified", "exact").startswith(f"the label and {kept(page, 'certified')} ")
    page.get_by_role("button", name="Reset").click()
    assert kept(page, "ordinary") == kept(page, "certified") == k
    assert all(page.locator("[data-fact]").all_text_contents())


def test_figure_takes_edits_from_the_keyboard_and_the_pointer(page):
    page.goto("book/playground.html")
    panel, status = page.locator("[data-system=certified]"), page.locator("[data-show=edits]")
    edges = shown(page, "certified", "edges").split(", ")

    def select(edge, how):
        for atom in re.findall(r"\w+", edge):
            how(panel.get_by_role("button", name=f"Atom {atom}", exact=True))

    # A deleted edge must leave the explanation, which shows that the look-up is aligned.
    for count, edge in enumerate(edges, 1):
        select(edge, lambda atom: atom.press("Enter"))
        expect(status).to_contain_text(f"{min(count, 2)} of 2 edits")
        expect(status).to_contain_text(f"delete {edge}")
        now = shown(page, "certified", "edges").split(", ")
        assert not set(edges[:count][-2:]) & set(now)
    select(edges[-1], lambda atom: atom.click())
    expect(status).to_have_text(f"1 of 2 edits: delete {edges[-2]}.")
    panel.locator(".deleted + .target").dispatch_event("click")
    expect(status).to_have_text("0 of 2 edits.")
