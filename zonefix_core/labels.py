"""The labels and annotations that zonefix defines."""

PODS = "zonefix/pods"
SKIP = "zonefix/skip"
IGNORE = "zonefix/ignore"
ZONAL = "zonefix/zonal"
PROBE = "zonefix/probe"
DISK_SKU = "zonefix/disk-sku"
FIXED = "zonefix/fixed"
REPAIRED = "zonefix/repaired"
# On a volume only while it is being repaired, or if that was cut short.
REPAIRING = "zonefix/repairing"
RECLAIM_POLICY = "zonefix/reclaim-policy"
