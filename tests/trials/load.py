"""64 clients create 10,000 volumes with telemetry on: all are merged, none is refused, and memory is flat."""

import time

from tests.azure.ingestion import ingesting
from tests.trials.traffic import Traffic, resident_mib
from tools.control_plane import control_plane
from tools.local_webhook import installed
from tools.processes import wait_for

CLIENTS, VOLUMES, MOST_GROWTH = 64, 10_000, 1.1


def main():
    with (
        control_plane(scheduler=False, controllers=False) as plane,
        ingesting() as ingestion,
        installed(plane, ingestion.settings) as server,
    ):
        memory, started = [], time.monotonic()
        with Traffic(plane, CLIENTS, VOLUMES).running() as traffic:
            for mark in range(VOLUMES // 5, VOLUMES + 1, VOLUMES // 5):
                wait_for(lambda mark=mark: traffic.count >= mark and ingestion.envelopes, f"{mark} volumes", 600)
                memory.append(resident_mib(server.process))
        seconds = time.monotonic() - started
        server.process.terminate()
        server.process.wait(120)
        events = [row["dimensions"]["name"] for row in ingestion.rows("customEvents")]

        print(f"{len(traffic.merged):,} merged in {seconds:.0f} s")
        print(f"{len(traffic.missed)} missed, {len(traffic.failed)} refused")
        print(f"{len(events):,} events exported, {len(server.decisions()):,} decisions logged")
        print("resident MiB after each fifth:", ", ".join(f"{each:.0f}" for each in memory))
        assert (len(traffic.merged), traffic.missed, traffic.failed) == (VOLUMES, [], [])
        assert not traffic.stored_split()
        assert sorted(events) == sorted(traffic.merged)
        assert max(memory) <= memory[0] * MOST_GROWTH
    print("passed")


if __name__ == "__main__":
    main()
