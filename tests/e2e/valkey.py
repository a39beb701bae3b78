"""Real Valkey servers alone or as a cluster."""

import contextlib
import os
import signal
import subprocess
import uuid

from harness import LOOPBACK, TIMEOUT, free_ports, tool, wait_until

NODE_TIMEOUT_MS = 3000


class Valkey:
    """One server."""

    def __init__(self, directory, *settings, port=None, password=None, host=LOOPBACK):
        directory.mkdir()
        self.directory, self.host = directory, host
        self.port = port or free_ports(1)[0]
        self.address = f"{host.address}:{self.port}"
        self.password = password
        self.command = [*host.prefix, tool("valkey-server")]
        self.command += ["--bind", host.address, "--port", str(self.port)]
        self.command += ["--dir", directory, "--logfile", "log", "--save", ""]
        # The file outlasts a kill, and a slow disk stalls no test.
        self.command += ["--appendonly", "yes", "--appendfsync", "no"]
        self.command += ["--auto-aof-rewrite-percentage", "0"]
        self.command += ["--repl-diskless-sync-delay", "0", *settings]
        if password:
            self.command += ["--requirepass", password, "--masterauth", password]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command)
        wait_until(lambda: self.process.poll() is not None or self.ask("PING") == "PONG")
        assert self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait(TIMEOUT)

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def cli(self, *arguments):
        variables = os.environ | ({"REDISCLI_AUTH": self.password} if self.password else {})
        command = [tool("valkey-cli"), "-h", self.host.address, *map(str, arguments)]
        return subprocess.run(command, env=variables, capture_output=True, timeout=TIMEOUT)

    def ask(self, *words):
        """It follows redirects."""
        reply = self.cli("-c", "-p", self.port, *words).stdout
        return reply.decode(errors="replace").strip()

    def is_primary(self):
        return self.ask("ROLE").startswith("master")

    def replicas_online(self):
        return self.ask("INFO", "replication").count("state=online")

    def files(self):
        """All that it has on its disk."""
        with contextlib.suppress(FileNotFoundError):  # A rewrite removes some.
            return b"".join(path.read_bytes() for path in self.directory.rglob("*.*"))
        return self.files()

    def url(self):
        """With a name of its own."""
        return f"valkey://{self.address}/{uuid.uuid4().hex}"


@contextlib.contextmanager
def replicated(directory, replicas):
    """A primary and then its replicas, in no cluster."""
    with contextlib.ExitStack() as running:
        primary = Valkey(directory / "primary")
        running.callback(primary.kill)
        servers, follow = [primary], ["--replicaof", "127.0.0.1", str(primary.port)]
        for number in range(replicas):
            servers.append(Valkey(directory / f"replica{number}", *follow))
            running.callback(servers[-1].kill)
        wait_until(lambda: primary.replicas_online() == replicas)
        yield servers


class Cluster:
    """Three primaries, and as many replicas of each as there are `hosts` for."""

    def __init__(self, directory, hosts=(LOOPBACK,) * 6, more_settings=tuple):
        directory.mkdir()
        self.servers = []
        try:
            for host in hosts:
                port, bus = free_ports(2)
                settings = ["--cluster-enabled", "yes", "--cluster-port", str(bus)]
                settings += ["--cluster-node-timeout", str(NODE_TIMEOUT_MS), *more_settings()]
                self.servers.append(Valkey(directory / str(port), *settings, port=port, host=host))
            addresses = [server.address for server in self.servers]
            self.manage("create", *addresses, "--cluster-replicas", len(hosts) // 3 - 1)
            self.wait_until_whole()
        except BaseException:
            self.kill()
            raise

    def manage(self, *arguments):
        result = self.servers[0].cli("--cluster", *arguments, "--cluster-yes")
        assert result.returncode == 0, result.stdout[-2000:] + result.stderr

    def wait_until_whole(self):
        replicas = len(self.servers) - 3

        def is_whole():
            views = [server.ask("CLUSTER", "NODES") for server in self.servers]
            return (
                all(view.count("slave") == replicas and "fail" not in view for view in views)
                and all("state:ok" in server.ask("CLUSTER", "INFO") for server in self.servers)
                and sum(server.replicas_online() for server in self.servers) == replicas
            )

        wait_until(is_whole)

    def primaries(self):
        return [server for server in self.servers if server.is_primary()]

    def primary_of(self, key):
        (owner,) = [
            s for s in self.primaries() if s.cli("-p", s.port, "EXISTS", key).stdout == b"1\n"
        ]
        return owner

    def replicas_of(self, primary):
        role = ["slave", primary.host.address, str(primary.port)]
        return [server for server in self.servers if server.ask("ROLE").split()[:3] == role]

    def keys(self, pattern):
        return [key for server in self.primaries() for key in server.ask("KEYS", pattern).split()]

    def url(self):
        """With a name of its own, and two of the servers."""
        seeds = ",".join(server.address for server in self.servers[:2])
        return f"valkey://{seeds}/{uuid.uuid4().hex}"

    def kill(self):
        for server in self.servers:
            server.kill()
