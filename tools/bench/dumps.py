"""Each command on a large dump, against `json.load` on the same file."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tools.bench import big_cluster
from tools.bench.measure import Figure, ratio
from tools.local_webhook import ZONEFIX
from tools.processes import isolated_environment

MOST_TIME, MOST_MEMORY = 3.0, 2.0
MOST_GROWTH = 12.0  # Ten times the objects, and a fifth for noise. A square would give 100.
_RUNS = 3
LOAD = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"]
_COMMANDS = (["explain"], ["scan"], ["scan", "-o", "json"], ["drill", "eastus2-1"], ["snapshot"], ["repair"])


class Cost(NamedTuple):
    seconds: float  # Of processor time, which other work on the machine disturbs least.
    memory: int


def measure(*commands: list[str]) -> list[Cost]:
    """The best of a few runs of each. They take turns, since a shared machine's speed drifts from minute to minute."""
    rounds = [[_cost_of(command) for command in commands] for _ in range(_RUNS)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def _cost_of(command: list[str]) -> Cost:
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=isolated_environment())
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        said = errors.read().decode()
    if process.returncode not in (0, 1) or "Traceback" in said:
        raise RuntimeError(f"{command} failed: {said}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def on_the_large_dump(commands: Sequence[list[str]], most_time: float, most_memory: float | None) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="zonefix-bench-") as folder:
        whole, tenth = Path(folder, "whole.json"), Path(folder, "tenth.json")
        big_cluster.write(whole)
        big_cluster.write(tenth, 0.1)
        size = f"{whole.stat().st_size / 2**20:,.0f} MiB"
        runs = ([*ZONEFIX, *words, "--from", str(path)] for words in commands for path in (whole, tenth))
        base, *costs = measure([*LOAD, str(whole)], *runs)
    for words, large, small in zip(commands, costs[::2], costs[1::2], strict=True):
        name, growth = " ".join(words), max(large.seconds / small.seconds, large.memory / small.memory)
        yield ratio(f"{name}: processor time / json.load of {size}", large.seconds, base.seconds, most_time)
        yield Figure(f"{name}: peak memory / json.load", large.memory / base.memory, most_memory)
        yield Figure(f"{name}: growth from a tenth of the size", growth, MOST_GROWTH)


def figures() -> Iterator[Figure]:
    return on_the_large_dump(_COMMANDS, MOST_TIME, MOST_MEMORY)
