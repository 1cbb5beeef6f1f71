"""`python -m trimtab.install.chart DIR [--image REF]` writes the Helm chart, ready to package.

Its templates come with the package. Its version, its image and its CRDs are added here.
"""

import re
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

import click

from trimtab.api.crds import crd_of
from trimtab.api.installed import NAME, version
from trimtab.api.served import SERVED_KINDS
from trimtab.formats import yaml
from trimtab.install.manifests import CHART
from trimtab.install.options import OLDEST_KUBERNETES, default_image


def chart_files(image: str) -> dict[str, str]:
    description = {
        "apiVersion": "v2",
        "name": NAME,
        "description": "Delivers a Git repository to Kubernetes, from manifests written for Flux.",
        "version": chart_version(version()),
        "appVersion": version(),
        "kubeVersion": ">={}.{}.0-0".format(*OLDEST_KUBERNETES),
        # Not in values.yaml, or `helm upgrade --reuse-values` would keep the old image.
        "annotations": {"image": image},
    }
    return {
        "Chart.yaml": yaml.dump_all([description]),
        **dict(_packaged(CHART)),
        **{f"definitions/{k.crd_name}.yaml": yaml.dump_all([crd_of(k)]) for k in SERVED_KINDS},
    }


def chart_version(package_version: str) -> str:
    """Helm takes only semver, which writes Python's 1.0.0rc1 as 1.0.0-rc1."""
    return re.sub(r"^(\d+\.\d+\.\d+)[._]?(?=[^\d])", r"\1-", package_version).replace("_", ".")


def _packaged(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, str]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _packaged(entry, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry.read_text(encoding="utf-8")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--image", metavar="REF", help="The image that the chart runs by default.")
def main(folder: Path, image: str | None) -> None:
    """Write Trimtab's Helm chart into DIR."""
    try:
        for name, content in chart_files(image or default_image()).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content, encoding="utf-8")
    except OSError as error:
        raise click.UsageError(f"cannot write {error.filename}: {error.strerror}") from None


if __name__ == "__main__":
    main()
