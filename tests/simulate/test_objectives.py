"""What each workload must do, and how `drill` ranks and folds its rows by that."""

import json

import pytest

from tests.cluster.azure_records import managed_cluster
from tests.cluster.commands import run_json
from tests.cluster.webhooks import service, webhook_configuration
from tests.cluster.world import NODES, Z1, Z2, Z3, World, bare_world, owned_by
from tests.in_process import zonefix
from zonefix_core.samples import term
from zonefix_core.zones import STANDARD_KEY

KEY = "zonefix/objective"


def objectives(world, folder, *flags, command=("drill", Z1)):
    return {each["name"]: each["objective"] for each in run_json(world, folder, *command, *flags)[1]["workloads"]}


def text_of(world, folder, *flags):
    done = zonefix("drill", *flags, "--from", world.write(folder / "cluster.json"))
    return done.returncode, done.stdout


def test_the_defaults(tmp_path):
    world = World()
    world.deployment("several", NODES)
    for name in ("single", "ingress", "internal", "gate", "lenient"):
        world.deployment(name, ["apps-2"])
        world.add(service(name, "shop", type="LoadBalancer" if name == "ingress" else "ClusterIP"))
    world.add(webhook_configuration("gate", "shop"))
    world.add(webhook_configuration("lenient", "shop", failurePolicy="Ignore"))
    world.pod("bare", on="apps-1")
    world.pod("batch-x", on="apps-1", metadata={"ownerReferences": owned_by("Job", "batch")})
    world.deployment("add-on", NODES)["metadata"]["labels"] = {"kubernetes.azure.com/managedby": "aks"}
    release = {"meta.helm.sh/release-name": "ours", "meta.helm.sh/release-namespace": "kube-system"}
    world.deployment("ours", NODES, namespace="kube-system")["metadata"]["annotations"] = release
    assert objectives(world, tmp_path) == {
        **dict.fromkeys(["several", "ingress", "gate", "ours"], "survive"),
        **dict.fromkeys(["single", "internal", "lenient"], "restart"),
        **dict.fromkeys(["bare", "batch", "add-on", "coredns", "konnectivity-agent"], "none"),
    }


@pytest.mark.parametrize("command", [("drill", Z1), ("what-if", "--upgrade-pool", "apps")])
def test_the_nearest_statement_wins(tmp_path, command):
    world = World()
    deployment = world.deployment("web", ["apps-1"])
    namespace = world.add({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}})

    def level(*flags):
        return objectives(world, tmp_path, *flags, command=command)["web"]

    for place, stated in ((namespace, "none"), (world.get("Pod", "web-5d9c-0"), "survive"), (deployment, "restart")):
        place["metadata"]["annotations"] = {KEY: stated}
        assert level() == stated
    assert level("--objective", "shop=none") == "none"
    assert level("--objective", "shop/web=Survive", "--objective", "shop=none") == "survive"


def test_an_annotation_that_names_no_objective_is_quoted_and_asks_the_most(tmp_path):
    world = World()
    world.deployment("web", ["apps-1"])["metadata"]["annotations"] = {KEY: "restarts"}
    status, text = text_of(world, tmp_path, "--fail-on", "objective")
    assert (status, 'not "restarts"' in text) == (1, True)


@pytest.mark.parametrize("argument", ["shop", "shop=best", "=none", "shop/=none", "a/b/c=none", "shop/wbe=none"])
def test_a_wrong_objective_is_refused(tmp_path, argument):
    world = World()
    world.deployment("web", NODES)
    done = zonefix("drill", "--objective", argument, "--from", world.write(tmp_path / "cluster.json"))
    assert (done.returncode, done.stdout, "--objective" in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("nodes", "spec", "statuses"),
    [
        (NODES, {}, [0, 0, 0]),
        (["apps-1"], {}, [1, 0, 0]),
        (["apps-1"], {"nodeSelector": {STANDARD_KEY: Z1}}, [1, 1, 0]),
        (["apps-1"], {"schedulerName": "another"}, [1, 1, 0]),
    ],
    ids=["survives", "interrupted", "down", "unknown"],
)
def test_fail_on_objective(tmp_path, nodes, spec, statuses):
    world = World()
    world.deployment("web", nodes, **spec)
    flags = (("--fail-on", "objective", f"--objective=shop={each}") for each in ("survive", "restart", "none"))
    assert [text_of(world, tmp_path, *each)[0] for each in flags] == statuses


