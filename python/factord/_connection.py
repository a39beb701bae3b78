"""Calls over gRPC, with request ids and retries."""

import dataclasses
import functools
import os
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from factord import errors, v1
from factord._credentials import AnyPath, Credentials

MAX_MESSAGE_BYTES = 64 << 20
_REQUEST_ID_SECONDS = 540  # A little less than the server keeps an id for.
_SERVICES = ("ModelService", "KvStoreService", "CheckpointService", "TabularService")

_Result = TypeVar("_Result")
_Self = TypeVar("_Self", bound="Connection")


def new_request_id() -> str:
    return uuid.uuid4().hex


@functools.cache
def _rpc_taking(request: str) -> tuple[str, Any]:
    """By the full name of its request: its path, and the class of its response."""
    pool = v1.Model.DESCRIPTOR.file.pool
    for service in _SERVICES:
        for method in pool.FindServiceByName(f"factord.v1.{service}").methods:
            if method.input_type.full_name == request:
                return f"/factord.v1.{service}/{method.name}", getattr(v1, method.output_type.name)
    raise errors.InvalidArgument(f"no RPC takes a {request.rpartition('.')[2]}")


def _error_of(failure: grpc.RpcError) -> errors.Error:
    if failure.code() == grpc.StatusCode.CANCELLED:
        # gRPC's own answer to a call that reaches a server just as it stops.
        return errors.Unavailable("the server has gone away")
    return errors._from_status(failure.code().name, failure.details() or "")


class Connection:
    def __init__(
        self,
        address: str | None = None,
        retry_seconds: float = 20,
        timeout: float | None = None,
        *,
        token: str | None = None,
        tls: bool | None = None,
        ca: AnyPath | None = None,
        cert: AnyPath | None = None,
        key: AnyPath | None = None,
        server_name: str | None = None,
        exact_ids: bool = False,
    ) -> None:
        """Connects on the first call.

        `address` defaults to $FACTORD_SERVER, or 127.0.0.1:7070. If the server goes away, a call
        tries again for `retry_seconds`, and no write is applied twice. `timeout` bounds each try.

        `exact_ids` takes users and items such as "42.0" and "NULL" as they are written.

        The rest default to $FACTORD_TOKEN, $FACTORD_CA and so on. `ca`, `cert` and `key` are paths
        of PEM files, and imply TLS unless `tls` is False.
        """
        if not 0 <= retry_seconds <= 300:
            raise errors.InvalidArgument(f"retry_seconds is {retry_seconds}; give 0 to 300")
        self.address = address or os.environ.get("FACTORD_SERVER") or "127.0.0.1:7070"
        self.retry_seconds = retry_seconds
        self.timeout = timeout
        self.exact_ids = exact_ids
        self._reached = self._closed = False
        self._credentials = Credentials.resolve(token, tls, ca, cert, key, server_name)
        self._channel = self._credentials.open_channel(
            self.address,
            [
                ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
                ("grpc.enable_http_proxy", 0),  # Or even loopback would go to one.
                ("grpc.initial_reconnect_backoff_ms", 100),
                ("grpc.max_reconnect_backoff_ms", 1000),
                # Pings end a call whose server's machine has vanished.
                ("grpc.keepalive_time_ms", 60_000),
                ("grpc.http2.max_pings_without_data", 0),
            ],
        )

    def close(self) -> None:
        self._closed = True
        self._channel.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[object, ...]:
        """A copy, as in another process, makes its own connection."""
        credentials = dataclasses.asdict(self._credentials)
        make = functools.partial(type(self), exact_ids=self.exact_ids, **credentials)
        return make, (self.address, self.retry_seconds, self.timeout)

    def call(self, request: Message) -> Any:
        """Calls the unary RPC that takes this message of `factord.v1`, and returns its reply."""
        path, response = _rpc_taking(request.DESCRIPTOR.full_name)
        encoded = request.SerializeToString()
        if getattr(request, "request_id", None) == "":
            # Messages merge by concatenation, so the caller's own stays as it is.
            with_id: Any = type(request)()
            with_id.request_id = new_request_id()
            encoded += with_id.SerializeToString()
        rpc = self._bind(self._open_channel().unary_unary(path))
        return response.FromString(self._retry(lambda: rpc(encoded)))

    def _upload(self, first: Message, rest: Callable[[], Iterator[Message]]) -> Any:
        """A client stream. `rest` is called anew for each try."""
        path, response = _rpc_taking(first.DESCRIPTOR.full_name)
        rpc = self._bind(self._open_channel().stream_unary(path))
        failures: list[Exception] = []

        def messages() -> Iterator[bytes]:
            yield first.SerializeToString()
            try:
                yield from (message.SerializeToString() for message in rest())
            except Exception as failure:  # gRPC breaks the stream off, but hides why.
                failures.append(failure)
                raise

        try:
            return response.FromString(self._retry(lambda: rpc(messages())))
        except errors.Error:
            if failures:
                raise failures[0] from None
            raise

    def _download(self, request: Message) -> Iterator[Any]:
        """A server stream. It is tried again only until its first message."""
        path, response = _rpc_taking(request.DESCRIPTOR.full_name)
        rpc = self._bind(self._open_channel().unary_stream(path))

        def begin() -> tuple[bytes, Any]:
            stream = rpc(request.SerializeToString())
            return next(stream), stream

        first, stream = self._retry(begin)
        try:
            yield response.FromString(first)
            yield from map(response.FromString, stream)
        except grpc.RpcError as failure:
            raise _error_of(failure) from None
        finally:
            stream.cancel()

    def _bind(self, rpc: Any) -> Callable[[Any], Any]:
        return functools.partial(rpc, timeout=self.timeout, metadata=self._credentials.metadata())

    def _open_channel(self) -> grpc.Channel:
        if self._closed:
            raise errors.FailedPrecondition("the client has been closed")
        return self._channel

    def _pages(self, request: Any) -> Iterator[Any]:
        while True:
            page = self.call(request)
            yield page
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _reach(self) -> None:
        """A server that has never answered is not waited for, since its address may be wrong."""
        check: Any = self._open_channel().unary_unary("/grpc.health.v1.Health/Check")
        try:
            check(b"", timeout=self.timeout)
        except grpc.RpcError as failure:
            advice = "check that this is its gRPC address, and the settings for TLS"
            if "Connection refused" in (failure.details() or ""):
                advice = "start one with `factord serve`, or give its gRPC address"
            raise errors.Unavailable(
                f"cannot reach a server at {self.address}; {advice} ({failure.details()})"
            ) from None
        self._reached = True

    def _retry(self, attempt: Callable[[], _Result]) -> _Result:
        if not self._reached:
            self._reach()
        give_up = time.monotonic() + _REQUEST_ID_SECONDS
        while True:
            try:
                return attempt()
            except grpc.RpcError as failure:
                error = _error_of(failure)
            give_up = min(give_up, time.monotonic() + self.retry_seconds)
            if not isinstance(error, errors.Unavailable) or time.monotonic() >= give_up:
                raise error
            time.sleep(0.1)
