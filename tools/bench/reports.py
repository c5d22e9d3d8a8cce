"""`report` on a large dump, in each format, against `json.load` on the same file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from tools.bench import big_cluster
from tools.bench.dumps import LOAD, MOST_GROWTH, measure
from tools.bench.measure import Figure, ratio
from tools.local_webhook import ZONEFIX

MOST_TIME = 5.0


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="zonefix-bench-") as folder:
        whole, tenth = Path(folder, "whole.json"), Path(folder, "tenth.json")
        big_cluster.write(whole)
        big_cluster.write(tenth, 0.1)
        base = measure([*LOAD, str(whole)])
        size = f"{whole.stat().st_size / 2**20:,.0f} MiB"
        for output in ("html", "markdown", "json"):
            large, small = (measure([*ZONEFIX, "report", "-o", output, "--from", str(path)]) for path in (whole, tenth))
            name, growth = f"report -o {output}", max(large.seconds / small.seconds, large.memory / small.memory)
            yield ratio(f"{name}: processor time / json.load of {size}", large.seconds, base.seconds, MOST_TIME)
            yield Figure(f"{name}: peak memory / json.load", large.memory / base.memory, None)
            yield Figure(f"{name}: growth from a tenth of the size", growth, MOST_GROWTH)
