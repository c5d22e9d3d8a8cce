"""Each command on a large dump, against `json.load` on the same file: python -m tools.bench.dumps"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from tools.bench import big_cluster
from tools.local_webhook import ZONEFIX
from tools.processes import isolated_environment

MOST_TIME, MOST_MEMORY = 3.0, 2.0
MOST_GROWTH = 12.0  # Ten times the objects, and a fifth for noise. A square would give 100.
_RUNS = 3
_LOAD = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))"]
_COMMANDS = (["explain"], ["scan"], ["scan", "-o", "json"], ["drill", "eastus2-1"], ["snapshot"])


class Cost(NamedTuple):
    seconds: float  # Of processor time, which other work on the machine disturbs least.
    memory: int


def measure(command: list[str]) -> Cost:
    """The best of a few runs, each in a new process."""
    costs = []
    for _ in range(_RUNS):
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors, env=isolated_environment())
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            errors.seek(0)
            said = errors.read().decode()
        if process.returncode not in (0, 1) or "Traceback" in said:
            raise RuntimeError(f"{command} failed: {said}")
        costs.append(Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    return min(costs)


def main() -> int:
    missed = False
    with tempfile.TemporaryDirectory(prefix="zonefix-bench-") as folder:
        whole, tenth = Path(folder, "whole.json"), Path(folder, "tenth.json")
        big_cluster.write(whole)
        big_cluster.write(tenth, 0.1)
        base = measure([*_LOAD, str(whole)])
        print(
            f"{big_cluster.NODES:,} nodes, {big_cluster.PODS:,} pods ({big_cluster.PENDING} Pending) and "
            f"{big_cluster.VOLUMES:,} volumes\n"
            f"json.load takes {base.seconds:.1f} s on these {whole.stat().st_size / 2**20:,.0f} MiB"
        )
        print(f"{'':18}{'time':>7}{'memory':>8}{'growth from a tenth':>21}")
        print(f"{'at most':18}{MOST_TIME:>6.2f}x{MOST_MEMORY:>7.2f}x{MOST_GROWTH:>20.1f}x")
        for words in _COMMANDS:
            large, small = (measure([*ZONEFIX, *words, "--from", str(path)]) for path in (whole, tenth))
            time, memory = large.seconds / base.seconds, large.memory / base.memory
            growth = max(large.seconds / small.seconds, large.memory / small.memory)
            misses = time > MOST_TIME or memory > MOST_MEMORY or growth > MOST_GROWTH
            print(f"{' '.join(words):18}{time:>6.2f}x{memory:>7.2f}x{growth:>20.1f}x{'  MISSED' * misses}", flush=True)
            missed |= misses
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
