"""The server crashes, restarts and changes token under load, and no creation fails.

With the webhook alone, `scan` lists exactly the volumes that were missed. With the policy too, none is missed, even
while the webhook is then removed.
"""

import json
import secrets
import time
from typing import NamedTuple

from tests.trials.traffic import Traffic
from tools.control_plane import Certificates, control_plane
from tools.local_policy import policy_installed
from tools.local_webhook import register, serving, unregister, zonefix
from tools.processes import free_port, wait_for

CLIENTS, MOST_VOLUMES, EACH_STAGE = 8, 30_000, 300


class Restarts(NamedTuple):
    missed_in_rotation: int
    patched_by_the_webhook: int


def merge_some(traffic):
    goal = len(traffic.merged) + EACH_STAGE
    wait_for(lambda: len(traffic.merged) >= goal, "volumes to be merged again", 120)


def verify(plane):
    done = zonefix("verify", "--kubeconfig", plane.kubeconfig)
    assert done.returncode == 0, done.stdout + done.stderr


def missed_according_to_scan(plane):
    findings = json.loads(zonefix("scan", "--kubeconfig", plane.kubeconfig, "-o", "json").stdout)["findings"]
    return sorted(each["name"] for each in findings if each["rule"] == "webhook-missed")


def restart_under_load(plane, traffic):
    old, new = secrets.token_hex(20), secrets.token_hex(20)
    place = {"port": free_port(), "certificates": Certificates.issue(plane.folder / "webhook")}
    url, decisions = f"https://127.0.0.1:{place['port']}", []
    register(plane, url, place["certificates"].ca, {"ZONEFIX_TOKENS": old})
    time.sleep(1)  # Timestamps count whole seconds, and scan blames the webhook only for later ones.
    with traffic.running():
        with serving({"ZONEFIX_TOKENS": old}, **place) as server:
            merge_some(traffic)
            decisions += server.decisions()
        # That one was killed. The next accepts both tokens while the cluster changes over.
        with serving({"ZONEFIX_TOKENS": f"{new},{old}"}, **place) as server:
            merge_some(traffic)
            missed_before_rotation = len(traffic.missed)
            register(plane, url, place["certificates"].ca, server.settings)
            merge_some(traffic)
            missed_in_rotation = len(traffic.missed) - missed_before_rotation
            server.process.terminate()
            server.process.wait(60)
            decisions += server.decisions()
        with serving({"ZONEFIX_TOKENS": new}, **place) as server:
            merge_some(traffic)
            decisions += server.decisions()
            verify(plane)
    return Restarts(missed_in_rotation, len(decisions))


def with_the_webhook_alone(plane):
    traffic = Traffic(plane, CLIENTS, MOST_VOLUMES)
    restarts = restart_under_load(plane, traffic)
    listed = missed_according_to_scan(plane)
    print(f"The webhook alone: {traffic}")
    print(f"{restarts.missed_in_rotation} missed while the token changed; scan lists {len(listed):,}")
    assert (traffic.failed, restarts.missed_in_rotation) == ([], 0)
    assert traffic.missed
    assert restarts.patched_by_the_webhook
    assert listed == sorted(traffic.missed) == sorted(traffic.stored_split())


def with_the_policy_too(plane):
    traffic = Traffic(plane, CLIENTS, MOST_VOLUMES)
    with policy_installed(plane):
        restarts = restart_under_load(plane, traffic)
        with traffic.running():
            unregister(plane)
            merge_some(traffic)
        verify(plane)
        listed = missed_according_to_scan(plane)
    print(f"With the policy: {traffic}")
    print(f"{restarts.patched_by_the_webhook} were left to the webhook; scan lists {len(listed)}")
    assert (traffic.failed, traffic.missed, listed, restarts.patched_by_the_webhook) == ([], [], [], 0)
    assert not traffic.stored_split()


def main():
    for trial in (with_the_webhook_alone, with_the_policy_too):
        with control_plane(scheduler=False, controllers=False) as plane:
            trial(plane)
    print("passed")


if __name__ == "__main__":
    main()
