"""What people do between a run that was cut short and the next: to the owner, the namespace and the journal."""

import pytest

from tests.operations.hooks import after_write, kill, refusal
from tests.operations.migrate.stages import CLAIM, CLAIM_DELETED, COMMAND, COPIED, SNAPSHOTTED, UNDO
from tests.operations.namespace_lab import APPLY, TO_ZRS, claim_spec
from tests.operations.runs import each_at_once, invoke, run
from zonefix_cluster.operations.migrate import swapping
from zonefix_core.documents import dig

pytestmark = pytest.mark.usefixtures("hooked")

OWNING = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}
MARKS = ("migrating", "migration-source", "migration-reclaim-policy", "finish")


def owners(obj):
    return [each["uid"] for each in obj["metadata"].get("ownerReferences", ())]


def orphan(lab, workload):
    lab.plane.kubectl("-n", lab.namespace, "delete", "statefulset", "db", "--cascade=orphan")
    return lambda: lab.create("apps/v1", "StatefulSet", "db", spec=workload["spec"])


def killed_in_the_gap(lab):
    assert run(lab, *COMMAND, around=after_write(*CLAIM_DELETED, kill)) is None
    lab.wait(lambda: CLAIM not in lab.claims(), "the claim to go")


def hiding_owners(request, send):
    """As for an operator's resource that the user may not read."""
    return refusal(403) if request.path == "/apis/apps/v1" else send()


def test_a_claim_never_names_an_owner_that_was_made_again_in_the_gap(new_lab, monkeypatch):
    monkeypatch.setattr(swapping, "COLLECTOR_SECONDS", 5)

    def scenario(case):
        command, sku, options = case
        lab = new_lab()
        workload = lab.stateful_set(**OWNING)
        lab.wait(lambda: owners(lab.claims()[CLAIM]), "the claim's owner")
        killed_in_the_gap(lab)
        new_owner = orphan(lab, workload)()["metadata"]["uid"]

        assert run(lab, *command, **options).status == 0

        lab.assert_settled(CLAIM, sku)
        lab.wait(lambda: owners(lab.claims()[CLAIM]) == [new_owner], "the new StatefulSet to adopt the claim")

    unreadable = {"around": hiding_owners}
    each_at_once(scenario, [(UNDO, "Premium_LRS", {}), (COMMAND, "Premium_ZRS", {}), (UNDO, "Premium_LRS", unreadable)])


def test_a_living_owner_is_kept_though_it_cannot_be_read(lab, monkeypatch):
    monkeypatch.setattr(swapping, "COLLECTOR_SECONDS", 0.5)
    workload = lab.stateful_set(**OWNING)
    lab.wait(lambda: owners(lab.claims()[CLAIM]), "the claim's owner")
    made = []

    def around(request, send):
        if request.does("POST", "persistentvolumeclaims", CLAIM):
            made.append(owners(request.body))
        return hiding_owners(request, send)

    assert (run(lab, *COMMAND, around=around).status, made) == (0, [[workload["metadata"]["uid"]]])


def test_the_same_command_finishes_while_its_workload_is_deleted(lab):
    workload = lab.stateful_set()
    killed_in_the_gap(lab)
    make_again = orphan(lab, workload)

    assert run(lab, *COMMAND).statuses == {CLAIM: "done"}

    make_again()
    lab.assert_settled(CLAIM, "Premium_ZRS")


def follow_the_lost_journal_steps(lab, source):
    """As the manual gives them, for a claim that is absent."""
    kubectl, names = lab.plane.kubectl, [each["metadata"]["name"] for each in lab.volumes()]
    for other in set(names) - {source}:
        kubectl("patch", "pv", other, "-p", '{"spec":{"claimRef":{"uid":"withdrawn"}}}')
        kubectl("annotate", "pv", other, "--overwrite", "zonefix/left-behind=unverified")
    kubectl("patch", "pv", source, "-p", '{"spec":{"claimRef":{"uid":null,"resourceVersion":null}}}')
    lab.lift_holds()
    lab.wait_until_running(1)
    kubectl("patch", "pv", source, "-p", '{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}')
    kubectl("annotate", "pv", *names, *(f"zonefix/{mark}-" for mark in MARKS))


