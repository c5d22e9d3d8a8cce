"""What recovery needs: fail-closed webhooks, operators and DNS."""

import json

import pytest

from tests.cluster.objects import disruption_budget
from tests.cluster.webhooks import POD_RULE, service, webhook_configuration
from tests.cluster.world import MERGED, NODES, Z1, Z2, Z3, World, apart, bare_world, owned_by, wanting
from tests.in_process import zonefix
from tests.simulate.drilling import result_of, results_of
from tools import aks
from zonefix_cluster.simulate.advice import Advisor
from zonefix_cluster.simulate.sentences import reason_for
from zonefix_core.zones import STANDARD_KEY

NAME = "kubernetes.io/metadata.name"
ONLY_Z1 = {"nodeSelector": {STANDARD_KEY: Z1}}
CNPG = {"apiVersion": "postgresql.cnpg.io/v1", "kind": "Cluster"}
STRIMZI = {"apiVersion": "core.strimzi.io/v1beta2", "kind": "StrimziPodSet"}


def without(*values, key=NAME):
    return {"namespaceSelector": {"matchExpressions": [{"key": key, "operator": "NotIn", "values": list(values)}]}}


def add_webhook(world, name="gate", nodes=("apps-1",), namespace="policy", spec=None, **fields):
    world.deployment(name, nodes, namespace=namespace, **(spec or {}))
    world.add(service(name, namespace))
    return world.add(webhook_configuration(name, namespace, **fields))


def gated(**options):
    world = World()
    world.deployment("app", ["apps-1"])
    world.add(aks.namespace("shop"))["metadata"]["labels"] = {"team": "a"}
    add_webhook(world, **options)
    return world


def advice(result):
    return " ".join(step.advice for step in Advisor().remedy_for(result).steps)


def run(world, tmp_path, *arguments):
    return zonefix(*arguments, "--from", world.write(tmp_path / "cluster.json"))


def what_if(world, tmp_path, *arguments):
    rows = json.loads(run(world, tmp_path, "what-if", *arguments, "-o", "json").stdout)["workloads"]
    return {each["name"]: each for each in rows}


@pytest.mark.parametrize("kind", ["Mutating", "Validating"])
def test_a_webhook_that_gates_its_own_replacement_stops_every_other(kind):
    results = results_of(gated(kind=kind))
    for found in (results["app"], results["gate"]):
        assert (found.outcome, found.service) == ("down", "down")
        assert "webhook gate.policy.example.com, which has no pod left, and blocks its own" in reason_for(found)
        assert "policy/deployment/gate, in different zones" in advice(found)
        assert "exempt namespace policy from gate.policy.example.com" in advice(found)


@pytest.mark.parametrize(
    ("options", "outcome"),
    [
        ({"failurePolicy": "Ignore"}, "moves"),
        ({"nodes": ["apps-1", "apps-2"]}, "moves"),
        ({"clientConfig": {"url": "https://gate.example.com"}}, "moves"),
        ({"rules": [POD_RULE | {"operations": ["UPDATE", "DELETE"]}]}, "moves"),
        ({"rules": [POD_RULE | {"resources": ["pods/exec", "services"]}]}, "moves"),
        ({"rules": [POD_RULE | {"apiGroups": ["apps"], "resources": ["*"]}]}, "moves"),
        ({"rules": [POD_RULE | {"apiVersions": ["v2"]}]}, "moves"),
        ({"rules": [POD_RULE | {"scope": "Cluster"}]}, "moves"),
        ({"rules": [POD_RULE | {"scope": "Namespaced"}]}, "down"),
        ({"rules": [{key: ["*"] for key in POD_RULE}]}, "down"),
        ({"objectSelector": {"matchLabels": {"app": "gate"}}}, "moves"),
        (without("shop"), "moves"),
        (without("a", key="team"), "moves"),
        (without("other"), "down"),
        (without("b", key="team"), "unknown"),  # The input lacks the webhook's own namespace, and so its labels.
        ({"matchConditions": [{"name": "some", "expression": "true"}]}, "unknown"),
        ({"matchConditions": [{"name": "some", "expression": "true"}], **without("policy")}, "moves"),
    ],
)
def test_which_pods_a_webhook_stops(options, outcome):
    assert result_of(gated(**options)).outcome == outcome


def test_the_others_wait_for_a_webhook_that_can_restart_and_are_no_surer_than_it():
    found = result_of(gated(**without("policy")))
    assert reason_for(found).endswith("once the fail-closed webhook gate.policy.example.com is back")
    assert advice(found) == "", "it only has to restart"
    world = gated(**without("policy"))
    world.get("Deployment", "app")["metadata"]["annotations"] = {"zonefix/objective": "survive"}
    assert "policy/deployment/gate, in different zones" in advice(result_of(world))
    for spec in (ONLY_Z1, {"containers": wanting("5")}):
        found = result_of(gated(spec=spec, **without("policy")))
        assert (found.outcome, "exempt" in advice(found)) == ("down", False)
    found = result_of(gated(spec={"schedulerName": "other"}, **without("policy")))
    assert (found.outcome, found.service, found.surviving) == ("unknown", "unknown", 0)


