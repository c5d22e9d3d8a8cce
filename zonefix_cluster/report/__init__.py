"""What a report adds to the answers of drill, scan and explain.

`checklist` holds a cluster to Microsoft's advice on zones, and `footprints` says where each workload's replicas and
disks are. Neither says that something is fine unless the input shows it.
"""
