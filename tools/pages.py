"""Writing the generated parts of a page that is otherwise written by hand."""

import re
from collections.abc import Mapping
from pathlib import Path


def with_parts(path: Path, parts: Mapping[str, str]) -> str:
    """The page's text, with each part between its markers."""
    page = path.read_text(encoding="utf-8")
    for name, text in parts.items():
        between = re.search(f"<!-- {name}: written by make docs -->\n(.*?)<!-- end -->", page, re.DOTALL)
        assert between, f"{path.name} has lost its markers for the {name}"
        page = page[: between.start(1)] + text + page[between.end(1) :]
    return page
