"""Gives a wheel that auditwheel has repaired the licences of the Debian packages in it."""

import json
import shutil
import sys
from pathlib import Path

from auditwheel.wheeltools import InWheel

# These are compiled into the program, so auditwheel does not see them. Boost is too, but its
# licence asks nothing of a binary.
HEADERS_ONLY = {"libcli11-dev", "libfast-float-dev"}


def add_licenses(dist_info: Path) -> None:
    _, *copied = json.loads((dist_info / "sboms/auditwheel.cdx.json").read_text())["components"]
    folder = dist_info / "licenses"
    # A package's file only points at the text of a licence that many use.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for package in HEADERS_ONLY | {component["name"] for component in copied}:
        shutil.copy(Path("/usr/share/doc", package, "copyright"), folder / package)


if __name__ == "__main__":
    wheel = Path(sys.argv[1])
    with InWheel(wheel, wheel) as contents:
        add_licenses(*contents.glob("*.dist-info"))