def test_a_yes_says_that_it_could_not_see_who_is_needed(tmp_path):
    world = bare_world(Z1, Z2, Z3)
    world.deployment("web", ["apps-1"])

    def closing_words():
        status, text = text_of(world, tmp_path, Z1, "--fail-on", "objective")
        assert status == 0
        return " ".join(text.partition("\nGaps  ")[2].split())

    yes = "Every workload meets its objective as far as the input shows, but it lacks"
    assert closing_words() == f"{yes} mutatingwebhookconfigurations, validatingwebhookconfigurations and services."
    for kind in ("Mutating", "Validating"):
        world.add(webhook_configuration("other", "policy", kind, failurePolicy="Ignore"))
    assert closing_words() == f"{yes} services."
    world.add(service("web", "shop"))
    assert closing_words() == ""


def test_a_drill_that_passes_names_an_egress_in_one_zone(tmp_path):
    world = World()
    world.deployment("web", NODES)
    record = managed_cluster() | {"networkProfile": {"outboundType": "managedNATGateway"}}
    (aks := tmp_path / "aks.json").write_text(json.dumps(record))
    status, text = text_of(world, tmp_path, "--aks", aks, "--fail-on", "objective")
    assert status == 0
    assert text.endswith("This is no all-clear, since outbound traffic depends on a NAT gateway in one zone.\n")


def test_the_text_leads_with_what_matters_most_and_folds_the_rest(tmp_path):
    world = World()
    world.deployment("zuul", ["apps-3"])
    world.add(service("zuul", "shop", type="LoadBalancer"))
    world.deployment("crowded", ["apps-1"] * 2)
    world.stateful_set("files", [("apps-2", [term(Z2)])])
    world.stateful_set("replicated", [(f"apps-{zone[-1]}", [term(zone)]) for zone in (Z1, Z2, Z3)])
    world.deployment("fine", NODES)
    world.deployment("single", ["apps-1"])
    status, text = text_of(world, tmp_path, "-n", "shop", "--objective", "shop/fine=survive")
    heading, table, rest = text.split("\n\n")
    counts = f"3 of 6 workloads miss their objective in all (1 for {Z1}, 1 for {Z2}, 1 for {Z3})"
    assert (status, heading.endswith(counts)) == (1, True)
    assert [line.split()[:4] for line in table.splitlines()[1:]] == [
        ["shop/deployment/zuul", "survive", "interrupted", Z3],
        ["shop/statefulset/files", "restart", "down", Z2],
        ["shop/deployment/crowded", "survive", "interrupted", Z1],
    ]
    assert ("shop/statefulset/replicated" in rest, "/single" in text) == (True, False)
    assert "1 keeps serving; 1 restarts" in rest
    assert "zonefix plan -n shop --objective=shop/fine=survive --from" in rest
    assert "/replicated" not in text_of(world, tmp_path, "--fail-on", "objective")[1]
    assert "/single" in text_of(world, tmp_path, "--fail-on", "interrupted")[1]
    assert "/single" in text_of(world, tmp_path, "--details")[1]


def test_past_the_table_the_misses_are_named_and_then_counted(tmp_path):
    world = bare_world(Z1, Z2)
    for number in range(53):
        world.deployment(f"app-{number:02}", ["apps-1"], nodeSelector={STANDARD_KEY: Z1})
    text = " ".join(text_of(world, tmp_path, Z1)[1].split())
    assert ("53 of 53 workloads" in text, "app-49, and 3 more." in text) == (True, True)
