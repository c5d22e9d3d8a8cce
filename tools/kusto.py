"""Kusto's own parser, run offline against the tables of Application Insights."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tools import toolchain

_PACKAGE, _VERSION = "@kusto/language-service-next", "12.4.1"
_COMMON = "timestamp: datetime, operation_Id: string, customDimensions: dynamic"
# Only the columns that the queries use.
_COLUMNS = {
    "availabilityResults": "success: string",
    "customEvents": "name: string",
    "customMetrics": "name: string, valueCount: int, valueSum: real, valueMax: real",
    "exceptions": "type: string, outerMessage: string",
    # Not resultCode, which is always 0 while host.json keeps URLs out of the log.
    "requests": "name: string, success: string, duration: real",
    "traces": "message: string, severityLevel: int",
}


class Analysis(NamedTuple):
    problems: list[str]  # Errors of syntax, name and type.
    tables: list[str]
    columns: dict[str, str]  # The type of each column of the result.
    dimensions: list[str]  # The keys read from customDimensions.
    entry_keys: list[str]  # The keys read from `entry`, the queries' name for an item of a dimension that holds JSON.
    compared: list[list[str]]  # Pairs of a column or dimension, and a string that it is compared with.


def parser() -> Path:
    def install(folder: Path) -> None:
        node = toolchain.programs("node")
        options = ["--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
        subprocess.run(
            [node / "npm", "install", *options, "--prefix", folder, f"{_PACKAGE}@{_VERSION}"],
            env={**os.environ, "PATH": f"{node}{os.pathsep}{os.environ['PATH']}"},
            check=True,
        )

    return toolchain.cached("kusto", _VERSION, install) / "node_modules" / _PACKAGE


def analyse(queries: Sequence[str]) -> list[Analysis]:
    tables = {name: f"({_COMMON}, {columns})" for name, columns in _COLUMNS.items()}
    printed = subprocess.check_output(
        [toolchain.programs("node") / "node", Path(__file__).with_suffix(".js"), parser()],
        input=json.dumps({"tables": tables, "queries": queries}),
        text=True,
    )
    return [Analysis(**each) for each in json.loads(printed)]
