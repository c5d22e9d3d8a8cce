"""The page, in headless Chromium."""

import re

import pytest

from tests.in_process import zonefix
from tests.report import clusters
from tools.browser import browser

pytestmark = pytest.mark.slow

WIDE, PHONE = 1280, 320
OPEN_EVERY_FOLD = "document.querySelectorAll('details').forEach(each => each.open = true)"
OUR_ELEMENTS = {
    *("html", "head", "meta", "link", "title", "style", "body", "header", "main", "nav", "footer", "section"),
    *("article", "div", "h1", "h2", "h3", "h4", "p", "ul", "li", "a", "b", "span", "small", "pre", "code"),
    *("table", "thead", "tbody", "tr", "th", "td", "details", "summary"),
}


@pytest.fixture(scope="module")
def tab():
    with browser() as started:
        # The page must be safe and readable by itself, and not only where its own policy is enforced.
        started.call("Page.setBypassCSP", enabled=True)
        started.call("Emulation.setScriptExecutionDisabled", value=True)
        yield started


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name in ("healthy", "planted", "huge"):
        header = {"context": clusters.PLANTED, "unread": [clusters.PLANTED]} if name == "planted" else {}
        source = clusters.snapshot(getattr(clusters, name)(), folder / f"{name}.json", **header)
        (folder / f"{name}.html").write_text(zonefix("report", "--from", source).stdout)
    return folder


def each_of(tab, selector, expression="each.innerText"):
    return tab.evaluate(f"[...document.querySelectorAll('{selector}')].map(each => {expression})")


def test_planted_markup_stays_text_and_fetches_nothing(tab, pages):
    tab.open(pages / "planted.html", WIDE)
    tab.evaluate(OPEN_EVERY_FOLD)
    assert tab.requests == [(pages / "planted.html").as_uri()]
    assert set(each_of(tab, "*", "each.localName")) <= OUR_ELEMENTS
    assert not [
        each for each in each_of(tab, "*", "each.getAttributeNames().join(' ')") if re.search(r"\bon|src", each)
    ]
    assert all(each.startswith("#") for each in each_of(tab, "a", "each.getAttribute('href')"))
    for part in ("h1", ".incomplete", ".zones", "#map", "#fixes", "#fixes pre", "#pods", "#checklist"):
        text = " ".join(each_of(tab, part))
        assert "<script>alert(1)</script>" in text, part
        assert "\u202e" not in text


@pytest.mark.parametrize("width", [PHONE, 720, WIDE])
@pytest.mark.parametrize("name", ["healthy", "planted", "huge"])
def test_nothing_scrolls_sideways(tab, pages, name, width):
    tab.open(pages / f"{name}.html", width)
    if name != "huge":
        tab.evaluate(OPEN_EVERY_FOLD)
    overflows = each_of(tab, "html, .frame", "each.checkVisibility() ? each.scrollWidth - each.clientWidth : 0")
    assert set(overflows) == {0}


def test_a_phone_opens_on_the_verdict_and_each_cell_names_its_zone(tab, pages):
    tab.open(pages / "healthy.html", PHONE, 640)
    assert each_of(tab, ".answer", "each.getBoundingClientRect().bottom < innerHeight") == [True]
    labels = each_of(tab, ".map tbody:first-of-type td", "getComputedStyle(each, '::before').content")
    assert labels == ['"eastus2-1"', '"eastus2-2"', '"eastus2-3"']


def test_two_thousand_workloads_are_all_there_but_only_the_worst_are_open(tab, pages):
    tab.open(pages / "huge.html", WIDE)
    assert tab.evaluate("document.querySelectorAll('.map tbody').length") == 2000
    assert all("Down" in each for each in each_of(tab, "#map > .frame tbody"))
    assert tab.evaluate("document.documentElement.scrollHeight") < 10_000
    assert len(re.findall(rb"/Type /Page\b", tab.pdf())) in range(2, 12)


def test_each_state_has_a_sign_of_its_own_besides_its_colour(tab, pages):
    tab.open(pages / "planted.html", WIDE)
    signs = each_of(tab, ".key .mark", "getComputedStyle(each, '::before').content")
    assert len(set(signs)) == 4
