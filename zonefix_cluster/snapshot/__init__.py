"""A cluster in memory, and the facts that need only a join of its objects.

Every object passes through its `Kind` on the way in. That checks it against a typed dict and drops every field that
the dict doesn't declare, which is both why a snapshot holds no secret and why no other code checks a type. A kind
that wasn't read is unseen, not empty: ask `Cluster.knows` before concluding that there is none.
"""