def test_webhooks_that_gate_each_other_never_come_back_but_a_chain_does():
    world = gated(**without("policy"))
    second = add_webhook(world, "mesh", namespace="mesh", **without("mesh"))
    found = result_of(world)
    assert found.outcome == "down"
    assert "exempt namespace policy from mesh.mesh.example.com" in advice(found)
    second["webhooks"][0] |= without("mesh", "policy")
    assert {results_of(world)[name].outcome for name in ("app", "gate", "mesh")} == {"moves"}


def test_a_backend_that_is_not_ready_or_may_be_in_the_zone_is_not_counted_on():
    world = gated(nodes=["apps-1", "apps-2"])
    world.set_ready("gate-5d9c-1", False)
    assert result_of(world).outcome == "down"
    world = gated(nodes=["apps-1", "regional"])
    world.node("regional", "0")
    assert result_of(world).outcome == "unknown"


@pytest.mark.parametrize(("nodes", "outcome"), [(NODES, "moves"), (NODES[:1], "down")])
def test_a_daemon_set_can_back_a_webhook(nodes, outcome):
    world = gated(nodes=[])
    for node in nodes:
        metadata = {"labels": {"app": "gate"}, "ownerReferences": owned_by("DaemonSet", "gate")}
        world.pod(f"gate-{node}", on=node, namespace="policy", metadata=metadata)
    assert result_of(world).outcome == outcome


@pytest.mark.parametrize(("opt_out", "outcome"), [(None, "moves"), ("labels", "degraded"), ("annotations", "degraded")])
def test_aks_exempts_its_own_namespaces_unless_the_webhook_opts_out(opt_out, outcome):
    world = gated()
    world.node("more", Z2, {"kubernetes.azure.com/cluster": "nodes"})
    if opt_out:
        world.objects[-2]["metadata"][opt_out] = {"admissions.enforcer/disabled": "true"}
    assert (result_of(world, "coredns").outcome, result_of(world).outcome) == (outcome, "down")


def test_a_pod_that_must_follow_a_gated_one_is_not_promised_a_place():
    world = gated(spec={"containers": wanting("5")}, objectSelector={"matchLabels": {"app": "app"}})
    world.deployment("follower", ["apps-1"], affinity=apart("app", STANDARD_KEY, "podAffinity"))
    assert result_of(world, "follower").outcome == "unknown"


def test_a_drain_deadlocks_unless_a_budget_keeps_a_backend_running(tmp_path):
    world = gated(nodes=["apps-1", "apps-1"])
    world.node("spare", Z2, {"agentpool": "spare"})
    for change in ("--upgrade-pool", "--remove-pool"):
        row = what_if(world, tmp_path, change, "apps")["app"]
        assert (row["outcome"], row["reason"].endswith("blocks its own replacement")) == ("down", True)
    world.add(disruption_budget("gate", namespace="policy", minAvailable=1))
    for change in ("--upgrade-pool", "--remove-pool"):
        assert what_if(world, tmp_path, change, "apps")["app"]["outcome"] == "moves"


def add_operator(world, nodes, label=("app.kubernetes.io/name", "cloudnative-pg"), namespace="operators", **spec):
    before = len(world.objects)
    world.deployment(f"operator-{namespace}", nodes, namespace=namespace, **spec)
    for each in world.objects[before:]:
        each["metadata"].setdefault("labels", {}).update([label])


def with_database(primary="apps-1", owner=CNPG):
    world = World()
    for node in NODES:
        world.disk(f"db-{node}", MERGED, "Premium_ZRS")
        role = "primary" if node == primary else "replica"
        labels = {"cnpg.io/cluster": "db", "cnpg.io/instanceRole": role} if owner is CNPG else {}
        metadata = {"labels": labels, "ownerReferences": [owner | {"name": "db", "controller": True}]}
        world.pod(f"db-{node}", f"db-{node}", on=node, metadata=metadata)
    return world


