"""What `plan` does for each way of missing an objective."""

import json
import shlex

import pytest
import yaml

from tests.cluster.azure_records import agent_pool, managed_cluster
from tests.cluster.commands import run_json
from tests.cluster.objects import pod_autoscaler
from tests.cluster.world import CRITICAL, MERGED, NODES, Z1, Z2, Z3, World, apart, bare_world, owned_by, spread, wanting
from tests.in_process import zonefix
from zonefix_cli.render.commands import Flags
from zonefix_cli.render.plan import document
from zonefix_cluster.plan.planner import plan_of
from zonefix_cluster.simulate.drill import drill_all
from zonefix_core.policy import Policy
from zonefix_core.samples import term
from zonefix_core.webhook_config import Destination, configurations
from zonefix_core.zones import STANDARD_KEY

HELM = {"meta.helm.sh/release-name": "edge", "meta.helm.sh/release-namespace": "shop"}
HASH = "pod-template-hash"
IN_Z1 = ("apps-1", [term(Z1)])


def planned(world, namespace=None):
    state = world.state()
    return document(plan_of(state, drill_all(state), namespace), Flags())


def titles(plan):
    return [each["title"] for each in plan["steps"]]


def exposed(world, app):
    spec = {"type": "LoadBalancer", "selector": {"app": app}}
    world.add({"apiVersion": "v1", "kind": "Service", "metadata": {"name": app, "namespace": "shop"}, "spec": spec})


def test_a_cluster_that_meets_its_objectives_has_nothing_to_do(tmp_path):
    world = World()
    world.deployment("web", NODES)
    world.deployment("single", ["apps-1"])
    world.stateful_set("etcd", [(node, [term(zone)]) for node, zone in zip(NODES, (Z1, Z2, Z3), strict=True)])
    status, answer = run_json(world, tmp_path, "plan")
    assert (status, answer["steps"], answer["left"]) == (0, [], [])


def test_a_lone_replica_gets_a_zrs_disk_and_no_second_replica():
    world = World()
    world.stateful_set("db", [IN_Z1])
    (step,) = planned(world)["steps"]
    assert step["commands"] == ["zonefix migrate pvc/data-db-0 -n shop --sku Premium_ZRS"]
    assert (step["workloads"], step["restarts"]) == (["shop/StatefulSet/db"], True)


def inputs_of_migrations(world, given):
    state = world.state()
    steps = document(plan_of(state, drill_all(state)), Flags(inputs=tuple(given.split())))["steps"]
    return [each.partition("_ZRS ")[2] for step in steps for each in step["commands"] if "zonefix migrate" in each]


@pytest.mark.parametrize(
    ("given", "later"),
    [
        ("--disks a.json --disks b.json --aks aks.json", "--aks aks.json --azure"),
        ("--disks a.json --azure", "--azure"),
        ("--aks aks.json", "--aks aks.json"),
        ("--from cluster.json --disks a.json", "--from cluster.json --disks a.json"),
    ],
)
def test_no_command_reads_a_list_of_disks_from_before_a_migration(given, later):
    world = World()
    for name in ("db", "queue"):
        world.stateful_set(name, [IN_Z1])
    assert inputs_of_migrations(world, given) == [given, later]


def test_no_command_reads_a_record_of_pools_from_before_one_was_added():
    world = bare_world(Z1)
    world.aks = [agent_pool(zones=["1"], count=1)]
    world.stateful_set("db", [IN_Z1])
    assert inputs_of_migrations(world, "--disks a.json --aks aks.json") == ["--disks a.json --azure"]


def test_what_others_need_comes_first_and_goes_to_its_owner():
    world = World()
    world.stateful_set("db", [IN_Z1])
    world.deployment("ingress", ["apps-2"])["metadata"]["annotations"] = HELM
    exposed(world, "ingress")
    first, second = planned(world)["steps"]
    assert (first["owner"]["tool"], first["owner"]["name"], first["commands"]) == ("Helm", "edge", [])
    spec = yaml.safe_load(first["manifest"])["spec"]
    (constraint,) = spec["template"]["spec"]["topologySpreadConstraints"]
    assert spec["replicas"] == 2
    assert (constraint["nodeTaintsPolicy"], constraint["matchLabelKeys"]) == ("Honor", ["pod-template-hash"])
    assert "NotIn" in first["manifest"]
    assert second["workloads"] == ["shop/StatefulSet/db"]


