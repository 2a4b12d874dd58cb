"""Opening a page in a browser, and the checks that every page has to pass."""

import os
import shutil
import socket
from contextlib import contextmanager

import pytest

import interplay as ip

PHONE = {"width": 390, "height": 740}
DESK = {"width": 1280, "height": 800}


def launch_chromium(playwright):
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("needs Chromium on the PATH")
    return playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@contextmanager
def running_firefox(folder):
    """The system's Firefox, as a Marionette client. Playwright drives only a build of its own."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.skip("needs Firefox on the PATH")
    from marionette_driver.marionette import Marionette

    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    log = str(folder / "firefox.log")
    client = Marionette(bin=os.path.realpath(path), port=port, headless=True, gecko_log=log, workspace=str(folder))
    try:
        client.start_session()
        yield client
    finally:
        client.cleanup()


@contextmanager
def visiting(browser, folder):
    """Gives a function that opens HTML, or a result's report from its saved file. No error or request may occur."""
    page = browser.new_page(viewport=PHONE, has_touch=True)
    faults = []
    page.on("console", lambda message: faults.append(message.text))
    for event in "pageerror", "dialog":
        page.on(event, lambda fault: faults.append(fault))
    page.on("request", lambda request: request.url.startswith(("data:", folder.as_uri())) or faults.append(request.url))

    def open_page(subject, viewport=PHONE):
        path = folder / "e.html"
        if isinstance(subject, str):
            path.write_text(subject, encoding="utf-8")
        else:
            subject.save(folder / "e.json")
            ip.load(folder / "e.json").to_html(path)
        page.set_viewport_size(viewport)
        page.goto(path.as_uri())
        return page

    yield open_page
    page.close()
    assert not faults


def assert_fits(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def assert_accessible(page):
    """axe-core finds no violation of any of its default rules, contrast included."""
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    assert [(each["id"], node["html"], node["failureSummary"]) for each in violations for node in each["nodes"]] == []


def assert_accessible_in_both_schemes(page):
    papers = []
    for scheme in "dark", "light":
        page.emulate_media(color_scheme=scheme)
        papers.append(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert_accessible(page)
    assert papers[0] != papers[1]


_IS_FOCUS_SEEN = """() => {
  const focused = document.activeElement;
  return focused === document.body || [...focused.getClientRects()].some(({ left, right, top, bottom }) => {
    const x = (Math.max(left, 0) + Math.min(right, innerWidth)) / 2;
    const y = (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2;
    const seen = document.elementFromPoint(x, y);
    return focused.contains(seen) || Boolean(seen && focused.closest("svg")?.contains(seen));
  });
}"""


def assert_focus_stays_in_sight(page, n_stops=30):
    """Tab forward and back again. Going back is what brings an item in under a sticky bar."""
    for key in ["Tab"] * n_stops + ["Shift+Tab"] * n_stops:
        page.keyboard.press(key)
        assert page.evaluate(_IS_FOCUS_SEEN), page.evaluate("document.activeElement.outerHTML")


def assert_prints(page):
    """On paper, backgrounds are kept, buttons are gone, and what was folded is open."""
    page.emulate_media(media="print")
    assert page.locator("button:visible, select:visible").count() == 0
    assert page.evaluate("getComputedStyle(document.body).printColorAdjust") == "exact"
    folded = "[...document.querySelectorAll('details > :not(summary, [hidden], .on-screen)')]"
    assert page.evaluate(f"{folded}.every((part) => part.checkVisibility())")
    page.emulate_media(media="screen")
