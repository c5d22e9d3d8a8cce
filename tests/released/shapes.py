"""What a script can rely on in a command's output, whatever its words are."""

import re


def key_paths(value, path=""):
    """Each key of some JSON, with the type of its value, as `.pods[].cause: str`."""
    if isinstance(value, dict):
        return {each for key, inner in value.items() for each in key_paths(inner, f"{path}.{key}")}
    if isinstance(value, list):
        return {each for inner in value for each in key_paths(inner, f"{path}[]")}
    return set() if value is None else {f"{path}: {type(value).__name__}"}


def flags_in(help_text):
    options = re.findall(r"^  (-.*?)(?:  |$)", help_text.partition("Options:")[2], re.MULTILINE)
    return {flag for line in options for flag in re.findall(r"(?<![-\w])--?[A-Za-z][-a-z]*", line)}
