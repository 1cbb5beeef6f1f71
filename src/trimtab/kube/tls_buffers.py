"""Keeps the buffers of TLS connections small and short-lived. Every watch holds one."""

from asyncio.sslproto import SSLProtocol

# A TLS record has at most 16 KiB.
BUFFER_BYTES = 32 << 10


def shrink_tls_buffers() -> None:
    """asyncio gives each 256 KiB, and has no setting but this one, for the whole process."""
    SSLProtocol.max_size = BUFFER_BYTES


def release_connection(error: BaseException | None) -> None:
    """A failed handshake's buffers stay in a cycle through its traceback until a full collection.

    An API server that is away behind a balancer would so cost megabytes a second.
    """
    while error is not None and error.__traceback__:
        error.__traceback__ = None
        error = error.__cause__ or error.__context__
