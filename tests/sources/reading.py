"""Loading as the commands do, for tests that look at the cluster and not at what is printed."""

import gc
import json
from unittest import mock

from zonefix_cli.sources.inputs import Inputs
from zonefix_cluster.snapshot import kinds


def load(*files, disks=(), aks=None, kubeconfig=None, azure=False):
    inputs = Inputs(
        files=list(map(str, files)),
        disks=list(map(str, disks)),
        aks=aks and str(aks),
        azure=azure,
        kubeconfig=kubeconfig and str(kubeconfig),
    )
    with mock.patch.object(gc, "freeze"):
        return inputs.load()


def everything(cluster):
    return [each for kind in kinds.ALL for each in cluster.all(kind)]


def saved(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, documents)))
    return path
