"""What `shift` and `rebalance` say without `--apply`."""

import json
import os
import subprocess
import sys

import pytest

from tests.cluster.azure_records import agent_pool
from tests.cluster.commands import run_json
from tests.cluster.objects import disruption_budget
from tests.cluster.world import MERGED, NODES, Z1, Z2, Z3, World, bare_world, spread, wanting
from tests.in_process import zonefix
from zonefix_cli.sources.azure.power import nodes_that_are_off
from zonefix_core.samples import term
from zonefix_core.zones import STANDARD_KEY


def outage(version="v1.36.0"):
    world = bare_world(Z1, Z2, Z3)
    world.node("apps-4", Z1, {"agentpool": "apps"})
    for name in ("apps-1", "apps-4"):
        world.kill(name)
    for name in NODES:
        world.get("Node", name)["status"]["nodeInfo"] = {"kubeletVersion": version}
    return world


def rows_of(answer):
    return {each["name"]: (each["running"], each["running_after"], each["needs"]) for each in answer["workloads"]}


def test_each_workload_is_told_the_step_that_brings_it_back(tmp_path):
    world = outage()
    world.deployment("plain", NODES)
    world.deployment("spread", [None, *NODES[1:]], topologySpreadConstraints=spread("spread", minDomains=3))
    world.stateful_set("zrs", [("apps-1", MERGED)], "Premium_ZRS")
    world.stateful_set("lrs", [("apps-1", [term(Z1)])])
    world.deployment("guarded", ["apps-1", "apps-4", "apps-2"])
    world.add(disruption_budget("guarded", maxUnavailable=1))
    for number in (0, 1):
        world.set_ready(f"guarded-5d9c-{number}", False)
    world.deployment("elsewhere", NODES[1:])
    status, answer = run_json(world, tmp_path, "shift", Z1)
    assert rows_of(answer) == {
        "plain": (2, 3, "--evict"),
        "spread": (2, 3, "--apply"),
        "zrs": (0, 1, "--out-of-service"),
        "lrs": (0, 0, None),
        "guarded": (1, 3, "--out-of-service"),
    }
    assert (status, answer["next"]) == (
        1,
        f'zonefix shift {Z1} --apply --evict --out-of-service --azure --context "${{CONTEXT:?}}"',
    )


def test_no_missing_replica_passes_for_an_all_clear(tmp_path):
    world = outage()
    world.deployment("no-room", [None, "apps-2"], containers=wanting("3"), nodeSelector={STANDARD_KEY: Z2})
    world.deployment("over-quota", NODES[1:])
    world.get("Deployment", "over-quota")["spec"]["replicas"] = 3
    status, answer = run_json(world, tmp_path, "shift", Z1)
    assert (status, rows_of(answer)) == (1, {"no-room": (1, 1, None), "over-quota": (2, 2, None)})


@pytest.mark.parametrize(("version", "words"), [("v1.36.0", "can still restart"), ("v1.33.0", "At risk")])
def test_a_tied_pod_can_restart_only_if_admission_reaches_it(tmp_path, version, words):
    world = bare_world(Z1, Z2, Z3)
    for name in NODES:
        world.get("Node", name)["status"]["nodeInfo"] = {"kubeletVersion": version}
    world.stateful_set("db", [("apps-1", [term(Z1)])])
    assert words in " ".join(zonefix("shift", Z1, "--from", world.write(tmp_path / "cluster.json")).stdout.split())


def test_rebalancing_promises_no_eviction_that_a_budget_never_allows(tmp_path):
    world = bare_world(Z1, Z2, Z3)
    world.deployment("web", ["apps-1"] * 3)
    world.add(disruption_budget("web", maxUnavailable=0))
    (row,) = run_json(world, tmp_path, "rebalance")[1]["workloads"]
    assert (row["evictions"], "budget" in row["reason"]) == ([], True)


def test_a_pod_that_neither_an_eviction_nor_the_taint_removes_is_not_promised(tmp_path):
    world = outage()
    for name in ("free", "guarded"):
        world.deployment(name, NODES, tolerations=[{"operator": "Exists"}])
        world.set_ready(f"{name}-5d9c-0", False)
    world.add(disruption_budget("guarded", maxUnavailable=0))
    assert rows_of(run_json(world, tmp_path, "shift", Z1)[1]) == {"free": (2, 3, "--evict"), "guarded": (2, 2, None)}


def test_with_neither_policy_nor_webhook_it_says_who_stays_stuck(tmp_path):
    world = outage("v1.33.0")
    world.deployment("web", [None, *NODES[1:]], topologySpreadConstraints=spread("web"))
    (row,) = run_json(world, tmp_path, "shift", Z1)[1]["workloads"]
    assert (row["running_after"], "no webhook or admission policy" in row["reason"]) == (2, True)


