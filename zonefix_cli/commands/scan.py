import typer

from zonefix_cli import options
from zonefix_cli.errors import CommandError
from zonefix_cli.render.advice import BEFORE_COMMAND, print_advice, print_labelled, shell_for
from zonefix_cli.render.findings import SEVERITY_COLOURS, exit_status, subject, tally
from zonefix_cli.render.terminal import counted, plain, print_json, styled
from zonefix_cli.sources.load import connect, finish, gaps, load, require
from zonefix_cluster import kinds
from zonefix_cluster.geography import shown
from zonefix_cluster.owners import Owner
from zonefix_cluster.scan import Overview, Scan, scan
from zonefix_cluster.state import Cluster
from zonefix_cluster.words import listed
from zonefix_core import labels
from zonefix_core.documents import Json
from zonefix_core.offline import Report
from zonefix_function.settings import read_policy

_WANTED = (*kinds.PLACEMENT, kinds.WEBHOOKS)
_CHECKED = (kinds.POD, kinds.VOLUME, kinds.STORAGE_CLASS, kinds.NODE_POOL, kinds.WEBHOOKS)
_MOST_LISTED = 10


def run(
    namespace: options.Namespace = None,
    _all: options.AllNamespaces = False,
    file: options.From = None,
    disks: options.DiskFiles = None,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Find the zone risks in a cluster.

    It only reads. Exit status 1 means an error or a warning. With -n, a volume counts as being where its claim is.
    """
    policy = options.from_environment(read_policy)
    cluster = load(_WANTED, connect(file, kubeconfig, context), file, disks, karpenter_version)
    if not any(map(cluster.knows, (*_CHECKED, *kinds.WORKLOADS))):
        if cluster.refused:
            require(cluster, kinds.POD)
        raise CommandError(f"{file}: it has no pods, workloads, volumes or classes")
    result = scan(cluster, policy, shell_for(kubeconfig, context, file, disks), namespace)
    missing = gaps(cluster, _WANTED)
    if output is options.Format.JSON:
        print_json(_document(result) | {"incomplete": missing})
    else:
        _print_overview(result.overview, cluster)
        _print_findings(result.findings)
        _print_safe([each.workload for each in result.vouches if not each.obstacle])
        scope = f" in namespace {namespace}" if namespace else ""
        print(plain(f"{'Incomplete' if missing else 'Done'}: {tally(result.findings)}{scope}."))
    raise typer.Exit(finish(cluster, _WANTED, exit_status(result.findings)))


def _document(result: Scan) -> Json:
    overview = result.overview
    return {
        "cluster": {
            "nodes": {shown(zone): count for zone, count in overview.nodes.items()},
            "karpenter": overview.karpenter
            and {"version": overview.karpenter.name, "assumed": overview.karpenter.assumed},
            "needs": list(overview.needs),
        },
        "findings": [each._asdict() for each in result.findings],
        "can_be_zonal": [each.workload._asdict() for each in result.vouches if not each.obstacle],
    }


def _print_overview(overview: Overview, cluster: Cluster) -> None:
    lines = [
        (
            "Nodes",
            ", ".join(f"{count:,} {f'in {zone}' if zone else 'non-zonal'}" for zone, count in overview.nodes.items()),
        )
    ]
    if not cluster.count(kinds.NODE):
        lines = [("Nodes", "none" if cluster.knows(kinds.NODE) else "unknown")]
    if karpenter := overview.karpenter:
        pools = counted(overview.pools, "NodePool") if cluster.knows(kinds.NODE_POOL) else "unknown NodePools"
        lines.append(("Karpenter", f"{karpenter.name} ({karpenter.source}), {pools}"))
    else:
        lines.append(("Karpenter", "not found"))
    if overview.disk_volumes:
        checked = f"{overview.recorded_disks:,} checked against Azure's record"
        hint = "add --disks to check them against Azure's record"
        lines.append(("Disks", f"{counted(overview.disk_volumes, 'volume')}; {checked if cluster.disks else hint}"))
    if overview.webhooks is not None:
        lines.append(("Webhook", listed(overview.webhooks) or "not installed"))
    needs = [f"{rule}: {why}" for rule, why in overview.needs.items()] or ["no admission rule, as it stands"]
    lines += [("" if place else "Needs", text) for place, text in enumerate(needs) if cluster.knows(kinds.NODE)]
    if unseen := [kind.resource for kind in _CHECKED if not cluster.knows(kind)]:
        lines.append(("Not seen", ", ".join(unseen)))
    for label, text in lines:
        print_labelled(label, text, indent=0, width=11)
    print()


def _print_findings(findings: list[Report]) -> None:
    """One entry for each rule. Within it, objects with the same fault are named together."""
    groups: dict[tuple[str, str], dict[str, list[Report]]] = {}
    for each in findings:
        # Advice is the same if it differs only in the object's name and in its command.
        advice = BEFORE_COMMAND.split(each.remedy, maxsplit=1)[0].replace(f"{each.kind} {each.name},", "")
        groups.setdefault((each.rule, each.severity), {}).setdefault(each.message + advice, []).append(each)
    for (rule, severity), variants in groups.items():
        total = sum(map(len, variants.values()))
        print(f"{styled(f'{rule} ({severity})', SEVERITY_COLOURS[severity])}  {counted(total, 'finding')}")
        shown_variants = sorted(variants.values(), key=len, reverse=True)[:_MOST_LISTED]
        for place, alike in enumerate(shown_variants, 1):
            print_labelled("", _subjects(alike), width=0)
            print_labelled("", alike[0].message, indent=4, width=0)
            if place == len(shown_variants) or shown_variants[place][0].remedy != alike[0].remedy:
                _print_fix(alike)
        _end_list(total - sum(map(len, shown_variants)))


def _subjects(alike: list[Report]) -> str:
    if len(alike) == 1 or any(each.kind != alike[0].kind or each.namespace for each in alike):
        return listed(map(subject, alike))
    return listed([subject(alike[0]), *(each.name for each in alike[1:])])


def _print_safe(workloads: list[Owner]) -> None:
    if workloads:
        print(f"Can safely take the pod label {labels.ZONAL}=true:")
        for each in workloads[:_MOST_LISTED]:
            print(plain(f"  {each.kind}/{each.name} in {each.namespace}"))
        _end_list(len(workloads[_MOST_LISTED:]))


def _end_list(unlisted: int) -> None:
    print(f"  and {unlisted:,} more, which -o json lists\n" if unlisted else "")


def _print_fix(alike: list[Report]) -> None:
    differs = any(each.remedy != alike[0].remedy for each in alike)
    print_advice("fix:", alike[0].remedy, indent=4, width=5, aside=" (here for the first)" * differs)