def test_an_autoscaled_workload_gets_its_replicas_from_its_autoscaler():
    world = World()
    world.deployment("web", ["apps-1"])
    world.add(pod_autoscaler("web"))
    exposed(world, "web")
    (spreading,), (scaling,) = (each["commands"] for each in planned(world)["steps"])
    assert ('"replicas"' in spreading, "horizontalpodautoscaler/web" in scaling, '"minReplicas":2' in scaling) == (
        False,
        True,
        True,
    )


@pytest.mark.parametrize("kind", ["StatefulSet", "Deployment"])
def test_what_cannot_have_a_second_replica_gets_to_restart_and_is_left(kind):
    world = World()
    if kind == "StatefulSet":
        world.stateful_set("sftp", [IN_Z1])
    else:
        world.disk("files", [term(Z1)])
        world.deployment("sftp", ["apps-1"], "files")
    exposed(world, "sftp")
    plan = planned(world)
    (left,) = plan["left"]
    assert titles(plan) == [f"shop/{kind.lower()}/sftp: copy its disk to ZRS"]
    assert ("interrupted" in left["reason"], "zonefix/objective: restart" in left["reason"]) == (True, True)


def test_a_voter_moves_to_the_empty_zone_and_keeps_its_kind_of_disk():
    world = World()
    world.stateful_set("etcd", [IN_Z1, IN_Z1, ("apps-2", [term(Z2)])])
    plan = planned(world)
    assert [each["commands"] for each in plan["steps"]] == [[f"zonefix migrate pvc/data-etcd-1 -n shop --zone {Z3}"]]
    assert plan["left"] == []


def test_one_pool_serves_every_workload_that_lacks_a_zone():
    world = bare_world(Z1)
    world.aks = [agent_pool(zones=["1"], count=1)]
    for name in ("a", "b"):
        world.deployment(name, ["apps-1"])
    world.deployment("web", ["apps-1"] * 2)
    plan = planned(world)
    assert titles(plan) == [f"add a pool like apps in {Z2}", "shop/deployment/web: add a hard zone spread"]
    assert (len(plan["steps"][0]["workloads"]) > 0, plan["left"]) == (True, [])


def test_a_pool_over_several_zones_grows_in_each():
    world = bare_world(Z1, Z2, Z3)
    world.aks = [agent_pool(count=3)]
    for name, node in zip("abc", NODES, strict=True):
        world.deployment(name, [node], containers=wanting("3"))
    plan = planned(world)
    assert (titles(plan), plan["left"]) == (["add 3 nodes to pool apps"], [])
    assert plan["steps"][0]["commands"][0].endswith("--name apps --node-count 6")


def test_a_maximum_is_raised_once_and_far_enough():
    world = bare_world(Z1, Z2, Z3)
    world.node("apps-4", Z1, {"agentpool": "apps"})
    world.aks = [agent_pool(count=4, most=4)]
    for name, node in zip("abcd", (*NODES, "apps-4"), strict=True):
        world.deployment(name, [node], containers=wanting("3"))
    plan = planned(world)
    assert (titles(plan), plan["left"]) == (["raise the maximum of pool apps to 6 (set RG and CLUSTER first)"], [])


def test_a_pinned_replica_is_allowed_another_zone():
    world = World()
    world.deployment("web", ["apps-1"], nodeSelector={STANDARD_KEY: Z1})
    plan = planned(world)
    assert (titles(plan), plan["left"]) == ([f"shop/deployment/web: allow {Z3}"], [])  # It has more room.


def test_replicas_that_run_against_their_spread_are_rebalanced():
    world = World()
    world.deployment("web", ["apps-1"] * 2, topologySpreadConstraints=spread("web"))
    assert [each["commands"] for each in planned(world)["steps"]] == [["zonefix rebalance deployment/web -n shop"]]


def test_a_spread_that_would_count_the_old_pods_of_a_rollout_is_corrected():
    world = World()
    world.deployment("web", ["apps-1"] * 2, topologySpreadConstraints=spread("web"), nodeSelector={STANDARD_KEY: Z1})
    (step,) = planned(world)["steps"]
    (constraint,) = yaml.safe_load(step["manifest"])["spec"]["template"]["spec"]["topologySpreadConstraints"]
    assert constraint == spread("web", matchLabelKeys=[HASH])[0]


