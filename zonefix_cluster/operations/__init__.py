"""What operations that change a cluster have in common, as pure data.

An operation keeps a record of what it means to do and how far it has got. Its decisions are one function:

    next_step(record, observed) -> Save | Write | Wait | Finish | Stop

The runner, in `zonefix_cli.operations`, looks at the cluster, asks for the next step, takes it, and looks again.
A step makes at most one write, on condition that the object is still as it was seen. A write's reply is never
needed, since the next look shows what happened. So it makes no difference whether the step before failed, lost its
reply or was killed, and resuming is the same as running. Whatever a later run must know is saved to the journal
before the write that depends on it.
"""
