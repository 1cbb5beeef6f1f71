"""The manual leads nowhere that does not exist: no page, heading, command or flag."""

import re
from functools import cache

import click

from tests.support.components import ROOT
from trimtab.cli.main import main

MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [*ROOT.glob("*.md"), *MANUAL, *ROOT.glob("examples/*/README.md")]

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
SPAN = re.compile(r"`([^`]+)`")
LINK = re.compile(r"\]\((?![a-z]+:)([^)#\s]*)(?:#([^)\s]+))?\)")
CALL = re.compile(r"(?:^|\$ |&& |\()trimtab ((?:(?! -- )[^|#;)\n])+)", re.M)
FLAG = re.compile(r"(?<!\S)--?[a-zA-Z][\w-]*")


@cache
def prose_of(page):
    return FENCE.sub("", page.read_text())


def links_in(page):
    for path, anchor in LINK.findall(SPAN.sub("", prose_of(page))):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def calls_in(page):
    blocks = [text for kind, text in FENCE.findall(page.read_text()) if kind in ("sh", "console")]
    spans = [" ".join(each.split()) for each in SPAN.findall(prose_of(page))]
    return CALL.findall("\n".join(blocks + spans).replace("\\\n", " "))


def flags_of(command):
    return {"--help", *(name for e in command.params for name in (*e.opts, *e.secondary_opts))}


def unknown_in(call):
    command, known = main, flags_of(main)
    for word in call.split():
        if not (isinstance(command, click.Group) and re.fullmatch("[a-z][a-z-]*", word)):
            break
        if (command := command.get_command(click.Context(command), word)) is None:
            return [word]
        known |= flags_of(command)
    return [flag for flag in FLAG.findall(call) if flag not in known]


def test_every_link_resolves():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]

    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(MANUAL) - {target for target, _ in links_in(ROOT / "README.md")} == set()


def test_every_command_and_flag_exists():
    calls = [(page.name, call) for page in PAGES for call in calls_in(page)]

    assert calls
    assert [(*each, unknown) for each in calls if (unknown := unknown_in(each[1]))] == []