def test_what_the_api_server_adds_to_a_pod_stays_out_of_its_template():
    world = World()
    by_host = spread("web", "ScheduleAnyway", topologyKey="kubernetes.io/hostname", matchLabelKeys=[HASH])
    world.deployment("web", ["apps-1"] * 2, topologySpreadConstraints=by_host)
    merged = {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": HASH, "operator": "In", "values": ["5d9c"]}]}
    for name in ("web-5d9c-0", "web-5d9c-1"):
        world.get("Pod", name)["spec"]["topologySpreadConstraints"] = [by_host[0] | {"labelSelector": merged}]
    (step,) = planned(world)["steps"]
    assert yaml.safe_load(step["manifest"])["spec"]["template"]["spec"]["topologySpreadConstraints"][1:] == by_host


def test_a_pod_whose_disk_becomes_zrs_is_first_kept_off_non_zonal_nodes():
    world = World()
    world.node("old-1", "0", {"agentpool": "old"})
    world.stateful_set("db", [IN_Z1])
    changes = [title.partition(": ")[2] for title in titles(planned(world))]
    assert changes == ["keep to nodes that are in a zone", "copy its disk to ZRS"]


def test_room_on_non_zonal_nodes_does_not_keep_a_quorum_from_getting_zones():
    world = bare_world(Z2)
    world.node("old-1", "0", {"agentpool": "old"})
    world.aks = [agent_pool(zones=["2"], count=1), agent_pool("old", (), count=1)]
    world.stateful_set("etcd", [("apps-2", [term(Z2)]), *[("old-1", [term("")])] * 2])
    plan = planned(world)
    assert (titles(plan)[0], plan["left"]) == (f"add a pool like apps in {Z1} and {Z3}", [])


def test_a_yes_says_that_it_rests_on_dns_outside_the_zones(tmp_path):
    world = bare_world(Z1, Z2, Z3)
    world.node("system-1", "0", {"agentpool": "system"}, taints=[CRITICAL])
    world.deployment("coredns", ["system-1"] * 2, namespace="kube-system")
    world.deployment("web", NODES)
    source = "--from", world.write(tmp_path / "cluster.json")
    doubt = "the cluster's DNS runs only on non-zonal nodes, which may all be in one zone"
    for command in ("plan", "drill"):
        assert doubt in " ".join(zonefix(command, *source).stdout.split())
        assert json.loads(zonefix(command, *source, "-o", "json").stdout)["doubts"] == [doubt]
    verdict = json.loads(zonefix("report", *source, "-o", "json").stdout)["verdict"]
    assert (verdict["meets_objectives"], doubt in verdict["answer"]) == (False, True)


def test_a_restarted_replica_gets_room_to_leave_whichever_zone_it_lands_in():
    world = bare_world(Z1)
    world.node("more-2", Z2, {"agentpool": "more"})
    world.aks = [agent_pool(zones=["1"], count=1), agent_pool("more", ["2"], count=1)]
    world.stateful_set("db", [IN_Z1], containers=wanting("2"))
    batch = world.deployment("batch", ["more-2"], containers=wanting("3"))
    batch["metadata"]["annotations"] = {"zonefix/objective": "none"}
    assert titles(planned(world))[:-1] == ["add a node to pool more", "add a node to pool apps"]


def test_a_node_pool_is_made_to_launch_in_a_second_zone():
    world = bare_world()
    world.pool(Z1, Z2, Z3)
    world.karpenter_node("general-1", Z1)
    world.deployment("web", ["general-1"] * 2)
    plan = planned(world)
    assert ('"minDomains":2' in plan["steps"][0]["commands"][0], len(plan["steps"]), plan["left"]) == (True, 1, [])


def test_dns_in_one_zone_gets_a_system_pool_in_another():
    world = bare_world(Z1, Z2, Z3)
    world.node("system-1", Z1, {"agentpool": "system", "kubernetes.azure.com/mode": "system"})
    world.aks = [agent_pool("system", ["1"], count=1, mode="System"), agent_pool(count=3)]
    world.deployment("coredns", ["system-1"] * 2, namespace="kube-system", nodeSelector={"kubernetes.io/os": "linux"})
    world.deployment("web", NODES)
    plan = planned(world)
    (step,) = plan["steps"]
    assert (step["commands"], plan["left"]) == (["kubectl -n kube-system delete pod coredns-5d9c-1"], [])
    assert (step["workloads"], "no guarantee" in step["how"]) == (["shop/Deployment/web"], True)


def test_an_operators_workload_is_changed_in_its_resource():
    world = World()
    world.disk("pg-1", MERGED, "Premium_ZRS")
    owner = owned_by("Cluster", "pg")[0] | {"apiVersion": "postgresql.cnpg.io/v1"}
    labels = {"cnpg.io/cluster": "pg", "cnpg.io/podRole": "instance", "cnpg.io/instanceRole": "primary"}
    annotations = {"zonefix/objective": "survive"}
    world.pod(
        "pg-1", "pg-1", on="apps-1", metadata={"labels": labels, "annotations": annotations, "ownerReferences": [owner]}
    )
    (step,) = planned(world)["steps"]
    manifest = yaml.safe_load(step["manifest"])
    assert (manifest["kind"], manifest["spec"]["instances"], step["commands"]) == ("Cluster", 2, [])
    assert manifest["spec"]["topologySpreadConstraints"][0]["whenUnsatisfiable"] == "DoNotSchedule"


def test_a_step_that_would_help_nothing_is_dropped():
    world = World()
    world.stateful_set("db", [IN_Z1], resourceClaims=[{"name": "gpu"}])
    world.deployment("web", ["apps-1"] * 2, schedulerName="other")
    world.set_ready("db-0", False)
    plan = planned(world)
    assert not any("db" in title for title in titles(plan))
    assert "db" in [each["name"] for each in plan["left"]]


def test_objectives_and_a_namespace_narrow_it(tmp_path):
    world = World()
    world.stateful_set("db", [IN_Z1])
    world.stateful_set("logs", [IN_Z1], namespace="ops")
    assert len(run_json(world, tmp_path, "plan")[1]["steps"]) == 2
    assert len(run_json(world, tmp_path, "plan", "-n", "ops")[1]["steps"]) == 1
    assert run_json(world, tmp_path, "plan", "--objective", "shop/db=none", "--objective", "ops=none")[0] == 0


def test_good_news_names_what_it_rests_on(tmp_path):
    world = World()
    world.deployment("web", ["apps-1"])
    done = zonefix("plan", "--from", world.write(tmp_path / "cluster.json"))
    assert "as far as the input shows. The input lacks mutatingwebhook" in " ".join(done.stdout.split())


@pytest.mark.parametrize(("has_webhook", "count"), [(True, 1), (False, 3)])
def test_the_webhook_spreads_many_charts_in_one_step(has_webhook, count):
    world = World()
    for name in "abc":
        world.deployment(name, ["apps-1"] * 2)["metadata"]["annotations"] = HELM
    if has_webhook:
        world.objects += configurations(Policy(), Destination("https://zonefix.example"))
    plan = planned(world)
    assert (len(plan["steps"]), plan["left"]) == (count, [])
    if has_webhook:
        (step,) = plan["steps"]
        assert ("pod-spread-absent=fix" in step["how"], "no guarantee" in step["how"]) == (True, True)
        assert [each.split()[-1] for each in step["commands"]] == [
            "zonefix/pods=enabled",
            *(f"deployment/{n}" for n in "abc"),
        ]


def test_markdown_has_the_steps_and_an_egress_in_one_zone_stays_in_the_headline(tmp_path):
    world = World()
    world.stateful_set("db", [IN_Z1])
    record = managed_cluster() | {"networkProfile": {"outboundType": "managedNATGateway"}}
    (aks := tmp_path / "aks.json").write_text(json.dumps(record))
    done = zonefix("plan", "--from", world.write(tmp_path / "cluster.json"), "--aks", aks, "-o", "markdown")
    assert (done.returncode, "```sh\nzonefix migrate pvc/data-db-0" in done.stdout) == (1, True)
    assert (
        done.stdout.splitlines()[2].split(". ")[0].endswith("but outbound traffic depends on a NAT gateway in one zone")
    )


def only_choice(world):
    plan = planned(world)
    assert not any("replicas" in each for each in titles(plan))
    (left,) = plan["left"]
    return left["reason"]


def test_a_standalone_database_gets_no_more_replicas():
    world = World()
    world.stateful_set("mongodb", [("apps-1", MERGED)], "Premium_ZRS")
    exposed(world, "mongodb")
    assert "nothing shows that it is set up to replicate" in only_choice(world)


def test_a_stateful_set_gets_no_more_replicas_on_one_claim():
    world = World()
    stateful_set = world.stateful_set("rabbitmq", [("apps-1", MERGED)], "Premium_ZRS")
    del stateful_set["spec"]["volumeClaimTemplates"]
    stateful_set["spec"]["template"]["spec"]["volumes"] = world.get("Pod", "rabbitmq-0")["spec"]["volumes"]
    exposed(world, "rabbitmq")
    assert "would share claim data-rabbitmq-0" in only_choice(world)


@pytest.mark.parametrize(
    "source", [{"azureDisk": {"diskName": "d", "diskURI": "/disks/d"}}, {"persistentVolumeClaim": {"claimName": "d"}}]
)
def test_a_deployment_gets_no_more_replicas_on_a_disk_that_has_no_volume_in_the_input(source):
    world = World()
    world.deployment("app", ["apps-1"], volumes=[{"name": "d", **source}])
    exposed(world, "app")
    assert "its replicas would share" in only_choice(world)


def test_the_edit_that_a_disks_move_needs_stays_before_it():
    world = World()
    world.stateful_set("etcd", [IN_Z1] * 2, nodeSelector={STANDARD_KEY: Z1})
    first, second, third = titles(planned(world))
    assert (Z2 in first, "move the disk" in second, "run 3 replicas" in third) == (True, True, True)


def test_replicas_that_must_be_together_are_offered_no_spread():
    world = World()
    world.deployment("web", ["apps-1"] * 2, affinity=apart("web", field="podAffinity"))
    assert "remove the required pod affinity" in only_choice(world)


def spreads_in(step):
    patch = json.loads(shlex.split(step["commands"][0])[-1])
    return patch["spec"]["template"]["spec"].get("topologySpreadConstraints", [])


def test_a_spread_with_no_selector_gets_no_match_label_keys():
    world = World()
    selecting_nothing = {"topologyKey": STANDARD_KEY, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    world.deployment("web", ["apps-1"], nodeSelector={STANDARD_KEY: Z1}, topologySpreadConstraints=[selecting_nothing])
    (step,) = planned(world)["steps"]
    assert spreads_in(step) == []


def test_a_hard_spread_is_replaced_in_so_many_words_and_a_soft_one_stays():
    world, soft = World(), spread("other", "ScheduleAnyway")
    world.deployment("web", ["apps-1"] * 2, topologySpreadConstraints=spread("web", maxSkew=2) + soft)
    (step,) = planned(world)["steps"]
    assert ("replace its hard zone spread" in step["title"], spreads_in(step)[1:]) == (True, soft)


def test_a_step_says_what_restarts_pods_that_an_edit_would_not():
    world = World()
    world.deployment("web", ["apps-1"] * 2)["spec"]["paused"] = True
    world.stateful_set("vault", [("apps-1", MERGED)] * 3, "Premium_ZRS")["spec"]["updateStrategy"] = {
        "type": "OnDelete"
    }
    web, vault = (each["how"] for each in sorted(planned(world)["steps"], key=lambda each: each["title"]))
    assert ("resume its rollout" in web, "delete its pods one at a time" in vault) == (True, True)


@pytest.mark.parametrize("command", ["plan", "drill", "what-if --upgrade-pool apps", "scan", "explain", "rebalance"])
def test_a_namespace_that_the_input_lacks_gets_no_all_clear(command, tmp_path):
    world = World()
    world.deployment("web", NODES)
    done = zonefix(*command.split(), "-n", "shpo", "--from", world.write(tmp_path / "cluster.json"))
    assert (done.returncode, "has no namespace" in done.stderr) == (2, True)


def test_a_copy_that_migrate_would_refuse_is_left_with_the_reason_and_the_way_out(tmp_path):
    world = World()
    world.stateful_set("db", [IN_Z1])
    record = managed_cluster() | {"storageProfile": {"snapshotController": {"enabled": False}}}
    (aks := tmp_path / "aks.json").write_text(json.dumps(record))
    status, answer = run_json(world, tmp_path, "plan", "--aks", aks)
    (left,) = answer["left"]
    assert (status, answer["steps"]) == (1, [])
    assert "snapshot controller is off (switch it on with az aks update" in left["reason"]
    assert "can't be made zone-redundant" not in left["reason"]


def test_only_a_sku_with_no_zrs_form_is_said_to_have_none():
    world = World()
    world.stateful_set("db", [IN_Z1], "PremiumV2_LRS")
    assert "its storage can't be made zone-redundant" in only_choice(world)
