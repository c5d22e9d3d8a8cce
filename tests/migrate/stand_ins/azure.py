"""The disks and snapshots, what each holds, and the harm that has been done."""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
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


@dataclass
class Tenant:
    """One test's namespace: the faults that it has asked for, and what has happened in it."""

    snapshot_error: str = ""
    snapshots_hang: bool = False
    has_snapshot_controller: bool = True
    restore_error: str = ""
    restores_into: str | None = None  # A zone other than the one that was asked for.
    pods_crash: bool = False
    detach_hangs: bool = False
    is_over: bool = False  # Its test has ended, so what hangs or fails in it is no longer tried again.

    written: dict = field(default_factory=lambda: defaultdict(list))  # By claim name: all that its pods ever wrote.
    undoing: dict = field(default_factory=dict)  # By claim name: an older disk that it is meant to go back to.
    running: set = field(default_factory=set)
    fewest_running: int = 0
    snapshots: dict = field(default_factory=dict)  # By name: the disk's data and size.
    harm: list = field(default_factory=list)


class Azure:
    def __init__(self):
        self.disks = {}
        self.tenants = defaultdict(Tenant)
        self.crashes = []  # Of the stand-ins themselves.

    def disk_of(self, volume):
        return self.disks[volume["spec"]["csi"]["volumeHandle"]]
