import json

import pytest

from tests.admission.stand_in import stand_in
from tests.reviews import MERGED
from tools import aks
from tools.local_webhook import installed
from tools.processes import wait_for
from zonefix_core.samples import split_terms, term
from zonefix_core.selectors import volume_terms
from zonefix_core.zones import BETA_KEY, STANDARD_KEY

IN_TREE = {"diskName": "d", "diskURI": "/subscriptions/0/disks/d", "kind": "Managed"}


def zrs(name, **metadata):
    volume = aks.volume(name, split_terms())
    volume["metadata"].update(metadata)
    return volume


class TestWithTheWebhook:
    @pytest.fixture(scope="class", autouse=True)
    @staticmethod
    def server(plane):
        with installed(plane) as started:
            yield started

    @pytest.mark.parametrize(
        "attributes",
        [
            {"skuName": "Premium_ZRS"},
            {"skuname": "StandardSSD_ZRS"},
            {"storageaccounttype": "premium_zrs"},
            {"storageAccountType": "PREMIUM_ZRS"},
            {"skuName": "Premium_LRS"},
            None,
        ],
    )
    def test_five_terms_become_two_whatever_the_sku_says(self, plane, attributes):
        volume = zrs(None, generateName="sku-")
        volume["spec"]["csi"]["volumeAttributes"] = attributes
        stored = plane.get(plane.create(volume))
        assert volume_terms(stored) == MERGED
        assert stored["metadata"]["annotations"] == {"zonefix/fixed": "pv-zone-terms"}

    def test_an_in_tree_volume_is_merged(self, plane):
        assert volume_terms(plane.create(aks.volume("in-tree", split_terms(), csi=None, azureDisk=IN_TREE))) == MERGED

    @pytest.mark.parametrize(
        "volume",
        [
            aks.volume("files", split_terms(), csi={"driver": "file.csi.azure.com", "volumeHandle": "share"}),
            aks.volume("local", split_terms(), csi=None, local={"path": "/mnt"}),
            zrs("skipped", labels={"zonefix/skip": "true"}),
        ],
    )
    def test_other_volumes_are_untouched(self, plane, volume):
        stored = plane.create(volume)
        assert volume_terms(stored) == split_terms()
        assert "annotations" not in stored["metadata"]

    @pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client", "server"])
    def test_one_manifest_applies_three_times(self, plane, flags):
        volume = zrs(f"applied-{len(flags)}")
        for _ in range(3):
            plane.kubectl("apply", *flags, "-f", "-", stdin=json.dumps(volume))
            assert volume_terms(plane.get(volume)) == MERGED

    def test_an_affinity_that_is_set_later_is_merged(self, plane):
        volume = plane.create(aks.volume("unset", None))
        assert volume_terms(plane.patch(volume, {"spec": zrs("unset")["spec"]})) == MERGED

    def test_our_annotation_never_takes_a_volume_over_the_size_limit(self, plane):
        full = zrs("full", annotations={"a": "x" * (256 * 1024 - 1)})
        assert volume_terms(plane.create(full)) == MERGED


def test_volumes_from_before_the_webhook_stay_editable_and_never_reach_it(plane):
    volume = zrs("old")
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(volume))
    with stand_in(plane) as webhook:
        plane.kubectl("label", "pv", "old", "team=data")
        plane.kubectl("apply", "-f", "-", stdin=json.dumps(volume))
        plane.kubectl("apply", "--server-side", "-f", "-", stdin=json.dumps(volume))
        plane.patch(volume, {"spec": {"capacity": {"storage": "16Gi"}}})
        claim = plane.create(aks.claim("old", "old"))
        wait_for(lambda: plane.get(claim)["status"]["phase"] == "Bound", "the claim to bind")
        assert volume_terms(plane.get(volume)) == split_terms()
        plane.delete(claim)
        plane.delete(volume)
        wait_for(lambda: not plane.exists(volume), "the volume to go")

        plane.create(aks.volume("lrs", [term("eastus2-1")], "Premium_LRS"))
        assert webhook.calls == []
        plane.create(zrs("new"))
        assert [call["name"] for call in webhook.calls] == ["new"]


def test_the_beta_keys_of_an_old_volume_can_still_be_renamed(plane):
    volume = plane.create(aks.volume("beta", split_terms(BETA_KEY)))
    renamed = aks.volume("beta", split_terms(STANDARD_KEY))
    with installed(plane, {"ZONEFIX_RULES": "pv-affinity-change=deny"}):
        assert volume_terms(plane.patch(volume, {"spec": renamed["spec"]})) == split_terms(STANDARD_KEY)
