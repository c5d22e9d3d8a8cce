import re
import shlex

import pytest

from tests.in_process import zonefix
from tools.docs import GENERATORS
from tools.prepare import ROOT

PAGES = {path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
SHOWN = [
    match.groups()
    for text in PAGES.values()
    for match in re.finditer(r"```console\n\$ zonefix ([^\n]* --from docs/[^\n]*)\n(.*?)\n(?:\.\.\.\n)?```", text, re.S)
]


def test_the_readme_shows_an_explanation():
    assert SHOWN[0][0].startswith("explain ")


@pytest.mark.parametrize(("command", "shown"), SHOWN, ids=[command for command, _ in SHOWN])
def test_output_shown_for_the_sample_cluster_is_real(command, shown):
    assert zonefix(*shlex.split(command), cwd=ROOT).stdout.startswith(shown)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)$", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], target


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda generator: generator.PAGE.name)
def test_generated_pages_are_current(generator):
    assert PAGES[generator.PAGE] == generator.render(), "run `make docs`"
