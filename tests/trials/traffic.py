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
        self._clients = clients

    def __str__(self):
        return f"{self.count:,} creations, {len(self.failed)} failed, {len(self.missed):,} missed"

    @property
    def count(self):
        return len(self.merged) + len(self.missed) + len(self.failed)

    def _create(self):
        for number in self._numbers:
            name = f"data-{number}"
            try:
                stored = self._plane.create(aks.volume(name, split_terms()))
                if len(volume_terms(stored)) == 2:
                    self.merged.append(name)
                else:
                    self.missed.append(name)
            except Exception as error:
                self.failed.append(f"{name}: {error}")
            if self._stop.is_set():
                return

    @contextmanager
    def running(self):
        self._stop.clear()
        threads = [threading.Thread(target=self._create) for _ in range(self._clients)]
        for each in threads:
            each.start()
        try:
            yield self
        finally:
            self._stop.set()
            for each in threads:
                each.join()

    def stored_split(self):
        volumes = json.loads(self._plane.kubectl("get", "--raw", "/api/v1/persistentvolumes"))["items"]
        assert len(volumes) == len(self.merged) + len(self.missed)
        return {each["metadata"]["name"] for each in volumes if len(volume_terms(each)) != 2}


def resident_mib(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024
