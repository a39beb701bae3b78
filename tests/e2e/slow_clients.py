"""Clients that stop halfway, which no library lets a caller do."""

import contextlib
import socket
import ssl
import struct

from harness import SERVICES, TIMEOUT

DATA, HEADERS, RST_STREAM, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
ACK = END_STREAM = 1
END_HEADERS = 4
INITIAL_WINDOW_SIZE = 4


def path_of(rpc):
    return rpc if rpc.startswith("/") else f"/factord.v1.{SERVICES[rpc]}/{rpc}"


def connect(server, address, protocol=None):
    """A socket, under TLS if the server has it and a protocol is named."""
    connection = socket.create_connection(tuple(address.split(":")), timeout=TIMEOUT)
    if not (server.tls and protocol):
        return connection
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(server.authority.certificate)
    context.set_alpn_protocols([protocol])
    return context.wrap_socket(connection, server_hostname="127.0.0.1")


def post(server, rpc, length, start):
    """An HTTP connection that has sent the start of a body, or as much as the server took."""
    connection = connect(server, server.http, "http/1.1")
    head = f"POST {path_of(rpc)} HTTP/1.1\r\nContent-Type: application/json\r\n"
    head += f"Authorization: Bearer {server.token}\r\nContent-Length: {length}\r\n\r\n"
    with contextlib.suppress(OSError):
        connection.sendall(head.encode())
        connection.sendall(start)
    return connection


class Http2:
    """A gRPC connection that sends what it is told to, and takes only the start of a reply."""

    def __init__(self, server):
        self.socket = connect(server, server.grpc, "h2")
        self.frames = self.socket.makefile("rb")
        self.token = server.token
        self.stream = -1
        self.first_window = 65535
        self.credit = {0: 0}  # Beyond the first window, by stream.
        self.answers = {}  # The headers that have come, by stream.
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._send(SETTINGS, 0, 0, b"")

    def close(self):
        self.frames.close()
        self.socket.close()

    def call(self, rpc, length, start, encoding="identity"):
        """Sends the start of a message, until the server answers. A whole one ends the request."""
        self.stream += 2
        self.credit[self.stream] = 0
        headers = {":method": "POST", ":scheme": "http", ":path": path_of(rpc), ":authority": "x"}
        headers |= {"te": "trailers", "content-type": "application/grpc"}
        headers |= {"authorization": f"Bearer {self.token}", "grpc-encoding": encoding}
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in headers.items())
        with contextlib.suppress(OSError):
            self._send(HEADERS, END_HEADERS, self.stream, block.encode())
            self._send_data(struct.pack(">BI", encoding != "identity", length))
            self._send_data(start)
            if len(start) == length:
                self._send(DATA, END_STREAM, self.stream, b"")
        return self

    def answer(self):
        """The first headers of the last call's reply, with their text uncompressed."""
        while self.stream not in self.answers:
            self._receive()
        return self.answers[self.stream]

    def _send_data(self, data):
        rest = memoryview(data)
        while rest and self.stream not in self.answers:
            room = min(65535 + self.credit[0], self.first_window + self.credit[self.stream])
            size = min(room, 16384, len(rest))
            if size <= 0:
                self._receive()
                continue
            self._send(DATA, 0, self.stream, rest[:size])
            self.credit[0] -= size
            self.credit[self.stream] -= size
            rest = rest[size:]

    def _send(self, kind, flags, stream, payload):
        head = len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream)
        self.socket.sendall(head + payload)

    def _receive(self):
        head = self.frames.read(9)
        if len(head) < 9:
            raise ConnectionError("the server has closed the connection")
        kind, flags, stream = struct.unpack(">BBI", head[3:])
        payload = self.frames.read(int.from_bytes(head[:3], "big"))
        if kind == WINDOW_UPDATE:
            self.credit[stream] += int.from_bytes(payload, "big")
        elif kind in (HEADERS, RST_STREAM):
            self.answers.setdefault(stream, payload)
        elif kind == PING and not flags & ACK:
            self._send(PING, ACK, 0, payload)
        elif kind == SETTINGS and not flags & ACK:
            settings = dict(struct.iter_unpack(">HI", payload))
            self.first_window = settings.get(INITIAL_WINDOW_SIZE, self.first_window)
            self._send(SETTINGS, ACK, 0, b"")
