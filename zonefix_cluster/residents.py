"""Which pods are where, indexed so that no question looks at every pod."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from zonefix_cluster import kinds
from zonefix_cluster.places import Mask, Places
from zonefix_cluster.state import Cluster, is_finished, labels_of, name_of, namespace_of
from zonefix_core.documents import Json, dig
from zonefix_core.selectors import HOSTNAME_KEY, label_selector_matches

Keys = tuple[str, ...]
Values = tuple[str | None, ...]
_ANY_NAMESPACE = "*"


def neighbour_terms(pod: Json, field: str) -> list[Json]:
    """The required terms under `podAffinity` or `podAntiAffinity`."""
    if "affinity" not in pod["spec"]:
        return []
    return dig(pod["spec"]["affinity"], field, "requiredDuringSchedulingIgnoredDuringExecution") or []


def _exact_labels(selector: Json) -> tuple[Keys, Values]:
    """The labels whose one value a selector fixes, by which its pods can be looked up."""
    exact = dict(selector.get("matchLabels", ()))
    for each in selector.get("matchExpressions", ()):
        if each["operator"] == "In" and len(each.get("values", ())) == 1:
            exact[each["key"]] = each["values"][0]
    return tuple(exact), tuple(exact.values())


class Tally:
    """How many of some pods are in each domain of a topology key. It follows the pods as they settle."""

    def __init__(self, places: Places, key: str, counted: Mask) -> None:
        self.counts: dict[str, int] = {}
        self.occupied: Mask = 0  # The places whose domain has any.
        self._places, self._key, self._counted = places, key, counted
        if key == HOSTNAME_KEY:
            self._counted &= places.existing  # An offer is a new host each time.

    def add(self, place: int) -> None:
        if self._counted >> place & 1 and (domain := self._places.labels[place].get(self._key)) is not None:
            self.counts[domain] = self.counts.get(domain, 0) + 1
            self.occupied |= self._places.domains(self._key)[domain]


class _Repellent(NamedTuple):
    """An anti-affinity term, and the pods that have it."""

    term: Json
    namespace: str
    pods: list[Json]


class Residents:
    def __init__(self, cluster: Cluster, places: Places) -> None:
        self._cluster = cluster
        self._places = places
        self._by_namespace: dict[str, list[Json]] = {}
        self._place_of: dict[int, int] = {}
        self.on_node: list[list[Json]] = [[] for _ in places.nodes]
        alive = {name: place for name, place in places.index.items() if not places.failed >> place & 1}
        for pod in cluster.all(kinds.POD):
            if not is_finished(pod):
                self._by_namespace.setdefault(pod["metadata"]["namespace"], []).append(pod)
                if (place := alive.get(pod["spec"].get("nodeName"))) is not None:
                    self._place_of[id(pod)] = place
                    self.on_node[place].append(pod)
        self._by_labels: dict[tuple[str, Keys], dict[Values, list[Json]]] = {}
        self._tallies: dict[object, Tally] = {}
        self._followers: dict[int, list[Tally]] = {}

    def settle(self, pod: Json, place: int) -> None:
        """Put a pod that has no place somewhere."""
        self._place_of[id(pod)] = place
        for tally in self._followers.pop(id(pod), ()):
            tally.add(place)

    def tally(self, identity: object, pods: Iterable[Json], key: str, counted: Mask) -> Tally:
        """`pods` is only read the first time that its `identity` is asked for, so make it lazy."""
        if (tally := self._tallies.get((identity, key, counted))) is None:
            tally = self._tallies[identity, key, counted] = Tally(self._places, key, counted)
            for pod in pods:
                if (place := self._place_of.get(id(pod))) is None:
                    self._followers.setdefault(id(pod), []).append(tally)
                else:
                    tally.add(place)
        return tally

    def matching(self, namespace: str, selector: Json | None) -> Iterator[Json]:
        if selector is None:
            return
        keys, values = _exact_labels(selector)
        if (index := self._by_labels.get((namespace, keys))) is None:
            index = self._by_labels[namespace, keys] = {}
            for pod in self._by_namespace.get(namespace, ()):
                index.setdefault(tuple(map(labels_of(pod).get, keys)), []).append(pod)
        for pod in index.get(values, ()):
            if "matchExpressions" not in selector or label_selector_matches(selector, labels_of(pod)):
                yield pod

    def matching_term(self, term: Json, own_namespace: str) -> Iterator[Json]:
        """The pods that an affinity term of a pod in `own_namespace` is about."""
        for namespace in self._by_namespace if _looks_abroad(term) else (own_namespace,):
            if self._covers(term, own_namespace, namespace):
                yield from self.matching(namespace, term.get("labelSelector"))

    def term_matches(self, term: Json, own_namespace: str, pod: Json) -> bool:
        return self._covers(term, own_namespace, namespace_of(pod)) and label_selector_matches(
            term.get("labelSelector"), labels_of(pod)
        )

    def repelling(self, pod: Json) -> Mask:
        """The places that other pods' anti-affinity closes to this one."""
        closed, labels = 0, labels_of(pod)
        for scope in (namespace_of(pod), _ANY_NAMESPACE):
            for keys, by_values in self._repellents.get(scope, {}).items():
                for each in by_values.get(tuple(map(labels.get, keys)), ()):
                    if self.term_matches(each.term, each.namespace, pod):
                        key = each.term["topologyKey"]
                        closed |= self.tally(id(each), each.pods, key, self._places.everywhere).occupied
        return closed

    @cached_property
    def _repellents(self) -> Mapping[str, Mapping[Keys, Mapping[Values, list[_Repellent]]]]:
        index: dict[str, dict[Keys, dict[Values, list[_Repellent]]]] = {}
        for namespace, pods in self._by_namespace.items():
            for pod in pods:
                for term in neighbour_terms(pod, "podAntiAffinity"):
                    keys, values = _exact_labels(term.get("labelSelector", {}))
                    scope = index.setdefault(_ANY_NAMESPACE if _looks_abroad(term) else namespace, {})
                    alike = scope.setdefault(keys, {}).setdefault(values, [])
                    same = next((each for each in alike if each.term == term and each.namespace == namespace), None)
                    if same is None:
                        alike.append(_Repellent(term, namespace, [pod]))
                    else:
                        same.pods.append(pod)
        return index

    def _covers(self, term: Json, own_namespace: str, namespace: str) -> bool:
        if not _looks_abroad(term):
            return namespace == own_namespace
        found = self._cluster.get(kinds.NAMESPACE, namespace) or {"metadata": {"name": namespace}}
        labels = {**labels_of(found), "kubernetes.io/metadata.name": name_of(found)}
        return namespace in term.get("namespaces", ()) or label_selector_matches(term.get("namespaceSelector"), labels)


def _looks_abroad(term: Json) -> bool:
    return bool(term.get("namespaces")) or "namespaceSelector" in term