@pytest.mark.parametrize(
    ("primary", "nodes", "spec", "expected"),
    [
        ("apps-1", ["apps-1"], {}, ("moves", "interrupted")),
        ("apps-1", ["apps-1"], ONLY_Z1, ("degraded", "down")),
        ("apps-1", ["apps-1"], {"schedulerName": "other"}, ("unknown", "unknown")),
        ("apps-1", ["apps-1", "apps-2"], {}, ("moves", "survives")),
        ("apps-1", [], {}, ("moves", "survives")),
        ("apps-2", ["apps-1"], {}, ("moves", "survives")),
        ("apps-2", ["apps-1"], ONLY_Z1, ("degraded", "survives")),
    ],
)
def test_a_database_needs_its_operator_to_fail_over(primary, nodes, spec, expected):
    world = with_database(primary)
    add_operator(world, nodes, **spec)
    found = result_of(world, "db")
    assert (found.outcome, found.service) == expected
    assert ("CloudNativePG operator" in advice(found)) == (expected != ("moves", "survives"))


def test_an_operator_that_a_lost_webhook_gates_promotes_nothing():
    world = with_database()
    add_operator(world, ["apps-1"])
    add_webhook(world, **without("shop"))
    assert result_of(world, "db").service == "down"


def test_of_several_installations_only_the_one_beside_the_database_is_known_to_be_its_own():
    world = with_database()
    add_operator(world, ["apps-1"])
    add_operator(world, ["apps-2"], namespace="other")
    assert result_of(world, "db").service == "unknown"
    add_operator(world, ["apps-2"], namespace="shop")
    assert result_of(world, "db").service == "survives"


def test_only_strimzi_makes_its_pods_again():
    world = with_database(owner=STRIMZI)
    add_operator(world, ["apps-1"], ("strimzi.io/kind", "cluster-operator"), **ONLY_Z1)
    found = result_of(world, "db")
    assert (found.outcome, found.service) == ("degraded", "survives")
    assert "it needs the Strimzi operator, which has no pod that can run" in reason_for(found)


def test_a_drain_does_not_interrupt_a_database_whose_operator_moves(tmp_path):
    world = with_database()
    add_operator(world, ["apps-1"])
    for role in ("primary", "replica"):
        selector = {"matchLabels": {"cnpg.io/instanceRole": role}}
        world.add(disruption_budget(role, selector=selector, minAvailable=1))
    assert what_if(world, tmp_path, "--upgrade-pool", "apps")["db"]["service"] == "survives"


def with_dns(nodes, **spec):
    world = bare_world(Z1, Z2, Z3)
    world.deployment("app", NODES[1:])
    add_operator(world, nodes, ("k8s-app", "kube-dns"), "kube-system", **spec)
    return world


@pytest.mark.parametrize(
    ("nodes", "spec", "expected"),
    [(NODES, {}, "survives"), ([], {}, "survives"), (NODES[:1] * 2, {}, "interrupted"), (NODES[:1], ONLY_Z1, "down")],
)
def test_nothing_survives_without_dns(nodes, spec, expected, tmp_path):
    world = with_dns(nodes, **spec)
    found = result_of(world)
    assert (found.outcome, found.service, "DNS" in reason_for(found)) == (
        "unaffected",
        expected,
        expected != "survives",
    )
    done = run(world, tmp_path, "drill", Z1, "-n", "shop", "--fail-on", "interrupted")
    assert done.returncode == (expected != "survives")


def test_the_report_blames_the_zone_for_the_loss_of_dns(tmp_path):
    page = run(with_dns(NODES[:1], **ONLY_Z1), tmp_path, "report", "-o", "markdown").stdout
    assert ("Losing eastus2-1 would take workloads down" in page, "down already" in page) == (True, False)


def closing_words(world, tmp_path):
    done = run(world, tmp_path, "drill", Z1)
    assert done.returncode == 0
    headline = json.loads(run(world, tmp_path, "report", "-o", "json").stdout)["verdict"]["answer"]
    return " ".join(done.stdout.partition("\nGaps  ")[2].split()), headline


def test_a_yes_names_what_its_restarts_rest_on(tmp_path):
    world = bare_world(Z1, Z2, Z3)
    world.deployment("app", NODES)
    add_webhook(world, nodes=NODES)

    def assert_lacks(names):
        assert all(each.endswith(f" lacks {names}.") for each in closing_words(world, tmp_path))

    assert_lacks("mutatingwebhookconfigurations")
    world.add(webhook_configuration("other", "policy", "Mutating", failurePolicy="Ignore"))
    assert closing_words(world, tmp_path) == ("", "Yes, as far as the input shows.")
    world.get("Service", "gate")["spec"].pop("selector")
    assert_lacks("the pods of the fail-closed webhook gate.policy.example.com")
    world.drop("Service")
    assert_lacks("services")


def test_a_yes_that_counts_on_new_nodes_names_the_absent_evidence(tmp_path):
    world = bare_world(Z1, Z2)
    world.pool(Z1, Z2)
    world.deployment("app", NODES[:2], containers=wanting("3"))
    assert all(each.endswith("events and nodeclaims.") for each in closing_words(world, tmp_path))
