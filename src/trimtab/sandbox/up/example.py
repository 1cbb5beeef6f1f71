"""The example that ships with Trimtab."""

import shutil
from dataclasses import replace
from pathlib import Path

import trimtab
from trimtab.sandbox.up.options import Options

_PACKAGE = Path(trimtab.__file__).parent
# In a wheel, and in the checkout behind an editable install.
_PLACES = (_PACKAGE / "examples" / "platform", _PACKAGE.parents[1] / "examples" / "platform")


def with_example(options: Options, folder: Path) -> Options:
    """It runs from a copy in `folder`, which the user may edit and break."""
    original = next((each for each in _PLACES if each.is_dir()), _PLACES[0])
    copy = folder / "example"
    # File by file, since an installation's read-only modes must not come along.
    for file in filter(Path.is_file, original.rglob("*")):
        target = copy / file.relative_to(original)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, target)
    return replace(
        options,
        repo=copy,
        path=options.path or "clusters/staging",
        age_key=options.age_key or copy / "public-demo.agekey",
    )
