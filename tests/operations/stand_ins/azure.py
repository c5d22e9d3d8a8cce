"""The disks and snapshots, what each holds, and the harm that has been done."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

REGION = "eastus2"
# The cluster's own. They are as long as real ones, since that decides where an error's reason begins.
SUBSCRIPTION = "00000000-0000-0000-0000-000000000000"
NODE_GROUP = "mc_shop-production_shop-production_eastus2"


def resource_id(collection, name, subscription=SUBSCRIPTION, group=NODE_GROUP):
    return f"/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Compute/{collection}/{name}"


@dataclass(eq=False)
class Disk:
    namespace: str
    sku: str
    zone: str  # "" for a ZRS or non-zonal disk.
    parameters: dict
    gibibytes: int
    data: list
    node: str = ""
    mounts: set = field(default_factory=set)
    is_destroyed: bool = False
    begun: float = field(default_factory=time.monotonic)


@dataclass
class Snapshot:
    """What Azure was asked for. It takes none of these settings from the disk."""

    handle: str
    source: str  # The disk's handle.
    subscription: str
    group: str
    is_incremental: bool
    network_access_policy: str | None
    public_network_access: str | None
    tags: dict
    gibibytes: int
    data: list
    is_destroyed: bool = False
    begun: float = field(default_factory=time.monotonic)
    created: float = field(default_factory=time.time)


@dataclass
class Tenant:
    """One test's namespace: the faults that it has asked for, and what has happened in it."""

    snapshot_error: str = ""  # While it is set, every try fails with exactly this text.
    snapshot_errors: int = 0  # So many tries still get Azure's HTTP 500.
    snapshot_seconds: float = 0  # Until Azure's copy is complete.
    snapshots_hang: bool = False
    has_snapshot_controller: bool = True
    restore_error: str = ""
    restore_errors: int = 0
    restore_seconds: float = 0
    restores_hang: bool = False
    restores_into: str | None = None  # A zone other than the one that was asked for.
    pods_crash: bool = False
    detach_hangs: bool = False
    ultra_nodes: set = field(default_factory=set)  # The names of the nodes that take this tenant's Ultra disks.
    is_over: bool = False  # Its test has ended, so what hangs or fails in it is no longer tried again.
    loses_its_snapshots: bool = False  # Its namespace has been deleted.

    # The sidecars' times, at about a thirtieth of the real ones.
    call_seconds: float = 1  # The provisioner's --timeout.
    retry_seconds: float = 0.04  # --retry-interval-start. It doubles with each try.
    longest_retry_seconds: float = 30  # The informers' resync, which comes before --retry-interval-max.
    sweep_seconds: float = 10  # The provisioner's --snapshot-orphan-sweep-interval.

    written: dict = field(default_factory=lambda: defaultdict(list))  # By claim name: all that its pods ever wrote.
    undoing: dict = field(default_factory=dict)  # By claim name: an older disk that it is meant to go back to.
    running: set = field(default_factory=set)
    fewest_running: int = 0
    snapshots: dict = field(default_factory=dict)  # By the VolumeSnapshot's name, once Azure has it.
    snapshot_calls: list = field(default_factory=list)  # When the sidecar asked the driver, by `time.monotonic`.
    harm: list = field(default_factory=list)
    # For a test that keeps its own score. Each is called just before the deed.
    on_mount: Callable = lambda claim_name, disk: None
    on_destroy: Callable = lambda volume_name, disk: None

    def retry_delay(self, earlier_failures):
        return min(self.retry_seconds * 2 ** min(earlier_failures, 30), self.longest_retry_seconds)


class Azure:
    def __init__(self):
        self.disks = {}  # By handle, from when Azure accepts the request, whether or not a volume ever names it.
        self.snapshots = {}
        self.tenants = defaultdict(Tenant)
        self.crashes = []  # Of the stand-ins themselves.

    def disk_of(self, volume):
        return self.disks[volume["spec"]["csi"]["volumeHandle"]]
