"""Checks that includes point one way, that no source lies loose, and that gRPC stays at the top."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The libraries, and the folders of each, from the lowest. One may include only what comes before.
LAYERS = {
    "status": "",
    "proto": "",
    "tabular": "",
    "kvstore": "base optim table update file store embedded valkey cluster",
    "engine": "math device graph exec data search eval learner gradient kinds model rounds catalog "
    "fit admin",
    "service": "base rpc metrics access handlers cluster dispatch grpc http server",
    "cli": "io parquet read tensors client commands",
}
MAY_USE_GRPC = {"service", "cli"}

# The command line is a client of the API. Only these reach below it.
BELOW_THE_API = {"kvstore", "engine", "service"}
SERVER_COMMANDS = {"cli/commands/serve.cc", "cli/commands/doctor.cc"}
SHARED_WITH_CLIENTS = {"kvstore/base/id.h"}

# Only the kinds' own folder may tell one kind or solver from another.
KINDS = "engine/kinds/"
NAME_OF_A_KIND = re.compile(r"\b(KIND|SOLVER)_(?!UNSPECIFIED)[A-Z_]+")
FOR_ALL_KINDS = re.compile(r"engine/kinds/\w+\.h")


def level_of(path: str) -> tuple[int, int] | None:
    """The place of its library, and of its folder there. None if it has no such place."""
    library, folder, *_ = [*path.split("/"), ""]
    folders = LAYERS[library].split()
    if folders and folder not in folders:
        return None
    return list(LAYERS).index(library), folders.index(folder) if folders else 0


def fault_of(source: str, header: str) -> str | None:
    """Why `source` may not include `header`, if it may not."""
    library, used = source.split("/")[0], header.split("/")[0]
    if (header.startswith("grpc") or ".grpc.pb." in header) and library not in MAY_USE_GRPC:
        return f"{library} may not use gRPC"
    if header.startswith(("factord/", "inference/")):
        header, used = f"proto/{header}", "proto"
    if used not in LAYERS:
        return None
    own, other = level_of(source), level_of(header)
    if own and other and other > own:
        return f"{Path(source).parent} lies below {Path(header).parent}"
    if header.startswith(KINDS) and not (source.startswith(KINDS) or FOR_ALL_KINDS.match(header)):
        return "that belongs to one kind"
    excepted = source in SERVER_COMMANDS or header in SHARED_WITH_CLIENTS
    if library == "cli" and used in BELOW_THE_API and not excepted:
        return "a client command may use only the API"
    return None


def faults(root: Path) -> Iterator[str]:
    for path in sorted(path for library in LAYERS for path in (root / library).rglob("*")):
        if path.suffix not in (".h", ".cc", ".cu"):
            continue
        source, text = path.relative_to(root).as_posix(), path.read_text()
        if level_of(source) is None:
            yield f"{source} is in none of its library's folders"
        if not source.startswith(KINDS) and (name := NAME_OF_A_KIND.search(text)):
            yield f"{source} names {name[0]}, but only {KINDS} may"
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.M):
            if fault := fault_of(source, header):
                yield f"{source} includes {header}, but {fault}"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent.parent))
    sys.exit("\n".join(found) or 0)
