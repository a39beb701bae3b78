#!python
"""The wheel's `factord` command. It becomes the program that lies in the package."""

import os
import signal
import sys
from importlib.util import find_spec

package = find_spec("factord")  # An import would take far longer than most commands do.
if package is None or package.origin is None:
    sys.exit("the Python package factord is missing")
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "bin/factord"), ["factord", *sys.argv[1:]])
