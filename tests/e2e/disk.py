"""A real file system, in a file, whose power a test can cut."""

import fcntl
import os
import struct
import subprocess
from pathlib import Path

from harness import skip, tool

# EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH, of <linux/ext4.h>.
SHUTDOWN, WITHOUT_FLUSHING = 0x8004587D, 2


class Disk:
    """It is mounted in a namespace of its own, since a copy in any other would keep it alive."""

    def __init__(self, directory):
        self.image, self.mount_point = directory / "disk.img", directory / "disk"
        self.mount_point.mkdir()
        subprocess.run([tool("mkfs.ext4"), "-q", self.image, "1G"], check=True, capture_output=True)
        command = ["unshare", "--mount", "sh", "-c", "echo ready; cat"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.path = Path(f"/proc/{self.holder.pid}/root{self.mount_point}")
        if not self.holder.stdout.readline() or self.mount().returncode != 0:
            self.close()
            skip("mounting a file system needs root", "root")

    def close(self):
        self.holder.communicate()
        self.image.unlink()

    def run(self, *command):
        return subprocess.run(["nsenter", f"--target={self.holder.pid}", "--mount", *command])

    def mount(self):
        return self.run("mount", "-o", "loop", self.image, self.mount_point)

    def cut_power(self):
        """Stops all writes at once. Neither the page cache nor the journal is flushed."""
        root = os.open(self.path, os.O_RDONLY)
        try:
            assert os.fstat(root).st_dev != self.image.stat().st_dev  # Never the machine's own.
            fcntl.ioctl(root, SHUTDOWN, struct.pack("I", WITHOUT_FLUSHING))
        finally:
            os.close(root)

    def power_on(self):
        self.run("umount", self.mount_point).check_returncode()
        self.mount().check_returncode()
