"""Fields that are set on creation and then left as they are live."""

from trimtab.apply.ignore.rules import IgnoreRules

__all__ = ["IgnoreRules"]
