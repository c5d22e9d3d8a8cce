import itertools
import os
import signal
import subprocess
import sys

import pytest

from tests.repair.lab import REPLACE, SPLIT, once_after
from zonefix_cli.sources.cluster.client import NoReplyError, Reply
from zonefix_core.samples import term
from zonefix_core.selectors import volume_terms
from zonefix_core.zones import BETA_KEY, STANDARD_KEY

KILLED_AFTER_WRITES = """
import os, signal, sys
from zonefix_cli.sources.cluster.client import Client
from zonefix_cli.main import main

send, left = Client.send, int(sys.argv.pop(1))

def counting(client, method, path, *rest, **options):
    global left
    reply = send(client, method, path, *rest, **options)
    left -= method != "GET" and "dryRun" not in (options.get("query") or {}) and "reviews" not in path
    if not left:
        os.kill(os.getpid(), signal.SIGKILL)
    return reply

Client.send = counting
main()
"""


def test_killed_after_each_write_in_turn(lab):
    for writes in itertools.count(1):
        volume, claim = lab.bound()
        arguments = ["repair", volume["metadata"]["name"], *REPLACE, "--kubeconfig", lab.plane.kubeconfig]
        first = subprocess.run(
            [sys.executable, "-c", KILLED_AFTER_WRITES, str(writes), *arguments], capture_output=True
        )
        assert first.returncode in (0, -signal.SIGKILL), first.stderr
        assert lab.one(volume, *REPLACE)[0] == 0
        lab.assert_intact(volume, claim)
        if first.returncode == 0:
            break
    assert writes > 8


def refused(send):
    return Reply(500, {"message": "etcd is unavailable"}, [], 0)


def reply_lost(send):
    send()
    raise NoReplyError("no reply")


@pytest.mark.parametrize("fault", [refused, reply_lost])
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "and-then-an-outage"])
def test_each_request_in_turn_goes_wrong(lab, fault, lasting):
    # Reads made while planning come before any write and differ only in their kind, so a blip is tried from there on.
    for victim in itertools.count(1 if lasting else 12):

        def around(request, send, victim=victim):
            number = len(lab.requests)
            return fault(send) if number == victim else refused(send) if lasting and number > victim else send()

        volume, claim = lab.bound()
        first = lab.repair(volume, *REPLACE, around=around)
        reached = len(lab.requests) >= victim
        if first.status != 0:
            assert first.status == 2
            assert lab.one(volume, *REPLACE)[0] == 0
        lab.assert_intact(volume, claim)
        if not reached:
            break
    assert victim > 30


@pytest.mark.parametrize("step", ["retain", "finalizers", "create", "release"])
def test_a_killed_undo_is_finished(lab, step):
    volume, claim = lab.bound()
    lab.one(volume, *REPLACE)
    lab.kill(volume, "--undo", *REPLACE, after=step)
    assert lab.one(volume, "--undo", *REPLACE)[0] == 0
    lab.assert_intact(volume, claim, SPLIT)


@pytest.mark.parametrize("step", ["retain", "finalizers"])
def test_a_killed_repair_can_be_undone(lab, step):
    volume, claim = lab.bound()
    lab.kill(volume, *REPLACE, after=step)
    assert lab.one(volume, "--undo", *REPLACE)[0] == 0
    assert ("delete" in lab.writes) == (step != "retain")
    lab.assert_intact(volume, claim, SPLIT)


def test_a_killed_edit_is_finished(lab):
    volume, _ = lab.bound([term("eastus2-1", key=BETA_KEY)], "Premium_LRS")
    lab.kill(volume, "--apply", after="release")
    status, said = lab.one(volume, "--apply")
    assert (status, said["status"], lab.writes) == (0, "done", [])
    assert volume_terms(lab.plane.get(volume)) == [term("eastus2-1", key=STANDARD_KEY)]


def test_an_absent_volume_is_never_forgotten(lab):
    (volume, claim), (other, _) = lab.bound(), lab.bound()
    lab.kill(volume, *REPLACE, after="finalizers")
    assert not lab.plane.exists(volume)

    assert "ABSENT" in lab.repair().volumes[volume["metadata"]["name"]]["reason"]
    assert f"{volume['metadata']['name']} is unfinished" in lab.repair(other).stderr
    assert lab.one(volume, *REPLACE)[0] == 0
    lab.assert_intact(volume, claim)


def test_a_lost_journal_does_not_leave_retain_unnoticed(lab):
    volume, _ = lab.bound()
    lab.kill(volume, *REPLACE, after="create")
    status, said = lab.one(volume, *REPLACE, "--journal", "elsewhere")
    assert (status, said["action"], lab.writes) == (1, "manual", [])
    assert '"persistentVolumeReclaimPolicy":"Delete"' in said["reason"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_the_current_volume_finish(lab, number):
    (first, claim), (second, _) = lab.bound(), lab.bound()
    result = lab.repair(
        first, second, *REPLACE, around=once_after("finalizers", lambda _: os.kill(os.getpid(), number))
    )
    assert (result.status, [each["status"] for each in result.volumes.values()]) == (1, ["done", "skipped"])
    lab.assert_intact(first, claim)
