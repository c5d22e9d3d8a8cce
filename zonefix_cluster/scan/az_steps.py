"""A step whose az commands may have values that the input doesn't hold."""

from zonefix_cluster.findings import Command, Step, Variable
from zonefix_cluster.wording import listed


def az_step(advice: str, *commands: Command) -> Step:
    unknown = {each: None for command in commands for each in command.arguments if isinstance(each, Variable)}
    return Step(f"{advice} (set {listed(unknown)} first)" if unknown else advice, commands)
