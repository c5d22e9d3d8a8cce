"""Starting up, in new processes."""

import compileall
import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from tools import aks
from tools.bench.measure import Figure, interleaved, ratio
from tools.prepare import ROOT
from tools.processes import free_port, isolated_environment
from zonefix_core import samples
from zonefix_core.review import review_of

ROUNDS = 40
# Both sides leave at once, since an instance that has answered doesn't go on to tear its interpreter down.
_LEAVE = "\nimport os; os._exit(0)"
_FIRST_ANSWER = """
import sys, azure.functions, function_app
request = azure.functions.HttpRequest("POST", "/mutate", body=sys.argv[1].encode())
try:
    function_app.mutate.build().get_user_function()(request).send(None)
except StopIteration as answered:
    assert b'"patch"' in answered.value.get_body()
else:
    raise SystemExit("the handler did not answer")
"""


def _process(*command: str | Path, settings: Mapping[str, str] | None = None) -> Callable[[], object]:
    environment = isolated_environment(settings)
    return lambda: subprocess.run(command, env=environment, cwd=ROOT, check=True, capture_output=True)


def figures() -> Iterator[Figure]:
    compileall.compile_file(ROOT / "function_app.py", quiet=1)
    for package in ROOT.glob("zonefix_*"):
        compileall.compile_dir(package, quiet=1)
    python, body = (sys.executable, "-c"), json.dumps(review_of(aks.volume("data", samples.split_terms()), uid="1"))
    connection = (
        f"InstrumentationKey=00000000-0000-0000-0000-000000000001;IngestionEndpoint=http://127.0.0.1:{free_port()}"
    )
    telemetry = {"APPLICATIONINSIGHTS_CONNECTION_STRING": connection}
    times = interleaved(
        {
            "libraries": _process(*python, "import azure.functions, pydantic" + _LEAVE),
            "off": _process(*python, _FIRST_ANSWER + _LEAVE, body),
            "on": _process(*python, _FIRST_ANSWER + _LEAVE, body, settings=telemetry),
            "typer": _process(*python, "import typer"),
            "help": _process(Path(sys.executable).with_name("zonefix"), "--help"),
        },
        ROUNDS,
    )
    yield ratio("first answer / importing azure.functions and pydantic", times["off"], times["libraries"], 1.3)
    yield ratio("the same with telemetry on", times["on"], times["libraries"], None)
    yield ratio("zonefix --help / importing typer", times["help"], times["typer"], 2)
