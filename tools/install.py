"""Install zonefix with one of its extras, showing a dot a second in place of pip's hundreds of lines.

It runs before anything is installed, so it uses only the standard library.
"""

import subprocess
import sys


def install(extra: str) -> int:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    with subprocess.Popen([*command, "--editable", f".[{extra}]"]) as pip:
        while pip.returncode is None:
            try:
                pip.wait(timeout=1)
            except subprocess.TimeoutExpired:
                print(".", end="", flush=True)
    print(" failed" if pip.returncode else " done")
    return pip.returncode


if __name__ == "__main__":
    sys.exit(install(sys.argv[1]))
