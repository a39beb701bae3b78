"""Splits a call that is past one of the server's limits."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

from factord._connection import MAX_MESSAGE_BYTES, Connection
from factord.errors import Error, ResourceExhausted

_MOST_AT_ONCE = 1 << 20  # No call takes more.
_SURELY_SMALL = 1000
_ADVICE_TO_SPLIT = re.compile(r"; (split|send fewer)")


def _call_if_it_fits(client: Connection, request: Any, size: int) -> Any:
    """None if the server, which has then changed nothing, wants it split."""
    if size > _SURELY_SMALL and request.ByteSize() > MAX_MESSAGE_BYTES - 1024:
        return None
    try:
        return client.call(request)
    except ResourceExhausted as refusal:
        if size <= 1 or not _ADVICE_TO_SPLIT.search(str(refusal)):
            raise
    return None


def call_in_parts(
    client: Connection,
    count: int,
    request_of: Callable[[slice], Any],
    check: Callable[[], None] = lambda: None,
) -> list[tuple[int, Any]]:
    """Sends all `count` entries in one call if that can be, and else in as large parts as can.

    `check` runs before the first part, so that a bad entry changes nothing. Returns each call's
    number of entries, and its reply.
    """
    if count <= _MOST_AT_ONCE:
        reply = _call_if_it_fits(client, request_of(slice(None)), count)
        if reply is not None:
            return [(count, reply)]
    check()
    replies: list[tuple[int, Any]] = []
    done, size = 0, min(1 << (count - 1).bit_length() - 1, _MOST_AT_ONCE)
    while done < count:
        end = min(done + size, count)
        request = request_of(slice(done, end))
        if whole := getattr(request, "request_id", ""):
            request.request_id = hashlib.sha256(f"{done} {end} {whole}".encode()).hexdigest()
        try:
            reply = _call_if_it_fits(client, request, end - done)
        except Error as failure:
            if done > 0 and hasattr(request, "request_id"):
                failure.args = (f"stopped after {done:,} of {count:,} were applied: {failure}",)
            raise
        if reply is None:
            size //= 2
        else:
            replies.append((end - done, reply))
            done = end
    return replies
