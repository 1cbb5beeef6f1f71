"""YAML as the Go tools read and write it.

PyYAML's own loader follows YAML 1.1 to the letter and so disagrees with both kustomize and
kubectl. Only its C parser and emitter are used here; the meaning of the text is decided by us.
Values are those of JSON: every key is a string, and no two places share a list or a mapping.
"""

from trimtab.formats.yaml.reader import Document, Step, documents, load, load_all
from trimtab.formats.yaml.scalars import Dialect, as_text
from trimtab.formats.yaml.simple import is_simple, is_string_unquoted
from trimtab.formats.yaml.text import decode, encode
from trimtab.formats.yaml.writer import dump_all, dump_as_go

__all__ = [
    "Dialect",
    "Document",
    "Step",
    "as_text",
    "decode",
    "documents",
    "dump_all",
    "dump_as_go",
    "encode",
    "is_simple",
    "is_string_unquoted",
    "load",
    "load_all",
]
