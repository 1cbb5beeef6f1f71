"""asyncio gives each TLS connection a buffer of 256 KiB, and has no setting for it.

Every watch holds one. Worse, a failed handshake's buffer stays in a reference cycle until the next
full collection, so an API server that is away behind a balancer would cost megabytes a second.
"""

from asyncio.sslproto import SSLProtocol

# A TLS record has at most 16 KiB.
BUFFER_BYTES = 32 << 10


def shrink_tls_buffers() -> None:
    """For the whole process."""
    SSLProtocol.max_size = BUFFER_BYTES
