import json
import subprocess
import threading
from contextlib import contextmanager

from tools import aks
from zonefix_core.samples import split_terms
from zonefix_core.selectors import volume_terms


class Traffic:
    """Clients that create ZRS volumes through the API server, up to a fixed number."""

    def __init__(self, plane, clients, most):
        self.merged, self.missed, self.failed = [], [], []
        self._plane, self._numbers, self._stop = plane, iter(range(most)), threading.Event()
        self._threads = [threading.Thread(target=self._create) for _ in range(clients)]

    @property
    def count(self):
        return len(self.merged) + len(self.missed) + len(self.failed)

    def _create(self):
        for number in self._numbers:
            name = f"data-{number}"
            try:
                stored = self._plane.create(aks.volume(name, split_terms()))
                (self.merged if len(volume_terms(stored)) == 2 else self.missed).append(name)
            except Exception as error:
                self.failed.append(f"{name}: {error}")
            if self._stop.is_set():
                return

    @contextmanager
    def running(self):
        for each in self._threads:
            each.start()
        try:
            yield self
        finally:
            self._stop.set()
            for each in self._threads:
                each.join()

    def stored_split(self):
        volumes = json.loads(self._plane.kubectl("get", "--raw", "/api/v1/persistentvolumes"))["items"]
        assert len(volumes) == len(self.merged) + len(self.missed)
        return {each["metadata"]["name"] for each in volumes if len(volume_terms(each)) != 2}


def resident_mib(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024
