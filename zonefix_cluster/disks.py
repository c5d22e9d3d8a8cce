from zonefix_cluster.snapshot.disks import Disk as Disk
from zonefix_cluster.snapshot.disks import Disks as Disks
from zonefix_cluster.snapshot.disks import disk_id as disk_id
