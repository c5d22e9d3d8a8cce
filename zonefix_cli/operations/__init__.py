"""Carrying out operations. This is the only part of zonefix that changes stored objects.

`zonefix_cluster.operations` has the theory. An operation gives the runner a way to look at the cluster and a pure
function that picks the next step. The runner owns the clock, the retries and the signals; the journal, the disk:

    api = Api(client)
    journal = Journal(folder, FORMAT, api.cluster_id)
    with journal.locked(), deferring_interrupts() as interrupts:
        journal.read()
        ending = Runner(api, operation, interrupts).run(record)
"""
