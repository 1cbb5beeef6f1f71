"""The dotenv and INI formats as sops reads and prints them. Both flatten its metadata."""

import re
from typing import Any

from trimtab.render.sops.document import (
    Branch,
    Comment,
    Entry,
    as_bytes,
    from_json,
    go_float,
    malformed,
    unprintable,
)

_STEP = re.compile(r"__(map|list)_")
_DEFAULT_SECTION = "DEFAULT"
_INI_LINE = re.compile(
    r'''[ \t]*+(?:
        (?P<comment>[#;].*)
      | \[(?P<section>.+)\][ \t]*
      | (?P<key>`[^`\n]+`|"""[^\n]+?"""|[^=:\n]++)[ \t]*+[=:][ \t]*+
        (?:"""(?P<long>(?s:.*?))""".*|(?P<value>.*))
    )?(?:\n|\Z)''',
    re.VERBOSE,
)


def read_dotenv(text: str) -> Branch:
    items: list[Entry | Comment] = []
    metadata = {}
    for number, line in enumerate(text.split("\n"), 1):
        key, equals, value = line.replace("\\n", "\n").partition("=")
        if line.startswith("#"):
            items.append(Comment(line[1:]))
        elif line.startswith("sops_"):
            metadata[key.removeprefix("sops_")] = value
        elif equals:
            items.append(Entry(key, value))
        elif line.strip():
            raise malformed("a line is neither NAME=value nor a comment", number)
    return Branch([*items, Entry("sops", _unflatten(metadata))])


def write_dotenv(root: Branch) -> str:
    lines = []
    for item in root.items:
        if isinstance(item, Comment):
            lines.append(f"#{item.text}\n")
        else:
            lines.append(f"{item.key}=" + _text(item).replace("\n", "\\n") + "\n")
    return "".join(lines)


def read_ini(text: str) -> Branch:
    """A section's comment is its first item, and a key's comment follows the key."""
    sections = [Entry(_DEFAULT_SECTION, Branch())]
    remarks: list[str] = []
    position = 0
    while position < len(text):
        line = _INI_LINE.match(text, position)
        if line is None:
            number = text.count("\n", 0, position) + 1
            raise malformed("a line is not a [section], name = value or a comment", number)
        position = line.end()
        if line["comment"]:
            remarks.append(line["comment"].strip())
        elif line["section"] or line["key"]:
            if line["section"]:
                sections.append(Entry(line["section"], Branch()))
            else:
                sections[-1].value.items.append(_ini_entry(line))
            if remarks:
                sections[-1].value.items.append(Comment("\n".join(remarks).lstrip("#; ")))
            remarks = []
    metadata = {
        key: value.replace("\\n", "\n")
        for name, section in sections
        if name == "sops"
        for key, value in section.entries
    }
    root = Branch(list(sections)).without("sops")
    return Branch([*root.items, Entry("sops", _unflatten(metadata))])


def _ini_entry(line: re.Match[str]) -> Entry:
    key = _unquoted(line["key"].strip(), ("`", '"""'))
    if line["long"] is not None:
        return Entry(key, line["long"])
    return Entry(key, _unquoted(line["value"].strip(), ("`", '"')))


def _unquoted(text: str, quotes: tuple[str, ...]) -> str:
    for quote in quotes:
        if len(text) >= 2 * len(quote) and text.startswith(quote) and text.endswith(quote):
            return text[len(quote) : -len(quote)]
    return text


def write_ini(root: Branch) -> str:
    printed = []
    for number, (name, section) in enumerate(root.entries):
        if not isinstance(section, Branch):
            raise unprintable(f"'{name}' is not an INI section")
        lines = _ini_section(
            section, "" if (number, name.upper()) == (0, _DEFAULT_SECTION) else name
        )
        if lines:
            printed.append("".join(f"{line}\n" for line in lines))
    return "\n".join(printed)


def _ini_section(section: Branch, name: str) -> list[str]:
    width = max((len(as_bytes(_ini_key(entry.key))) for entry in section.entries), default=0)
    lines = [f"[{name}]"] if name else []
    for item in section.items:
        if isinstance(item, Comment):
            lines[-1:-1] = [_ini_comment(line) for line in item.text.split("\n") if line]
        else:
            key = _ini_key(item.key)
            lines.append(f"{key}{' ' * (width - len(as_bytes(key)))} = {_ini_value(_text(item))}")
    return lines


def _ini_comment(line: str) -> str:
    return f"{line[0]} {line[1:].strip()}" if line[0] in "#;" else f"; {line.strip()}"


def _ini_key(key: str) -> str:
    if re.search('["=:]', key):
        return f"`{key}`"
    return f'"""{key}"""' if "`" in key else key


def _ini_value(text: str) -> str:
    if "\n" in text or "`" in text:
        return f'"""{text}"""'
    if "#" in text or ";" in text:
        return f"`{text}`"
    return text if text == text.strip() else f'"{text}"'


def _text(entry: Entry) -> str:
    match entry.value:
        case str(text):
            return text
        case Branch() | list():
            raise unprintable(f"'{entry.key}' holds more than one value")
        case None:
            return "<nil>"
        case float(number):
            text = go_float(number).upper()
            return f"{text}.0" if text.lstrip("-").isdigit() else text
    return str(entry.value).lower()


def _unflatten(flat: dict[str, str]) -> Any:
    """`age__list_0__map_enc` stands for `age[0].enc`."""
    root: dict[Any, Any] = {}
    for name, value in flat.items():
        first, *rest = _STEP.split(name)
        node, step = root, ("map", first)
        for following in zip(rest[::2], rest[1::2], strict=True):
            node, step = node.setdefault(step, {}), following
            if not isinstance(node, dict):
                raise malformed("its sops metadata contradicts itself")
        node[step] = value
    return from_json(_with_lists(root))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    members = {name: _with_lists(child) for (_, name), child in node.items()}
    return list(members.values()) if any(kind == "list" for kind, _ in node) else members