def test_a_journal_that_turns_up_again_leaves_a_later_migration_alone(new_lab):
    def scenario(case):
        command, is_second_cut_short = case
        lab = new_lab()
        lab.stateful_set()
        source, first = lab.volume(CLAIM)["metadata"]["name"], lab.journal
        killed_in_the_gap(lab)
        follow_the_lost_journal_steps(lab, source)
        second = lab.journal = first.with_name(f"{first.name}-second")
        if is_second_cut_short:
            killed_in_the_gap(lab)
        else:
            assert run(lab, *COMMAND).status == 0
        lab.journal, writes = first, []

        result = run(lab, *command, around=lambda request, send: writes.append(request.is_write) or send())

        assert not any(writes)
        assert "delete" not in result.claims[CLAIM]["reason"].replace("deleted", "")
        lab.journal = second
        assert run(lab, *COMMAND).status == 0
        lab.assert_settled(CLAIM, "Premium_ZRS")
        return result.status

    assert each_at_once(scenario, [(COMMAND, False), (UNDO, False), (COMMAND, True)]) == [0, 1, 1]


def test_a_claim_that_is_replaced_after_backing_out_is_no_success(lab):
    lab.deployment()
    command, old = ("pvc/files", *TO_ZRS, *APPLY), lab.volume("files")
    assert run(lab, *command, around=after_write(*COPIED, kill)) is None

    def replace_claim(_):
        lab.plane.patch(old, {"spec": {"persistentVolumeReclaimPolicy": "Retain"}})
        lab.plane.delete(lab.claims()["files"])
        lab.wait(lambda: "files" not in lab.claims(), "the claim to go")
        spec = claim_spec(old["spec"]["storageClassName"])
        lab.wait(
            lambda: lab.plane.send("POST", claims, {"metadata": {"name": "files"}, "spec": spec}).status == 201, ""
        )

    claims = f"/api/v1/namespaces/{lab.namespace}/persistentvolumeclaims"
    lab.plane.patch(lab.items("deployments", "/apis/apps/v1")["web"], {"spec": {"replicas": 0}})
    hook = after_write("DELETE", "validatingadmissionpolicies", "", replace_claim)
    result = run(lab, *command, "--undo", around=hook)

    lab.forgive("an empty disk")
    assert (result.status, "may have an EMPTY disk" in result.claims["files"]["reason"]) == (2, True)


def test_a_deleted_namespace_leaves_no_hold_and_no_unlisted_disk_and_blocks_no_other(new_lab):
    def scenario(write):
        lab, other = new_lab(), new_lab()
        lab.stateful_set()
        other.stateful_set()
        other.journal = lab.journal
        assert run(lab, *COMMAND, around=after_write(*write, kill)) is None
        lab.plane.request("DELETE", f"/api/v1/namespaces/{lab.namespace}")

        assert run(other, *COMMAND).status == 0
        result = run(lab, *COMMAND)

        assert (result.status, lab.holds()) == (2, [])
        assert f"namespace {lab.namespace} has been deleted" in result.claims[CLAIM]["reason"]
        assert "EMPTY" not in result.claims[CLAIM]["reason"]
        lab.wait(lambda: {each["status"]["phase"] for each in lab.volumes()} == {"Released"}, "Released volumes")
        assert not any(dig(each, "metadata", "annotations", "zonefix/migrating") for each in lab.volumes())
        scanned = invoke(["scan", "--kubeconfig", str(lab.plane.kubeconfig)])  # It keeps each thread's output apart.
        listed = {each["name"] for each in scanned.output["findings"]}
        assert [each["metadata"]["name"] in listed for each in lab.volumes()] == [True] * len(lab.volumes())
        assert "zonefix: " not in run(other, *COMMAND).stderr
        lab.forgive_snapshots_of_deleted_namespace()

    each_at_once(scenario, [SNAPSHOTTED, CLAIM_DELETED])


def test_a_namespace_that_is_deleted_under_a_live_run_does_not_take_the_disk(lab):
    lab.stateful_set()
    old = lab.volume(CLAIM)

    def delete(_):
        lab.plane.request("DELETE", f"/api/v1/namespaces/{lab.namespace}")

    result = run(lab, *COMMAND, around=after_write(*SNAPSHOTTED, delete))

    assert (result.status, lab.holds()) == (2, [])
    lab.wait(lambda: not lab.claims(), "the claim to go")
    (kept,) = (each for each in lab.volumes() if each["metadata"]["name"] == old["metadata"]["name"])
    assert kept["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    assert old["metadata"]["name"] in lab.zonefix("scan").stdout
    lab.forgive_snapshots_of_deleted_namespace()
