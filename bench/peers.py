"""The peers that are programs of their own, which may be missing, and every peer's version."""

import functools
import importlib.metadata
import re
import shutil
import subprocess
import sys
from pathlib import Path

# ./run makes these environments beside this one, since both need an older NumPy.
MXNET_PYTHON = Path(sys.prefix).with_name("mxnet") / "bin" / "python"
RECTOOLS_PYTHON = Path(sys.prefix).with_name("rectools") / "bin" / "python"

_PACKAGES = {
    "PyTorch": "torch",
    "FBGEMM": "fbgemm-gpu-cpu",
    "implicit": "implicit",
    "Faiss": "faiss-cpu",
    "Surprise": "scikit-surprise",
    "LightGBM": "lightgbm",
    "ONNX Runtime": "onnxruntime",
}
_PROGRAMS = {
    "MXNet": [str(MXNET_PYTHON), "-c", "import mxnet; print(mxnet.__version__)"],
    "RecTools": [str(RECTOOLS_PYTHON), "-c", "import rectools; print(rectools.__version__)"],
    "Redis": ["redis-server", "--version"],
    "Valkey": ["valkey-server", "--version"],
    "LIBMF in recosystem": ["Rscript", "-e", "cat(format(packageVersion('recosystem')))"],
}


@functools.cache
def version_of(program: str) -> str | None:
    """None if it is not installed."""
    command = _PROGRAMS[program]
    if not shutil.which(command[0]):
        return None
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    found = re.search(r"\d+(\.\d+)+", output)
    return found[0] if found else None


def versions() -> str:
    found = [f"{name} {importlib.metadata.version(package)}" for name, package in _PACKAGES.items()]
    found += [f"{name} {version_of(name)}" for name in _PROGRAMS if version_of(name)]
    return ", ".join(found)
