"""Small text files and Secret values, as editors and shells really save them."""

import codecs


def clean_text(data: bytes) -> str:
    """Without a byte order mark, and with plain newlines. Other bytes survive re-encoding."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = data.decode("utf-16", errors="replace")
    else:
        text = data.decode("utf-8-sig", errors="surrogateescape")
    return text.replace("\r\n", "\n")


def clean_value(data: bytes) -> str:
    """A password or token, without the newline that `echo` or an editor adds."""
    return clean_text(data).rstrip("\r\n")


def clean_lines(data: bytes) -> bytes:
    """A key, certificate or known_hosts, without indentation and with its final newline."""
    lines = clean_text(data).strip().splitlines()
    return raw("".join(f"{line.strip()}\n" for line in lines))


def raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
