"""Where Trimtab keeps what it can fetch or compute again."""

import os
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    """The folder may not exist yet, and may be deleted at any time."""
    if chosen := os.environ.get("TRIMTAB_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    return platformdirs.user_cache_path("trimtab")
