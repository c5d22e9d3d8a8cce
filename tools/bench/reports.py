"""`report` on a large dump, in each format, against `json.load` on the same file."""

from collections.abc import Iterator

from tools.bench.dumps import on_the_large_dump
from tools.bench.measure import Figure

MOST_TIME = 5.0


def figures() -> Iterator[Figure]:
    return on_the_large_dump([["report", "-o", output] for output in ("html", "markdown", "json")], MOST_TIME, None)