def test_dead_nodes_that_fill_a_pool_get_its_maximum_raised(tmp_path):
    (record := tmp_path / "aks.json").write_text(json.dumps([agent_pool(count=4, most=4)]))
    world = outage()
    world.deployment("web", NODES)
    (command,) = run_json(world, tmp_path, "shift", Z1, "--aks", record)[1]["commands"]
    assert command.endswith("--max-count 6")


def test_the_risk_of_assuming_is_said_where_proof_is_lacking(tmp_path):
    world = outage()
    world.stateful_set("db", [("apps-1", MERGED)], "Premium_ZRS")
    text = " ".join(zonefix("shift", Z1, "--from", world.write(tmp_path / "cluster.json")).stdout.split())
    assert ("az vmss deallocate" in text, "goes on running its pods" in text) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([Z2], f"{Z1} is down"),
        (["eastus2-9"], "no node is in"),
        ([Z1, "--apply"], "can't go with --from"),
        ([Z1, "--assume-off"], "give both"),
        ([Z1, "--undo", "--evict"], "--undo goes with none"),
    ],
)
def test_refusals(tmp_path, arguments, words):
    world = outage()
    world.deployment("web", NODES)
    done = zonefix("shift", *arguments, "--from", world.write(tmp_path / "cluster.json"))
    assert (done.returncode, words in done.stderr) == (2, True)


def test_the_last_zone_and_a_second_one_are_refused(tmp_path):
    world = bare_world(Z1)
    world.deployment("web", ["apps-1"])
    assert "no other zone" in zonefix("shift", Z1, "--from", world.write(tmp_path / "cluster.json")).stderr
    record = json.dumps({"version": 1, "zone": Z2, "since": "2026-03-01T00:00:00Z"})
    world.node("apps-2", Z2)["metadata"]["annotations"] = {"zonefix/shift": record}
    world.node("apps-3", Z3)
    assert f"out of {Z2} already" in zonefix("shift", Z1, "--from", world.write(tmp_path / "cluster.json")).stderr


def test_rebalancing_takes_the_fewest_pods_and_none_that_a_disk_holds(tmp_path):
    world = bare_world(Z1, Z2, Z3)
    world.deployment("web", ["apps-1"] * 4 + ["apps-2"] * 2)
    world.deployment("even", ["apps-1", "apps-2"])
    world.stateful_set("db", [("apps-1", [term(Z1)])] * 3)
    status, answer = run_json(world, tmp_path, "rebalance")
    assert (status, {each["name"]: len(each["evictions"]) for each in answer["workloads"]}) == (1, {"web": 2, "db": 0})
    assert run_json(world, tmp_path, "rebalance", "deploy/even")[0] == 0
    assert zonefix("rebalance", "deployment/none", "--from", tmp_path / "cluster.json").returncode == 2


def test_azure_proves_a_machine_off_only_once_it_has_settled(tmp_path, monkeypatch):
    scale_set = (
        "/subscriptions/s/resourceGroups/MC_a/providers/Microsoft.Compute/virtualMachineScaleSets/aks-apps-1-vmss"
    )
    states = [
        ("deallocated", "succeeded"),
        ("stopped", "succeeded"),
        ("deallocated", "updating"),
        ("running", "succeeded"),
    ]
    machines = [
        {
            "id": f"{scale_set}/virtualMachines/{number}",
            "instanceView": {"statuses": [{"code": f"ProvisioningState/{progress}"}, {"code": f"PowerState/{power}"}]},
        }
        for number, (power, progress) in enumerate(states)
    ]
    program = tmp_path / "az"
    program.write_text(
        f"#!{sys.executable}\nimport sys\nsys.exit(1) if 'vm' in sys.argv else print({json.dumps(machines)!r})"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    ids = [each["id"].replace("MC_a", "mc_a") for each in machines]
    ids.append("/subscriptions/s/resourceGroups/mc_a/providers/Microsoft.Compute/virtualMachines/unanswered")
    nodes = [
        {"metadata": {"name": str(number)}, "spec": {"providerID": f"azure://{each}"}}
        for number, each in enumerate(ids)
    ]
    assert nodes_that_are_off(nodes) == {"0", "1"}


@pytest.mark.parametrize("arguments", [["shift", Z1], ["rebalance"]])
def test_a_write_that_was_planned_on_a_file_runs_only_once_its_cluster_is_named(arguments, tmp_path):
    world = World()
    world.deployment("web", ["apps-1", "apps-1", "apps-1"])
    text = zonefix(*arguments, "--from", world.write(tmp_path / "cluster.json")).stdout
    pasted = "echo" + text.splitlines()[-1].partition("zonefix")[2]
    unnamed, named = (
        subprocess.run(["/bin/sh", "-c", pasted], env=env, capture_output=True, text=True)
        for env in ({}, {"CONTEXT": "prod"})
    )
    assert (unnamed.stdout, "--apply" in named.stdout, named.stdout.endswith("--context prod\n")) == ("", True, True)
