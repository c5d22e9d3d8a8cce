from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from zonefix_cli import options
from zonefix_cli.errors import FINE, PROBLEMS, CommandError
from zonefix_cli.operations.shift_session import WANTED, ShiftSession
from zonefix_cli.render.commands import command_text
from zonefix_cli.render.terminal import counted, print_json, print_table
from zonefix_cli.sources.inputs import Inputs
from zonefix_cli.sources.loaded import require_namespace
from zonefix_cluster.findings import Command
from zonefix_cluster.operations.shift.rebalancing import Balance, RebalanceRun, balance_of
from zonefix_cluster.operations.shift.turns import lanes_of
from zonefix_cluster.operations.targets import TargetError, parse_workload
from zonefix_cluster.scheduling.autoscalers import state_of
from zonefix_cluster.scheduling.state import State
from zonefix_cluster.snapshot import kinds
from zonefix_cluster.snapshot.cluster import Cluster
from zonefix_cluster.snapshot.objects import Reference, name_of
from zonefix_cluster.snapshot.owners import is_aks_own
from zonefix_cluster.snapshot.workloads import Group, top_owner
from zonefix_cluster.wording import full_name, listed
from zonefix_core.documents import Json, quote

_TARGETS = "deployment/NAME, statefulset/NAME or another KIND/NAME, in -n. By default, every workload but AKS's own."


def run(
    targets: Annotated[list[str] | None, typer.Argument(metavar="[TARGET...]", help=_TARGETS)] = None,
    apply: Annotated[bool, typer.Option("--apply", help="Evict the pods, rather than only plan that.")] = False,
    timeout: options.EvictionTimeout = 300,
    namespace: options.Namespace = None,
    _all: options.AllNamespaces = False,
    files: options.FromPaths = None,
    disks: options.DiskFiles = None,
    aks: options.AksFile = None,
    azure: options.Azure = False,
    karpenter_version: options.KarpenterVersion = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
    output: options.Output = options.Format.TEXT,
) -> None:
    """Even out each workload's zones, by evicting the fewest pods.

    It takes one pod of a workload at a time, under its budget, and stops for a workload at the first replacement that
    lands no better. Exit status 1 means that a workload is uneven, or that it stopped early for one.

    \b
    Example:
      zonefix rebalance
      zonefix rebalance deployment/web -n shop --apply
    """
    if files and apply:
        raise CommandError("--apply needs a cluster, so it can't go with --from")
    inputs = Inputs(files, disks, aks, azure, karpenter_version, kubeconfig, context)
    loaded = inputs.load(WANTED)
    loaded.require(kinds.NODE, kinds.POD, *[kinds.BUDGET] * apply)
    require_namespace(loaded.cluster, namespace)
    chosen = _chosen(loaded.cluster, targets or (), namespace)
    state = state_of(loaded.cluster)
    balances = [each for each in _balances(state, chosen) if not each.is_even]
    uneven, stopped = frozenset(each.group.reference for each in balances), {}
    if apply and inputs.client and uneven:
        session = ShiftSession(inputs.client, state)
        stopped = dict(session.rebalance(RebalanceRun(timeout, groups=uneven)).stopped)
        balances = _balances(session.state, uneven)
    if output is options.Format.JSON:
        print_json({"applied": apply, "workloads": [_row(each, stopped) for each in balances]} | loaded.json())
    else:
        loaded.print_opening(inputs.flags)
        _print(balances, stopped, len(chosen), is_applied=apply)
        if not apply and any(each.moves for each in balances):
            arguments = ("rebalance", *(targets or ()), *(("-n", namespace) if namespace else ()), "--apply")
            print(f"Next: {command_text(Command('zonefix', arguments, reads_inputs=False), inputs.flags)}")
    raise typer.Exit(loaded.finish(PROBLEMS if stopped or not all(each.is_even for each in balances) else FINE))


def _groups(cluster: Cluster) -> list[Group]:
    return [group for lane in lanes_of(cluster) for group in lane.groups if group.pods]


def _chosen(cluster: Cluster, targets: Sequence[str], namespace: str | None) -> frozenset[Reference]:
    groups = [each for each in _groups(cluster) if namespace in (None, each.reference.namespace)]
    if not targets:
        return frozenset(each.reference for each in groups if not is_aks_own(cluster, each.sample))
    chosen = set()
    for target in targets:
        try:
            kind, name = parse_workload(target)
        except TargetError as error:
            raise CommandError(str(error)) from None
        found = {
            each.reference
            for each in groups
            if any(
                (one.kind.lower(), one.name) == (kind, name)
                for one in (each.reference, top_owner(cluster, each.sample))
            )
        }
        if len(namespaces := sorted({each.namespace for each in found})) > 1:
            raise CommandError(f"there is a {quote(target)} in each of {listed(namespaces)}, so pass -n")
        if not found:
            raise CommandError(f"no {quote(target)} with a pod{f' in namespace {namespace}' if namespace else ''}")
        chosen |= found
    return frozenset(chosen)


def _balances(state: State, chosen: frozenset[Reference]) -> list[Balance]:
    scenario = state.fork()
    return [balance_of(each, scenario) for each in _groups(state.cluster) if each.reference in chosen]


def _reason(balance: Balance, stopped: Mapping[Reference, str]) -> str:
    return stopped.get(balance.group.reference) or balance.obstacle


def _result(balance: Balance, stopped: Mapping[Reference, str]) -> str:
    return "stopped" if balance.group.reference in stopped else "even" if balance.is_even else "uneven"


def _row(balance: Balance, stopped: Mapping[Reference, str]) -> Json:
    return {
        **balance.group.reference._asdict(),
        "zones": balance.counts,
        "is_even": balance.is_even,
        "evictions": list(map(name_of, balance.moves)),
        "reason": _reason(balance, stopped),
    }


def _print(balances: list[Balance], stopped: Mapping[Reference, str], judged: int, *, is_applied: bool) -> None:
    if balances:
        zones = sorted({zone for each in balances for zone in each.counts})
        rows = (
            [
                full_name(each.group.reference),
                *(str(each.counts.get(zone, "-")) for zone in zones),
                _result(each, stopped) if is_applied else str(len(each.moves)),
                _reason(each, stopped),
            ]
            for each in balances
        )
        print_table(["WORKLOAD", *zones, "RESULT" if is_applied else "EVICTIONS", "WHY"], rows)
        print()
    uneven = sum(not each.is_even for each in balances)
    verdict = f"{uneven or 'none'} {'are' if uneven > 1 else 'is'} uneven"
    if stopped:
        verdict += f", and it stopped early for {len(stopped):,}"
    print(f"Of {counted(judged, 'workload')}, {verdict}. A zone counts only if it has a node open to the workload.")
