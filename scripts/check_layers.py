"""Checks that includes point one way, and that gRPC stays at the top."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["status", "proto", "tabular", "kvstore", "engine", "service", "cli"]
MAY_USE_GRPC = {"service", "cli"}

# The command line is a client of the API. Only these reach below it.
BELOW_THE_API = {"kvstore", "engine", "service"}
SERVER_COMMANDS = {"cli/commands/serve.cc", "cli/commands/doctor.cc"}
SHARED_WITH_CLIENTS = {"kvstore/id.h"}


def fault_of(source: str, header: str) -> str | None:
    """Why `source` may not include `header`, if it may not."""
    layer = source.split("/")[0]
    used = "proto" if header.startswith(("factord/", "inference/")) else header.split("/")[0]
    if (header.startswith("grpc") or ".grpc.pb." in header) and layer not in MAY_USE_GRPC:
        return f"{layer} may not use gRPC"
    if used in LAYERS and LAYERS.index(used) > LAYERS.index(layer):
        return f"{layer} lies below {used}"
    excepted = source in SERVER_COMMANDS or header in SHARED_WITH_CLIENTS
    if layer == "cli" and used in BELOW_THE_API and not excepted:
        return "a client command may use only the API"
    return None


def faults(root: Path) -> Iterator[str]:
    for path in sorted(path for layer in LAYERS for path in (root / layer).rglob("*")):
        if path.suffix not in (".h", ".cc", ".cu"):
            continue
        source = path.relative_to(root).as_posix()
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.M):
            if fault := fault_of(source, header):
                yield f"{source} includes {header}, but {fault}"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent))
    sys.exit("\n".join(found) or 0)
