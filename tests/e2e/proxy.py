"""A relay on loopback before a Valkey server, with which a test watches or delays a node."""

import contextlib
import re
import socket
import threading

from harness import TIMEOUT

SHARD_KEY = rb":[0-9a-f]{16}:\d+\r"


def in_background(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


class Proxy:
    """One address for whichever server is the `target`. As with a name in DNS, a change of target
    leaves the open connections where they are."""

    def __init__(self, target):
        self.target, self.listener = target, socket.create_server(("127.0.0.1", 0))
        self.url = f"valkey://127.0.0.1:{self.listener.getsockname()[1]}"
        self.trips = []  # What was sent in each round trip.
        self.to_hold = None
        self.holding, self.released, self.answered = (threading.Event() for _ in range(3))
        in_background(self.accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.close()

    def hold(self, pattern):
        """Holds back the next request that matches, until `released` is set."""
        self.to_hold = re.compile(pattern, re.DOTALL)

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                in_background(self.serve, self.listener.accept()[0])

    def serve(self, near):
        address = ("127.0.0.1", self.target.port)
        replied, was_held = threading.Event(), threading.Event()
        with near, contextlib.suppress(OSError), socket.create_connection(address) as far:
            in_background(self.carry_replies, far, near, replied, was_held)
            replied.set()
            while data := near.recv(1 << 20):
                if replied.is_set():
                    replied.clear()
                    self.trips.append(trip := bytearray())
                trip += data
                if (pattern := self.to_hold) and pattern.search(trip):
                    self.to_hold = None
                    self.holding.set()
                    self.released.wait(TIMEOUT)
                    was_held.set()
                far.sendall(data)
            if was_held.is_set():
                self.answered.wait(TIMEOUT)

    def carry_replies(self, far, near, replied, was_held):
        with contextlib.suppress(OSError):
            while data := far.recv(1 << 20):
                replied.set()
                if was_held.is_set():
                    self.answered.set()
                near.sendall(data)
            near.shutdown(socket.SHUT_WR)
