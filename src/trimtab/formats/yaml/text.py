"""From bytes to text, and from the parser's complaints to Problems.

No message quotes the input: it may be a decrypted file, or hold a variable from a Secret.
"""

import codecs
import re

from yaml.error import MarkedYAMLError
from yaml.reader import ReaderError

from trimtab.formats.yaml.budget import MAX_LENGTH, MAX_LINES, too_large
from trimtab.problem import Problem, ProblemError

TEMPLATE_FIX = (
    "quote a value that starts with {{; if the file is a template, keep it out of the build"
)

_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_CONFLICT = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_SEPARATOR = re.compile(r"---(?:\s|$)")
_NO_BREAK_SPACE = re.compile(r"(?:^[ -]*|:)\xa0")
_WIDE_ESCAPE = re.compile(r"%(?:C[01]|E0%[89]|ED%[AB]|F0%8|F4%[9AB]|F[5-7])", re.IGNORECASE)
_QUOTE_FIX = "quote a value that holds ': ' or starts with one of @ ` % * & ! | > [ {"
_FIXES = {
    "mapping values are not allowed": "check this line's indentation, and that the line above "
    "ends its key with a colon; quote a value that holds ': '",
    "could not find expected ':'": "add the colon after the key, or indent the line if it "
    "continues a value",
    "did not find expected key": "align this line with the keys beside it, and check the quotes",
    "did not find expected '-'": "align this line with the list's other entries",
    "block sequence entries": "start the list on a line of its own",
    "did not find expected ','": "close the bracket, and quote values that hold , [ ] { or }",
    "expected node content": "close the bracket, or quote a value that starts with [ { or ,",
    "escape": "double the backslash, or use single quotes",
    "hexdecimal": "double the backslash, or use single quotes",
    "unexpected end of stream": "close the quote that opens on this line",
    "unexpected document indicator": "close the quote that opens on this line",
    "<document start>": "remove the stray text, or put --- between the documents",
}
# The parser notices these far from their cause, which is where their context began.
_BLAMES_CONTEXT = ("could not find expected ':'", "found unexpected", "did not find expected ','")


def decode(data: bytes | str, file: str = "") -> str:
    """UTF-8, or UTF-16 with the byte order mark that Windows gives it."""
    if len(data) > MAX_LENGTH:
        raise ProblemError(too_large(f"{MAX_LENGTH >> 20} MiB of YAML", file))
    text = data.removeprefix("\ufeff") if isinstance(data, str) else _decoded(data, file)
    # Whoever explains a failure splits the text into lines.
    if len(text) > MAX_LINES and max(map(text.count, "\n\r")) > MAX_LINES:
        raise ProblemError(too_large(f"{MAX_LINES:,} lines of YAML", file))
    return text


def _decoded(data: bytes, file: str) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ProblemError(
            Problem(
                "yaml-encoding",
                "the file is neither UTF-8 nor UTF-16",
                "save it as UTF-8",
                file=file,
                line=error.object.count(b"\n", 0, error.start) + 1,
            )
        ) from None


def encode(text: str, like: bytes) -> bytes:
    """With the encoding and the line ends of the file that it replaces."""
    mark = next((each for each in _ENCODINGS if like.startswith(each)), b"")
    if "\r\n" in decode(like):
        text = text.replace("\n", "\r\n")
    return mark + text.encode(_ENCODINGS.get(mark, "utf-8"))


def document_span(lines: list[str], line: int) -> slice:
    """The lines of the document that holds `line`, which counts from 1. It need not be valid."""
    separators = [index for index, each in enumerate(lines) if _SEPARATOR.match(each)]
    start = max((index + 1 for index in separators if index < line - 1), default=0)
    return slice(start, min((index for index in separators if index >= start), default=len(lines)))


def invalid(cause: str, fix: str, file: str, line: int | None) -> Problem:
    return Problem("yaml-invalid", f"invalid YAML: {cause}", fix, file=file, line=line)


def unreadable_character(error: ReaderError, text: str, file: str) -> Problem:
    return invalid(
        "it holds a control character",
        "remove the character, and save the file as UTF-8",
        file,
        text.encode().count(b"\n", 0, error.position) + 1,
    )


def not_unicode(error: UnicodeError, text: str, file: str) -> Problem:
    if isinstance(error, UnicodeEncodeError):
        line = text.count("\n", 0, error.start) + 1
        return invalid("it holds half of a character", "save it as UTF-8", file, line)
    # The parser does not say which tag it was.
    line = text.count("\n", 0, found.start() if (found := _WIDE_ESCAPE.search(text)) else 0) + 1
    return invalid("a tag's % escapes are not UTF-8", _QUOTE_FIX, file, line)


def syntax_problem(error: MarkedYAMLError, text: str, file: str) -> Problem:
    if conflict := _CONFLICT.search(text):
        line = text.count("\n", 0, conflict.start()) + 1
        return invalid("it holds Git's conflict markers", "finish the merge", file, line)

    cause = error.problem or "it cannot be parsed"
    mark = (cause.startswith(_BLAMES_CONTEXT) and error.context_mark) or error.problem_mark
    lines = re.split(r"\r\n?|\n", text.rstrip())
    number = min(mark.line + 1 if mark else 1, len(lines))
    content = lines[number - 1]
    indentation = content[: len(content) - len(content.lstrip())]
    if "\t" in indentation or "tab character" in cause:
        return invalid("a tab is used for indentation", "indent with spaces", file, number)
    # One after a colon hides the key, which shows only on the next line.
    for suspect in range(max(number - 1, 1), number + 1):
        if _NO_BREAK_SPACE.search(lines[suspect - 1]):
            return invalid("a no-break space stands for a space", "retype it", file, suspect)
    if content.startswith("```"):
        return invalid("it holds a Markdown code fence", "remove the line", file, number)
    if "{{" in content:
        return invalid(cause, TEMPLATE_FIX, file, number)
    fix = next((fix for symptom, fix in _FIXES.items() if symptom in cause), _QUOTE_FIX)
    return invalid(cause, fix, file, number)
