import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reviews import patched, respond
from tests.strategies import every_node, selected, terms
from zonefix_core.policy import Endpoint
from zonefix_core.samples import pod, required, split_terms, storage_class, term, volume, zone_spread
from zonefix_core.selectors import pod_terms
from zonefix_core.zones import STANDARD_KEY

ALLOWED = {"uid": "uid-1", "allowed": True}
POD_FIXES = {"ZONEFIX_RULES": "pod-spread-nonzonal=fix,pod-node-name=fix"}
NODES = list(every_node({STANDARD_KEY: ["r-1", "", "0", "4"], "size": ["1", "5", "big"]}))
own_terms = st.lists(terms(keys=("size",)), min_size=1, max_size=3)


@pytest.mark.parametrize(
    "request_fields",
    [
        {"operation": "DELETE"},
        {"operation": "CONNECT"},
        {"operation": "UPDATE"},
        {"subResource": "status"},
        {"kind": {"group": "example.com", "version": "v1", "kind": "PersistentVolume"}},
        {"kind": {"group": "", "version": "v1", "kind": "Secret"}},
        {"kind": None},
        {"object": None},
        {"object": "text"},
        {"object": {"spec": {"azureDisk": {}, "nodeAffinity": {"required": {"nodeSelectorTerms": [1, 2]}}}}},
    ],
)
def test_what_no_rule_covers_or_can_read_is_allowed_untouched(request_fields):
    assert respond(volume(split_terms()), **request_fields) == ALLOWED


def test_the_annotation_is_sorted_and_written_only_at_creation():
    restored = volume(split_terms(), annotations={"zonefix/fixed": "zz, aa", "team": "data"})
    assert patched(restored, respond(restored))["metadata"]["annotations"] == {
        "zonefix/fixed": "aa,pv-zone-terms,zz",
        "team": "data",
    }
    updated = patched(volume(split_terms()), respond(volume(split_terms()), old=volume(None)))
    assert len(updated["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"]) == 2
    assert "annotations" not in updated["metadata"]


def test_a_warning_stays_one_short_line_and_keeps_its_advice():
    (warning,) = respond(pod(nodeName="é\n\x1b" * 500), endpoint=Endpoint.VALIDATE)["warnings"]
    assert len(warning) <= 256
    assert warning.isascii()
    assert warning.isprintable()
    assert warning.endswith("(zonefix check --print-fixed)")


def test_every_refusal_is_named():
    both = storage_class(
        "Premium_LRS",
        "Immediate",
        allowedTopologies=[
            {"matchLabelExpressions": [{"key": STANDARD_KEY, "values": [zone]}]} for zone in ("r-1", "r-2")
        ],
    )
    settings = {"ZONEFIX_RULES": "class-zone-terms=deny,class-immediate-lrs=deny"}
    message = respond(both, endpoint=Endpoint.VALIDATE, settings=settings)["status"]["message"]
    assert "zonefix class-zone-terms:" in message
    assert "zonefix class-immediate-lrs:" in message


def test_the_probe_label_is_no_way_around_the_rules():
    labelled = volume(split_terms(), labels={"zonefix/probe": "true"})
    assert "patch" in respond(labelled)


def test_the_request_says_which_namespace_a_pod_is_in():
    assert respond(pod(nodeName="a"), settings=POD_FIXES, namespace="kube-system") == ALLOWED


@pytest.mark.parametrize(
    "risk",
    [
        {"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "d"}}]},
        {"volumes": [{"name": "d", "azureDisk": {"diskName": "d"}}]},
        {"volumes": [{"name": "d", "csi": {"driver": "disk.csi.azure.com"}}]},
        {"nodeSelector": {"karpenter.sh/nodepool": "a"}},
        {"nodeSelector": {"agentpool": "a"}},
        {"affinity": required(term("a", key="kubernetes.azure.com/agentpool"))},
    ],
)
def test_a_pod_that_the_spread_fix_could_strand_is_only_warned_until_vouched_for(risk):
    unvouched = pod(topologySpreadConstraints=[zone_spread()], **risk)
    response = respond(unvouched, settings=POD_FIXES)
    assert "patch" not in response
    assert "zonefix/zonal=true" in response["warnings"][0]
    denying = {"ZONEFIX_RULES": "pod-spread-nonzonal=deny"}
    assert respond(unvouched, endpoint=Endpoint.VALIDATE, settings=denying)["allowed"]

    vouched = {**unvouched, "metadata": {"name": "web", "labels": {"zonefix/zonal": "true"}}}
    assert "patch" in respond(vouched, settings=POD_FIXES)


def test_a_generic_ephemeral_volume_does_not_hold_the_spread_fix_back():
    scratch = pod(topologySpreadConstraints=[zone_spread()], volumes=[{"name": "d", "ephemeral": {}}])
    assert "patch" in respond(scratch, settings=POD_FIXES)


def test_a_pinned_pod_with_a_spread_gets_only_the_node_name_fix():
    before = pod(nodeName="a", topologySpreadConstraints=[zone_spread()])
    after = patched(before, respond(before, settings=POD_FIXES))
    assert after["metadata"]["annotations"] == {"zonefix/fixed": "pod-node-name"}
    assert respond(after, settings=POD_FIXES) == ALLOWED


@given(own_terms)
def test_the_node_name_fix_selects_that_node_only_if_the_pods_own_terms_do(own):
    before = pod(nodeName="a", affinity=required(*own))
    after = patched(before, respond(before, settings=POD_FIXES))
    assert "nodeName" not in after["spec"]
    assert selected(pod_terms(after), NODES) == {index for index in selected(own, NODES) if NODES[index][0] == "a"}


@given(own_terms.map(lambda own: [{"matchExpressions": each.get("matchExpressions", [])} for each in own]))
def test_the_spread_fix_removes_exactly_the_non_zonal_nodes(own):
    before = pod(topologySpreadConstraints=[zone_spread()], affinity=required(*own))
    after = patched(before, respond(before, settings=POD_FIXES))
    expected = {index for index in selected(own, NODES) if NODES[index][1].get(STANDARD_KEY) in ("r-1", None)}
    assert selected(pod_terms(after), NODES) == expected
