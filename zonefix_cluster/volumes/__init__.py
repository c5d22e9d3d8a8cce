"""The one judgement of a volume, which explain, scan, drill and repair all read.

`assess` gives typed faults, each of which says what can cure it, and the affinity that the volume should have. Without
Azure's record of the disk, that affinity differs from the volume's own only in key names and in how terms are grouped.
"""
