"""The admission policy on a real API server, with the webhook's own code as the oracle."""

import copy
import json
import secrets

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.admission.stand_in import stand_in
from tests.in_process import zonefix
from tests.reviews import MERGED, TOKEN, patched, respond
from tests.strategies import affinities
from tools import aks
from tools.control_plane import collection_path, object_path
from tools.local_policy import policy_installed
from tools.processes import wait_for
from zonefix_core import labels
from zonefix_core.policy import Endpoint
from zonefix_core.samples import split_terms, term
from zonefix_core.selectors import volume_terms
from zonefix_core.zones import BETA_KEY, DISK_KEY, STANDARD_KEY, ZONE_KEYS

CSI = {}
IN_TREE = {"csi": None, "azureDisk": {"diskName": "d", "diskURI": "/subscriptions/0/disks/d", "kind": "Managed"}}
OTHER_DRIVER = {"csi": {"driver": "file.csi.azure.com", "volumeHandle": "share"}}
LOCAL = {"csi": None, "local": {"path": "/mnt"}}
SKIP = {labels.SKIP: "true"}
FIXED = {labels.FIXED: "pv-zone-terms"}
POLICY = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies/zonefix-volumes"


def driver_terms(region="eastus2", zones=4, key=DISK_KEY):
    return [*(term(f"{region}-{number + 1}", key=key) for number in range(zones)), term("", key=key)]


def volume_of(terms, source=CSI, **metadata):
    volume = aks.volume(f"data-{secrets.token_hex(4)}", terms, **source)
    volume["metadata"].update(metadata)
    return volume


@st.composite
def nearly_the_drivers(draw):
    """What the driver writes, with up to two slips of the kind that could fool the policy."""
    region = draw(st.sampled_from(["eastus2", "westeurope", "7", "r" * 61, "West", "us-gov"]))
    key = draw(st.sampled_from([DISK_KEY, *ZONE_KEYS, "rack"]))
    terms = driver_terms(region, draw(st.sampled_from([4, 3, 4, 3, 2, 5])), key)
    for _ in range(draw(st.sampled_from([0, 0, 1, 1, 2]))):
        place = draw(st.integers(0, len(terms) - 1))
        chosen, value = terms[place], draw(st.sampled_from([f"{region}-1", f"{region}-4", "other-2", "", "0", "1"]))
        requirement = {"key": key, "operator": "In", "values": [f"{region}-{place + 1}"]}
        slips = [
            [],
            [chosen, chosen],
            [{}],
            [term(value, key=key)],
            [term(f"{region}-{place + 1}", value, key=key)],
            [{"matchExpressions": [{**requirement, "key": STANDARD_KEY}]}],
            [{"matchExpressions": [{**requirement, "operator": "NotIn"}]}],
            [{"matchExpressions": [{"key": key, "operator": "Exists"}]}],
            [{"matchExpressions": [requirement, {"key": "size", "operator": "In", "values": ["big"]}]}],
            [{**chosen, "matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}],
            [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}],
        ]
        terms[place : place + 1] = draw(st.sampled_from(slips))
    return draw(st.permutations(terms)) if draw(st.integers(0, 9)) == 9 else terms


any_terms = st.one_of(
    nearly_the_drivers(),
    nearly_the_drivers(),
    nearly_the_drivers(),
    affinities(),
    st.sampled_from([None, MERGED, [term(value) for value in ("1", "2", "3", "")]]),
)
volumes = st.builds(
    volume_of,
    any_terms,
    st.sampled_from([CSI, IN_TREE, CSI, IN_TREE, OTHER_DRIVER, LOCAL]),
    labels=st.sampled_from([{}, {"team": "data"}, {labels.SKIP: "false"}, {}, SKIP]),
    annotations=st.sampled_from([{}, {"a": "b"}, FIXED, {labels.FIXED: "other"}, {labels.FIXED: ""}]),
)


def essence(volume):
    """What admission may change. The API server drops empty and unknown fields from terms, and so does this."""

    def cleaned(mapping):
        return {name: value for name, value in mapping.items() if name != "future" and value != []}

    terms = json.loads(json.dumps(volume_terms(volume)), object_hook=cleaned)
    return terms, volume["metadata"].get("annotations") or {}


def as_the_webhook_leaves_it(volume, old=None):
    volume = copy.deepcopy(volume)
    if terms := essence(volume)[0]:
        volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] = terms
    response = respond(volume, old, Endpoint.MUTATE)
    return patched(volume, response) if "patch" in response else volume


@pytest.fixture(scope="module")
def strict(plane):
    """The policy fails open, which would hide an error in its CEL. Here an error refuses the volume."""
    canary = volume_of(split_terms(), name="canary")
    errs_on_the_canary = {"name": "canary", "expression": "object.metadata.name != 'canary' || object.missing"}
    changes = [
        {"op": "replace", "path": "/spec/failurePolicy", "value": "Fail"},
        {"op": "add", "path": "/spec/matchConditions/-", "value": errs_on_the_canary},
    ]
    with policy_installed(plane):
        plane.request("PATCH", POLICY, changes)
        wait_for(lambda: dry_run(plane, canary).status >= 400, "the policy to fail closed")
        yield plane


