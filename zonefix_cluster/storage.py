"""Where a pod's volumes, and the classes of its unbound claims, let it run."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import NamedTuple, cast

from zonefix_cluster import kinds
from zonefix_cluster.disks import Disk
from zonefix_cluster.fields import DEFAULT_CLASS, SELECTED_NODE
from zonefix_cluster.geography import REGION_KEY
from zonefix_cluster.kinds import Kind
from zonefix_cluster.owners import Owner
from zonefix_cluster.places import Mask, Places, union
from zonefix_cluster.state import (
    Cluster,
    claim_name,
    condition,
    is_terminating,
    labels_of,
    name_of,
    namespace_of,
    phase_of,
)
from zonefix_core.azure_disk import class_sku, is_disk_class, is_disk_volume, is_zrs, sku_hint
from zonefix_core.documents import Json, dig
from zonefix_core.selectors import (
    NAME_FIELD,
    expressions,
    is_empty,
    keys_of,
    requiring,
    satisfies,
    volume_terms,
    with_requirement,
)
from zonefix_core.views import Requirement, Term
from zonefix_core.zones import BETA_KEY, STABLE_KEYS, STANDARD_KEY, ZONE_KEYS

_TOPOLOGY_LABELS = (STANDARD_KEY, REGION_KEY, BETA_KEY, "failure-domain.beta.kubernetes.io/region")
_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_NOWHERE: list[Term] = [{}]


class Need(NamedTuple):
    """One volume of a pod, or one claim that will get a volume."""

    noun: str  # "volume", "claim" or "inline disk".
    name: str
    terms: list[Term]
    source: Json  # The volume, or the class of an unbound claim.
    selected: Mask  # Where kube-scheduler allows it.
    allows: Mask  # The same, less the offers that this Karpenter wouldn't match to it.
    disk: Disk | None = None

    def __str__(self) -> str:
        return f"{self.noun} {self.name}"

    @property
    def zone_terms(self) -> list[Term]:
        """Its terms, and what a volume's own labels add to them."""
        return with_all(self.terms, label_requirements(self.source) if self.noun == "volume" else [])

    @property
    def zone_is_unknown(self) -> bool:
        """Whether it is an Azure disk of which nothing says where it can attach."""
        names_zones = not keys_of(self.zone_terms).isdisjoint(ZONE_KEYS)
        return is_disk_volume(self.source) and not (self.disk or names_zones or is_zrs(self.sku))

    @property
    def sku(self) -> str:
        if self.noun == "claim":
            return class_sku(self.source) if is_disk_class(self.source) else ""
        return self.disk.sku if self.disk else sku_hint(self.source)


class Needs(NamedTuple):
    found: list[Need]
    blockers: list[str]  # What keeps the pod from running anywhere.
    unknowns: list[str]  # What the input lacks.


def with_all(terms: list[Term], requirements: Iterable[Requirement]) -> list[Term]:
    for each in requirements:
        terms = cast(list[Term], with_requirement(terms, "matchExpressions", each))
    return terms


def label_requirements(volume: Json) -> list[Requirement]:
    """kube-scheduler also holds a volume to the zone and region in its own labels, as old volumes have."""
    labels = labels_of(volume)
    return [requiring(key, *labels[key].split("__")) for key in _TOPOLOGY_LABELS if labels.get(key)]


def waits_for_pod(storage_class: Json) -> bool:
    return storage_class.get("volumeBindingMode") == "WaitForFirstConsumer"


