"""Builds the package with scikit-build-core, after generating the API's descriptors and stubs.

On Linux the wheel carries the server too, unless FACTORD_CLIENT_ONLY is set.
"""

import os
import sys
from importlib import resources, util
from pathlib import Path
from typing import Any

from grpc_tools import protoc
from scikit_build_core import build

PYTHON = Path(__file__).resolve().parent
PROTOS = PYTHON.parent / "proto"
PACKAGE = PYTHON / "factord" / "v1"
WITH_SERVER = sys.platform == "linux" and not os.environ.get("FACTORD_CLIENT_ONLY")

Settings = dict[str, Any] | None


def generate() -> None:
    sources = sorted(PROTOS.glob("factord/v1/*.proto"))
    paths = [f"-I{PROTOS}", f"-I{resources.files('grpc_tools') / '_proto'}"]
    outputs = [f"--descriptor_set_out={PACKAGE / 'descriptors.bin'}", f"--pyi_out={PYTHON}"]
    if protoc.main(["protoc", *paths, "--include_imports", *outputs, *map(str, sources)]) != 0:
        sys.exit("protoc failed")
    exports = (f"from factord.v1.{source.stem}_pb2 import *\n" for source in sources)
    (PACKAGE / "__init__.pyi").write_text("".join(exports))


def _with_ours(settings: Settings) -> dict[str, Any]:
    ours = {"wheel.cmake": str(WITH_SERVER).lower()}
    if WITH_SERVER and (arrow := util.find_spec("pyarrow")) and arrow.origin:
        ours["cmake.define.FACTORD_ARROW"] = os.path.dirname(arrow.origin)
    return ours | (settings or {})


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    arrow = ["pyarrow>=25"] * WITH_SERVER
    return [*build.get_requires_for_build_wheel(_with_ours(config_settings)), *arrow]


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    generate()
    os.environ.setdefault("CXX", "c++")  # As in a plain build, whose objects ccache may have.
    return build.build_wheel(wheel_directory, _with_ours(config_settings))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    """Leaves the server out, which `./run build` makes."""
    generate()
    return build.build_editable(wheel_directory, {"wheel.cmake": "false"})


build_sdist = build.build_sdist

if __name__ == "__main__":
    generate()
