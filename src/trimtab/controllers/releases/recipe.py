"""What a revision is made from, and the note of that which is stored with it."""

import msgspec

from trimtab.helm.record import ChartName


class Recipe(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """All that a revision is made from."""

    chart: ChartName
    config_digest: str
    oci_digest: str = ""
    post_renderers_digest: str = ""
    common_metadata_digest: str = ""


class Note(msgspec.Struct, frozen=True):
    """Stored with each revision, for a later process to tell whose action it was, and which."""

    uid: str
    action: str
    recipe: Recipe

    def __str__(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def parse(cls, text: str) -> "Note | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.DecodeError:
            return None