class Storage:
    def __init__(self, cluster: Cluster, places: Places) -> None:
        self._cluster = cluster
        self._places = places
        self._masks: dict[str, tuple[Mask, Mask]] = {}

    def needs(self, pod: Json, *, replaced: bool = False) -> Needs:
        """With `replaced`, those of the pod that would take this one's place, whose ephemeral volumes are new."""
        needs = Needs([], [], [])
        for entry in pod["spec"].get("volumes", ()):
            if replaced and "ephemeral" in entry:
                self.add_new_claim(needs, entry.get("name", ""), entry["ephemeral"].get("volumeClaimTemplate", {}))
            elif name := claim_name(pod, entry):
                self._add_claim(needs, name, pod)
            elif "azureDisk" in entry:
                needs.found.append(self._need("inline disk", entry.get("name", ""), [], {"spec": entry}))
        return needs

    def of_volume(self, volume: Json) -> Need:
        need = self._need("volume", name_of(volume), volume_terms(volume), volume)
        if "labels" in volume["metadata"] and (more := label_requirements(volume)):
            mask = self._meeting_labels(more)
            return need._replace(selected=need.selected & mask, allows=need.allows & mask)
        return need

    def add_new_claim(self, needs: Needs, name: str, template: Json) -> None:
        """A claim that would be made from a template."""
        class_name = dig(template, "spec", "storageClassName")
        storage_class = self._default_class if class_name is None else self.class_named(class_name)
        if storage_class:
            needs.found.append(self._need("claim", name, self._class_terms(storage_class), storage_class))
        else:
            self._add_absent(needs, kinds.STORAGE_CLASS, f"the storage class of claim {name}")

    def kept_for(self, workload: Owner) -> list[Json]:
        """The volumes of a StatefulSet's claims, those of replicas that were scaled away included."""
        return (
            self._by_stateful_set.get((workload.namespace, workload.name), []) if workload.kind == "StatefulSet" else []
        )

    def class_named(self, name: str | None) -> Json | None:
        return self._cluster.get(kinds.STORAGE_CLASS, name or "")

    def _add_claim(self, needs: Needs, name: str, pod: Json) -> None:
        cluster = self._cluster
        if (claim := cluster.get(kinds.CLAIM, name, namespace_of(pod))) is None:
            # A dump may hold only some claims, and a claim can't be deleted from under a pod that has a node.
            is_gone = kinds.CLAIM.name in cluster.listed and not pod["spec"].get("nodeName")
            if is_gone or f'"{name}" not found' in condition(pod, "PodScheduled").get("message", ""):
                needs.blockers.append(f"claim {name} does not exist")
            else:
                why = "the input lacks it" if cluster.knows(kinds.CLAIM) else cluster.why_unknown(kinds.CLAIM)
                needs.unknowns.append(f"it needs claim {name}, and {why}")
            return
        if is_terminating(claim):
            needs.blockers.append(f"claim {name} is being deleted")
        if not (volume_name := dig(claim, "spec", "volumeName")):
            self._add_unbound(needs, claim)
        elif volume := self._cluster.get(kinds.VOLUME, volume_name):
            needs.found.append(self.of_volume(volume))
            if phase_of(claim) in ("Pending", "Lost"):
                needs.blockers.append(f"claim {name} is {phase_of(claim)}, and not bound to volume {volume_name}")
        elif phase_of(claim) not in ("Pending", "Lost") and self._cluster.knows(kinds.VOLUME):
            needs.unknowns.append(f"claim {name} is bound to volume {volume_name}, which the input lacks")
        else:
            self._add_absent(needs, kinds.VOLUME, f"volume {volume_name} of claim {name}")

    def _add_unbound(self, needs: Needs, claim: Json) -> None:
        name, class_name = name_of(claim), dig(claim, "spec", "storageClassName")
        storage_class = self.class_named(class_name)
        if class_name and storage_class is None:
            self._add_absent(needs, kinds.STORAGE_CLASS, f"class {class_name} of claim {name}")
        elif storage_class is None or not waits_for_pod(storage_class):
            needs.blockers.append(f"claim {name} has no volume yet, and must get one before the pod gets a node")
        else:
            terms = self._class_terms(storage_class)
            if node := dig(claim, "metadata", "annotations", SELECTED_NODE):  # Its disk is being made for that node.
                terms = [{"matchFields": [requiring(NAME_FIELD, node)]}]
            if terms is _NOWHERE:
                needs.blockers.append(f"claim {name} waits for a volume of class {class_name}, and none is Available")
            else:
                needs.found.append(self._need("claim", name, terms, storage_class))

    def _add_absent(self, needs: Needs, kind: Kind, what: str) -> None:
        if self._cluster.knows(kind):
            needs.blockers.append(f"{what} does not exist")
        else:
            needs.unknowns.append(f"it needs {what}, and {self._cluster.why_unknown(kind)}")

    def _class_terms(self, storage_class: Json) -> list[Term]:
        if storage_class.get("provisioner") == _NO_PROVISIONER:
            spare = self._spare_terms.get(name_of(storage_class))
            return _NOWHERE if spare is None else [term for terms in spare for term in terms] if all(spare) else []
        return [
            {
                "matchExpressions": [
                    requiring(each["key"], *each.get("values", ())) for each in term.get("matchLabelExpressions", ())
                ]
            }
            for term in storage_class.get("allowedTopologies", ())
        ]

    def _need(self, noun: str, name: str, terms: list[Term], source: Json) -> Need:
        if (masks := self._masks.get(key := repr(terms))) is None:
            places = self._places
            selected = places.selected(terms)
            read = terms if places.karpenter.reads_all_terms else terms[:1]
            masks = self._masks[key] = selected, selected & places.understood(read)
        return Need(noun, name, terms, source, *masks, self._cluster.disks.of(source))

    def _meeting_labels(self, requirements: Iterable[Requirement]) -> Mask:
        places = self._places
        mask = places.everywhere
        for each in requirements:
            key = each.get("key") or ""
            by_stable_key = places.selected([{"matchExpressions": [{**each, "key": STABLE_KEYS.get(key, key)}]}])
            mask &= places.selected([{"matchExpressions": [each]}]) | by_stable_key & ~places.may_have(key)
        return mask | places.everywhere & ~union(map(places.may_have, _TOPOLOGY_LABELS))

    def stale_keys(self, need: Need) -> list[set[str]]:
        """For each term, the label keys that it needs and that no node has or will have."""
        return [
            {
                key
                for each in expressions(term)
                if not self._places.may_have(key := each.get("key") or "") and not satisfies(None, each)
            }
            for term in need.terms
            if not is_empty(term)
        ]

    @cached_property
    def _by_stateful_set(self) -> Mapping[tuple[str, str], list[Json]]:
        """A claim is named TEMPLATE-SET-ORDINAL, and either of the first two may have hyphens."""
        volumes: dict[tuple[str, str], list[Json]] = {}
        for claim in self._cluster.all(kinds.CLAIM):
            *parts, ordinal = name_of(claim).split("-")
            if ordinal.isdigit() and (volume := self._cluster.get(kinds.VOLUME, dig(claim, "spec", "volumeName"))):
                for start in range(1, len(parts)):
                    volumes.setdefault((namespace_of(claim), "-".join(parts[start:])), []).append(volume)
        return volumes

    @cached_property
    def _default_class(self) -> Json | None:
        marked = [
            each
            for each in self._cluster.all(kinds.STORAGE_CLASS)
            if dig(each, "metadata", "annotations", DEFAULT_CLASS) == "true"
        ]
        return max(marked, key=lambda each: each["metadata"].get("creationTimestamp", ""), default=None)

    @cached_property
    def _spare_terms(self) -> Mapping[str, list[list[Term]]]:
        spare: dict[str, list[list[Term]]] = {}
        for volume in self._cluster.all(kinds.VOLUME):
            if phase_of(volume) == "Available":
                spare.setdefault(dig(volume, "spec", "storageClassName"), []).append(volume_terms(volume))
        return spare
