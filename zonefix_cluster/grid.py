"""A pod's constraints against the zones."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from zonefix_cluster.case import Case
from zonefix_cluster.geography import NON_ZONAL
from zonefix_cluster.places import Mask


class Cell(NamedTuple):
    allows: bool
    text: str = ""  # In place of a plain yes or no.


class Row(NamedTuple):
    label: str
    cells: list[Cell]


class Grid(NamedTuple):
    zones: list[str]
    rows: list[Row]


def grid(case: Case) -> Grid:
    places = case.places
    # A ZRS volume names a fourth zone in every region. A column is for a zone that exists, or that is all it has.
    real = {*places.geography.zones, *places.zones_of(places.everywhere)}
    zones = set(real)
    for allowed in (case.own_zones, *map(case.declared_zones, case.needs.found)):
        zones |= allowed if allowed.isdisjoint(real) else set()
    zones.update(need.disk.zone for need in case.needs.found if need.disk and not need.disk.is_zrs)
    columns = [zone for zone in case.all_zones if zone in zones] or [NON_ZONAL]
    return Grid(columns, list(_rows(case, columns)))


def _rows(case: Case, zones: list[str]) -> Iterator[Row]:
    places = case.places

    def among(label: str, allowed: Container[str]) -> Row:
        return Row(label, [Cell(zone in allowed) for zone in zones])

    def unless_closed(label: str, mask: Mask) -> Row:
        """A zone with no place at all is not this constraint's doing."""
        considered = [places.in_zone(zone) & case.open or places.in_zone(zone) for zone in zones]
        return Row(label, [Cell(not there or bool(there & mask)) for there in considered])

    for need in case.needs.found:
        yield among(
            f"{need}{' (no affinity)' * (need.noun == 'volume' and not need.zone_terms)}", case.declared_zones(need)
        )
        if places.nodes and (stale := case.model.storage.stale_keys(need)) and all(stale):
            yield among("  nodes with its label key", ())
        if need.selected != need.allows and not places.karpenter.reads_all_terms and len(need.terms) > 1:
            yield among("  as Karpenter reads it", places.geography.allowed(need.terms[:1], zones))
        if need.disk:
            yield among(f"  its disk in Azure ({need.disk.sku})", set(filter(need.disk.attaches_in, zones)))
    if case.node_name:
        place = places.index.get(case.node_name)
        yield among(f"node {case.node_name}", () if place is None else (places.zones[place],))
        return
    if case.own_zones != set(case.all_zones):
        yield among("the pod's selectors", case.own_zones)
    for spread in case.spreads:
        if not spread.is_zonal:
            yield unless_closed(f"spread over {spread.key}", spread.allows())
            continue
        row = unless_closed(f"zone spread, maxSkew {spread.max_skew}", spread.allows())
        by_domain = places.domains(spread.key)
        for column, zone in enumerate(zones):
            have = sum(count for each, count in spread.tally.counts.items() if by_domain[each] & places.in_zone(zone))
            allows = row.cells[column].allows
            row.cells[column] = Cell(allows, f"{'yes' if allows else '-'} (has {have:,})")
        yield row
    for label, mask in (("anti-affinity", case.by_anti_affinity()), ("pod affinity", case.by_pod_affinity())):
        if mask != places.everywhere:
            yield unless_closed(label, mask)
    if places.nodes:
        yield Row("nodes open to it", [_nodes(case, places.in_zone(zone) & places.existing) for zone in zones])
    if places.pools:
        pools = [case.pool_names(case.open & places.in_zone(zone)) for zone in zones]
        yield Row("NodePools that suit it", [Cell(bool(names), _first_of(names)) for names in pools])


def _nodes(case: Case, nodes: Mask) -> Cell:
    if not (opened := nodes & case.open):
        return Cell(False, f"- (0 of {nodes.bit_count():,})" if nodes else "")
    fits = bool(case.with_room(opened))
    return Cell(fits, f"{opened.bit_count():,}" if fits else f"- ({opened.bit_count():,} full)")


def _first_of(names: list[str]) -> str:
    return "".join(names) if len(names) < 2 else f"{names[0]} +{len(names) - 1}"
