"""Hosts on one machine, each in a network namespace, and a network between them that can fail."""

import contextlib
import ctypes
import os
import subprocess
import uuid

from harness import Host, skip, tool


def ip(*arguments):
    subprocess.run([tool("ip"), *arguments], check=True)


def enter(namespace):
    """Moves this thread, and whatever it starts later, into the namespace of an open file."""
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Network(contextlib.ExitStack):
    """Inside `with`, the test itself is on the bridge, from where it reaches every host. Nothing
    touches the machine's own network."""

    def __enter__(self):
        self.name, self.hosts = f"factord-{uuid.uuid4().hex[:8]}", []
        if subprocess.run([tool("ip"), "netns", "add", self.name]).returncode != 0:
            skip("network namespaces need root", "root")
        with contextlib.ExitStack() as undo:
            undo.callback(ip, "netns", "delete", self.name)
            undo.callback(enter, undo.enter_context(open("/proc/thread-self/ns/net")))
            enter(undo.enter_context(open(f"/run/netns/{self.name}")))
            ip("link", "set", "lo", "up")
            ip("link", "add", "name", "switch", "up", "type", "bridge")
            ip("address", "add", "10.0.0.1/24", "dev", "switch")
            self.push(undo.pop_all())
        return self

    def add_host(self):
        number = len(self.hosts) + 2
        name, port, address = f"{self.name}-{number}", f"port{number}", f"10.0.0.{number}"
        ip("netns", "add", name)
        self.callback(ip, "netns", "delete", name)
        ip("link", "add", "name", port, "type", "veth", "peer", "name", "eth0", "netns", name)
        ip("link", "set", port, "master", "switch", "up")
        ip("-n", name, "address", "add", f"{address}/24", "dev", "eth0")
        for link in ("lo", "eth0"):
            ip("-n", name, "link", "set", link, "up")
        self.hosts.append(Host(address, (tool("ip"), "netns", "exec", name)))
        return self.hosts[-1]

    @contextlib.contextmanager
    def dropping(self, senders, receivers, percent=100):
        """Loses that share of the packets from these hosts to those."""
        table = f"inet t{uuid.uuid4().hex}"
        sources = ", ".join(host.address for host in senders)
        rule = f"ip saddr {{ {sources} }} numgen random mod 100 <= {percent - 1} drop"
        chain = f"chain input {{ type filter hook input priority 0; {rule}; }}"

        def nft(script):
            for host in receivers:
                subprocess.run(
                    [*host.prefix, tool("nft"), "-f-"], input=script.encode(), check=True
                )

        nft(f"table {table} {{\n{chain}\n}}\n")
        try:
            yield
        finally:
            nft(f"delete table {table}\n")

    @contextlib.contextmanager
    def cut(self, some, others=None, percent=100):
        """Does that in both directions, by default between `some` and all the rest."""
        others = others or [host for host in self.hosts if host not in some]
        with self.dropping(some, others, percent), self.dropping(others, some, percent):
            yield
