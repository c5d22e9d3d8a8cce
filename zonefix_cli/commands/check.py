import sys
from contextlib import redirect_stdout
from enum import StrEnum
from typing import Annotated

import typer

from zonefix_cli.checking import Checker
from zonefix_cli.errors import FAILED, CommandError
from zonefix_cli.options import from_environment
from zonefix_cli.render.findings import exit_status, print_finding, subject, tally
from zonefix_cli.render.terminal import counted, note, print_json
from zonefix_cli.sources.files.yaml_writer import to_yaml
from zonefix_function.settings import read_policy


class CheckFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    SARIF = "sarif"


def run(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Files, folders, or - for standard input.")],
    print_fixed: Annotated[
        bool, typer.Option("--print-fixed", help="Print every document with each available fix applied.")
    ] = False,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Leave these files or folders out of a folder. Repeatable.")
    ] = None,
    output: Annotated[CheckFormat, typer.Option("--output", "-o", help="How to print the results.")] = CheckFormat.TEXT,
) -> None:
    """Run the rules on manifests, such as the output of `helm template` or `kustomize build`.

    It needs no cluster and writes no file. Rules that are off in ZONEFIX_RULES are left out.
    """
    if print_fixed and output is not CheckFormat.TEXT:
        raise CommandError("--print-fixed prints YAML manifests, so it can't go with --output")
    checker = Checker(
        from_environment(read_policy), fixing=print_fixed, excluded=[each for each in exclude or () if each.strip("./")]
    )
    checker.check(paths)

    if print_fixed:
        print(to_yaml(checker.documents), end="")
        with redirect_stdout(sys.stderr):
            _print_text(checker)
    elif output is CheckFormat.JSON:
        findings = [{**report._asdict(), "file": file, "line": line} for file, line, report in checker.findings]
        errors = [{"file": error.name, "line": error.line, "message": error.cause} for error in checker.errors]
        print_json({"findings": findings, "errors": errors})
    elif output is CheckFormat.SARIF:
        from zonefix_cli.render.sarif import to_sarif

        print_json(to_sarif(checker))
    else:
        _print_text(checker)
    sys.stdout.flush()
    for error in checker.errors:
        note(f"zonefix: {error}")
    raise typer.Exit(FAILED if checker.errors else exit_status(each.report for each in checker.findings))


def _print_text(checker: Checker) -> None:
    for file, line, report in checker.findings:
        print_finding(f"{file}:{line}  {subject(report)}", report)
    parts = [
        f"Checked {counted(checker.objects, 'object')} in {counted(checker.files, 'file')}: "
        f"{tally(each.report for each in checker.findings)}{' left after the fixes' if checker.fixing else ''}"
    ]
    if checker.others:
        parts.append(f"passed over {counted(checker.others, 'document')} with no Kubernetes object")
    if checker.errors:
        parts.append("some input could not be read")
    print("; ".join(parts) + ".")