def dry_run(plane, volume):
    return plane.send("POST", f"{collection_path(volume)}?dryRun=All", volume)


def test_the_output_fails_open_and_holds_no_secret():
    done = zonefix("policy", settings={"ZONEFIX_TOKENS": TOKEN})
    policy, binding = yaml.safe_load_all(done.stdout)
    assert (done.returncode, done.stderr) == (0, "")
    assert TOKEN not in done.stdout
    assert "$" not in done.stdout  # Flux would take it for a variable.
    assert policy["apiVersion"] == binding["apiVersion"] == "admissionregistration.k8s.io/v1"
    assert policy["spec"]["failurePolicy"] == "Ignore"
    assert json.loads(zonefix("policy", "-o", "json").stdout)["items"] == [policy, binding]
    assert zonefix("policy", "--api-version", "v1beta1").stdout == done.stdout.replace("io/v1\n", "io/v1beta1\n")


def test_applying_the_policy_leaves_no_drift(strict):
    copies = zonefix("policy", "--api-version", "v1beta1").stdout.replace("name: zonefix-volumes", "name: copy")
    copies = copies.replace("policyName: zonefix-volumes", "policyName: none")
    try:
        for flags in ([], ["--server-side"]):
            strict.kubectl("apply", *flags, "-f", "-", stdin=copies)
            assert strict.kubectl("diff", *flags, "-f", "-", stdin=copies) == ""
    finally:
        strict.kubectl("delete", "-f", "-", stdin=copies)


def test_a_new_volume_is_stored_as_the_webhook_would_store_it_or_unchanged(strict):
    merged, left_to_the_webhook = [], []

    @settings(max_examples=500)
    @given(volumes)
    def check(volume):
        reply = dry_run(strict, volume)
        if reply.status == 422 and "spec.nodeAffinity" in reply.json()["message"]:
            skipped = {**volume, "metadata": {**volume["metadata"], "labels": SKIP}}
            assert dry_run(strict, skipped).status == 422
            return
        assert reply.status == 201, reply.data
        stored, expected = essence(reply.json()), essence(as_the_webhook_leaves_it(volume))
        if stored != essence(volume):
            assert stored == expected
            merged.append(volume)
        elif stored != expected:
            left_to_the_webhook.append(volume)

    check()
    assert min(len(merged), len(left_to_the_webhook)) >= 20


def test_an_update_is_stored_as_the_webhook_would_store_it_or_unchanged(strict):
    merged = []
    olds = [None, MERGED, driver_terms(), driver_terms(zones=3), driver_terms(key=BETA_KEY), [term("eastus2-1")]]
    stored_volumes = []
    for terms in olds:
        stored_volumes.append(strict.create(volume_of(terms, labels=SKIP)))
        stored_volumes.append(
            strict.patch(strict.create(volume_of(terms, labels=SKIP)), {"metadata": {"labels": None}})
        )
    usual = st.builds(driver_terms, st.just("eastus2"), st.sampled_from([4, 3]), st.sampled_from(ZONE_KEYS))

    def update(volume, terms, own_labels):
        """The volume as it would be stored, or None if the API server refuses the change of affinity."""
        affinity = {"required": {"nodeSelectorTerms": terms}}
        changes = [
            {"op": "add", "path": "/spec/nodeAffinity", "value": affinity},
            {"op": "add", "path": "/metadata/labels", "value": own_labels},
        ]
        reply = strict.send("PATCH", f"{object_path(volume)}?dryRun=All", changes)
        assert reply.status == 200 or "spec.nodeAffinity" in reply.json()["message"] or b"immutable" in reply.data
        return essence(reply.json()) if reply.status == 200 else None

    @settings(max_examples=200)
    @given(st.sampled_from(stored_volumes), usual | nearly_the_drivers(), st.sampled_from([{}, {}, SKIP]))
    def check(old, terms, own_labels):
        new = volume_of(terms, name=old["metadata"]["name"], labels=own_labels)
        stored, without_the_policy = update(old, terms, own_labels), update(old, terms, SKIP)
        assert without_the_policy in (None, essence(new))
        if stored != without_the_policy:
            assert stored == essence(as_the_webhook_leaves_it(new, old))
            merged.append(new)

    check()
    assert len(merged) >= 10


@pytest.mark.parametrize("source", [CSI, IN_TREE], ids=["csi", "in-tree"])
@pytest.mark.parametrize("zones", [3, 4])
@pytest.mark.parametrize("key", ZONE_KEYS)
def test_both_forms_that_the_driver_writes_are_merged(strict, source, zones, key):
    provisioned = {"pv.kubernetes.io/provisioned-by": "disk.csi.azure.com"}
    volume = volume_of(driver_terms("westus3", zones, key), source, annotations=provisioned)
    real_zones = ["westus3-1", "westus3-2", "westus3-3", "westus3-4"][:zones]
    assert essence(strict.create(volume)) == ([term(*real_zones, key=key), term("", key=key)], provisioned | FIXED)


