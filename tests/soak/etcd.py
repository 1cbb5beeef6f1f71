"""Compacting the sandbox's etcd, which comes without `etcdctl` and speaks only gRPC."""

import socket

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _SETTINGS = 0, 1, 4
_END_STREAM, _END_HEADERS = 1, 4
_CALL = {
    ":method": "POST",
    ":scheme": "http",
    ":path": "/etcdserverpb.KV/Compact",
    ":authority": "etcd",
    "content-type": "application/grpc",
}


def compact(socket_path, revision):
    """Forget all history before `revision`. Returns whether etcd did."""
    headers = b"".join(b"\0" + _string(name) + _string(value) for name, value in _CALL.items())
    request = b"\x08" + _varint(revision)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(30)
        connection.connect(str(socket_path))
        connection.sendall(
            _PREFACE
            + _frame(_SETTINGS, 0, 0, b"")
            + _frame(_HEADERS, _END_HEADERS, 1, headers)
            + _frame(_DATA, _END_STREAM, 1, len(request).to_bytes(5) + request)
        )
        with connection.makefile("rb") as frames:
            # A refusal has headers alone.
            while head := frames.read(9):
                frames.read(int.from_bytes(head[:3]))
                if head[3] == _DATA or (head[3] == _HEADERS and head[4] & _END_STREAM):
                    return head[3] == _DATA
    return False


def _frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def _string(text):
    return bytes([len(text)]) + text.encode()


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
