"""The relay's and the examples' manifests on a real control plane."""

import pytest
import yaml

from tests.azure.relay import SERVICE
from tests.reviews import MERGED
from tools import aks
from tools.local_webhook import installed, zonefix
from tools.prepare import ROOT
from tools.processes import wait_for
from zonefix_core.samples import split_terms
from zonefix_core.selectors import volume_terms

NEED_A_CRD = {"Certificate", "Issuer", "NodePool"}
SYSTEM_TAINT = {"key": "CriticalAddonsOnly", "value": "true", "effect": "NoSchedule"}


def apply(plane, objects, *flags):
    built_in = [each for each in objects if each["kind"] not in NEED_A_CRD]
    if built_in:
        plane.kubectl(
            "apply", "--validate=strict", "--warnings-as-errors", *flags, "-f-", stdin=yaml.safe_dump_all(built_in)
        )


def example(name):
    return list(yaml.safe_load_all((ROOT / "examples" / name).read_text()))


def nodes_of_pods(plane, namespace):
    pods = plane.request("GET", f"/api/v1/namespaces/{namespace}/pods")["items"]
    return [pod["spec"]["nodeName"] for pod in pods if "nodeName" in pod["spec"]]


@pytest.fixture(scope="module")
def relay(plane):
    return list(yaml.safe_load_all(plane.kubectl("kustomize", ROOT / "relay")))


def test_the_relay_runs_restricted_on_a_system_pool_in_two_zones(plane, relay):
    for zone in (*aks.ZONES[:2], "0"):
        plane.create(aks.node(f"system-{zone}", zone, taints=[SYSTEM_TAINT]))
    apply(plane, relay)
    wait_for(lambda: len(nodes_of_pods(plane, "zonefix")) == 2, "the relay's pods")
    assert sorted(nodes_of_pods(plane, "zonefix")) == ["system-eastus2-1", "system-eastus2-2"]


def test_the_relay_s_parts_fit_each_other_and_the_printed_configuration(plane, relay, deployed):
    named = {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in relay}
    token = deployed["azurerm_key_vault_secret.tokens"]["value"]
    printed = zonefix("webhook-config", "--service", "zonefix/relay", settings={"ZONEFIX_TOKENS": token}).stdout
    plane.kubectl("apply", "--dry-run=server", "-f-", stdin=printed)

    configuration = next(yaml.safe_load_all(printed))
    target = configuration["webhooks"][0]["clientConfig"]["service"]
    source = configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    service = named["Service", target["namespace"], target["name"]]["spec"]
    certificate = named["Certificate", *source.split("/")]["spec"]
    pod = named["Deployment", "zonefix", "relay"]["spec"]["template"]
    volumes = {each["name"]: each for each in pod["spec"]["volumes"]}
    (nginx,) = pod["spec"]["containers"]

    assert certificate["dnsNames"] == [SERVICE] == ["{name}.{namespace}.svc".format(**target)]
    assert certificate["secretName"] == volumes["tls"]["secret"]["secretName"]
    assert (service["ports"][0]["port"], service["selector"]) == (target["port"], pod["metadata"]["labels"])
    assert list(named["ConfigMap", "zonefix", nginx["envFrom"][0]["configMapRef"]["name"]]["data"]) == ["UPSTREAM"]
    template = named["ConfigMap", "zonefix", volumes["template"]["configMap"]["name"]]["data"]["nginx.conf.template"]
    assert f"listen {nginx['ports'][0]['containerPort']} ssl;" in template
    assert nginx["securityContext"]["readOnlyRootFilesystem"]


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "examples").glob("*.yaml")))
def test_the_api_server_accepts_each_example(plane, name):
    apply(plane, example(name), "--dry-run=server")


def test_the_smoke_test_s_pod_lands_in_zone_2_on_a_merged_volume(plane):
    for zone in aks.ZONES:
        plane.create(aks.node(zone, zone))
    with installed(plane):
        storage_class, claim, _ = objects = example("smoke-test.yaml")
        # The disk driver's part.
        owner = {"namespace": "default", "name": claim["metadata"]["name"]}
        disk = aks.volume("disk", split_terms(), storageClassName=storage_class["metadata"]["name"], claimRef=owner)
        assert volume_terms(plane.create(disk)) == MERGED
        apply(plane, objects)
    assert wait_for(lambda: nodes_of_pods(plane, "default"), "the pod") == ["eastus2-2"]


def test_zonefix_finds_nothing_to_say_about_them():
    checked = zonefix("check", ROOT / "examples", ROOT / "relay", "-o", "json")
    assert (checked.returncode, yaml.safe_load(checked.stdout)["findings"]) == (0, [])