@pytest.mark.parametrize("region", ["", "east us", "r" * 62])
def test_zones_that_the_webhook_would_find_invalid_are_never_stored(strict, region):
    reply = dry_run(strict, volume_of(driver_terms(region)))
    assert (reply.status, "spec.nodeAffinity" in reply.json()["message"]) == (422, True)


@pytest.mark.parametrize(("spare_bytes", "annotated"), [(26, True), (25, False)])
def test_the_annotation_never_takes_a_volume_over_the_size_limit(strict, spare_bytes, annotated):
    text = "é" * 1000 + "x" * (256 * 1024 - 2001 - spare_bytes)
    volume = volume_of(split_terms(), annotations={"a": text})
    stored = strict.create(volume, dry_run=True)
    assert essence(stored) == essence(as_the_webhook_leaves_it(volume))
    assert (volume_terms(stored), labels.FIXED in stored["metadata"]["annotations"]) == (MERGED, annotated)


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client", "server"])
def test_one_manifest_applies_three_times(strict, flags):
    volume = volume_of(split_terms())
    for _ in range(3):
        strict.kubectl("apply", *flags, "-f", "-", stdin=json.dumps(volume))
        assert volume_terms(strict.get(volume)) == MERGED


def test_volumes_from_before_the_policy_stay_editable(strict):
    volume = volume_of(split_terms(), labels=SKIP)
    strict.kubectl("apply", "-f", "-", stdin=json.dumps(volume))
    name = volume["metadata"]["name"]
    del volume["metadata"]["labels"]
    strict.kubectl("apply", "-f", "-", stdin=json.dumps(volume))
    strict.kubectl("apply", "--server-side", "-f", "-", stdin=json.dumps(volume))
    assert strict.patch(volume, {"metadata": {"labels": {"team": "data"}}})["metadata"]["labels"] == {"team": "data"}
    strict.patch(volume, {"spec": {"capacity": {"storage": "16Gi"}}})
    claim = strict.create(aks.claim(name, name))
    wait_for(lambda: strict.get(claim)["status"]["phase"] == "Bound", "the claim to bind")
    assert volume_terms(strict.get(volume)) == split_terms()
    strict.delete(claim)
    strict.delete(volume)
    wait_for(lambda: not strict.exists(volume), "the volume to go")


def test_the_beta_keys_of_an_old_volume_can_still_be_renamed(strict):
    volume = strict.create(volume_of(split_terms(BETA_KEY), labels=SKIP))
    strict.patch(volume, {"metadata": {"labels": None}})
    affinity = volume_of(split_terms(STANDARD_KEY))["spec"]["nodeAffinity"]
    assert volume_terms(strict.patch(volume, {"spec": {"nodeAffinity": affinity}})) == split_terms(STANDARD_KEY)


def test_an_update_that_adds_the_skip_label_is_left_alone(strict):
    volume = strict.create(volume_of(None))
    change = {"metadata": {"labels": SKIP}, "spec": {"nodeAffinity": volume_of(split_terms())["spec"]["nodeAffinity"]}}
    assert volume_terms(strict.patch(volume, change)) == split_terms()


def test_a_repair_can_be_undone(strict, tmp_path):
    volume = volume_of(split_terms(), labels=SKIP)
    claim = aks.provision(strict, volume)
    strict.patch(volume, {"metadata": {"labels": None}})

    def repair(*flags):
        arguments = [volume["metadata"]["name"], "--apply", "--replace", *flags, "--kubeconfig", strict.kubeconfig]
        done = zonefix("repair", *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
        assert strict.get(claim)["status"]["phase"] == "Bound"
        return strict.get(volume)

    assert volume_terms(repair()) == MERGED
    undone = repair("--undo")
    assert volume_terms(undone) == split_terms()
    assert "labels" not in undone["metadata"]
    assert labels.FIXED not in undone["metadata"].get("annotations", {})


def test_with_both_installed_the_webhook_gets_only_what_the_policy_left(strict):
    usual, unusual = volume_of(split_terms()), volume_of(split_terms()[::-1])
    with stand_in(strict) as webhook:
        for _ in range(2):
            strict.kubectl("apply", "-f", "-", stdin=json.dumps(usual))
        strict.create(volume_of(driver_terms(zones=3), IN_TREE))
        assert webhook.calls == []
        assert essence(strict.create(unusual)) == (MERGED, FIXED)
        assert [call["name"] for call in webhook.calls] == [unusual["metadata"]["name"]]
    assert volume_terms(strict.get(usual)) == MERGED


def test_the_prefilter_lets_through_every_volume_that_the_webhook_would_merge(strict):
    two_terms = st.lists(
        st.sampled_from([{}, term(""), term("r-1"), term("r-2", ""), term("0")]), min_size=2, max_size=2
    )

    @settings(max_examples=60)
    @given(two_terms | affinities())
    def check(terms):
        volume = volume_of(terms)
        assert essence(strict.create(volume, dry_run=True)) == essence(as_the_webhook_leaves_it(volume))

    with stand_in(strict):
        check()
