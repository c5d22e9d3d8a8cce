"""The server crashes, restarts and changes token under load: no creation fails, and `scan` lists what was missed."""

import json
import secrets
import time

from tests.trials.traffic import Traffic
from tools.control_plane import Certificates, control_plane
from tools.local_webhook import register, serving, zonefix
from tools.processes import free_port, wait_for

CLIENTS, MOST_VOLUMES, EACH_STAGE = 8, 30_000, 300


def main():
    old, new = secrets.token_hex(20), secrets.token_hex(20)
    with control_plane(scheduler=False, controllers=False) as plane:
        place = {"port": free_port(), "certificates": Certificates.issue(plane.folder / "webhook")}
        url, traffic = f"https://127.0.0.1:{place['port']}", Traffic(plane, CLIENTS, MOST_VOLUMES)

        def merge_some():
            goal = len(traffic.merged) + EACH_STAGE
            wait_for(lambda: len(traffic.merged) >= goal, "volumes to be merged again", 120)

        register(plane, url, place["certificates"].ca, {"ZONEFIX_TOKENS": old})
        time.sleep(1)  # Timestamps count whole seconds, and scan blames the webhook only for later ones.
        with traffic.running():
            with serving({"ZONEFIX_TOKENS": old}, **place):
                merge_some()
            # That one was killed. The next accepts both tokens while the cluster changes over.
            with serving({"ZONEFIX_TOKENS": f"{new},{old}"}, **place) as server:
                merge_some()
                missed_before_rotation = len(traffic.missed)
                register(plane, url, place["certificates"].ca, server.settings)
                merge_some()
                missed_in_rotation = len(traffic.missed) - missed_before_rotation
                server.process.terminate()
                server.process.wait(60)
            with serving({"ZONEFIX_TOKENS": new}, **place):
                merge_some()
                verified = zonefix("verify", "--kubeconfig", plane.kubeconfig)

        findings = json.loads(zonefix("scan", "--kubeconfig", plane.kubeconfig, "-o", "json").stdout)["findings"]
        listed = [each["name"] for each in findings if each["rule"] == "webhook-missed"]
        print(f"{traffic.count:,} creations: {len(traffic.failed)} failed, {len(traffic.missed):,} missed")
        print(f"{missed_in_rotation} missed while the token changed; scan lists {len(listed):,}")
        assert (traffic.failed, missed_in_rotation, verified.returncode) == ([], 0, 0)
        assert traffic.missed
        assert sorted(listed) == sorted(traffic.missed) == sorted(traffic.stored_split())
    print("passed")


if __name__ == "__main__":
    main()
