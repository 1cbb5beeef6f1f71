"""Small repositories in memory, rendered with the real kustomize."""

import msgspec
import pytest

from tests.support.components import unavailable
from trimtab.api.kustomizations import KustomizationSpec
from trimtab.formats import yaml
from trimtab.formats.tree import Tree
from trimtab.problem import ProblemError
from trimtab.render.kustomization import Inputs, render
from trimtab.tools import binaries

REQUIRED = {"sourceRef": {"kind": "GitRepository", "name": "repo"}, "interval": "5m", "prune": True}

DEPLOYMENT = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  template:
    spec:
      containers:
        - name: web
          image: web:1
        - name: proxy
          image: proxy:1
"""


def config_map(name, data="a: b", metadata=""):
    """`data` is on line 6; `metadata` is flow-style entries to add."""
    head = f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  {{name: '{name}', {metadata}}}\n"
    return f"{head}data:\n  {data}\n"


def component(text):
    return f"apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n{text}"


def as_bytes(files):
    """A file is bytes, text, or a value to write as YAML."""
    texts = {p: yaml.dump_all([c]) if isinstance(c, dict) else c for p, c in files.items()}
    return {p: c.encode() if isinstance(c, str) else c for p, c in texts.items()}


def tree_of(files):
    return Tree.of(as_bytes(files))


async def rendered(files, spec=None, previous=None, **inputs):
    try:
        await binaries.ensure("kustomize")
    except ProblemError as error:
        unavailable(str(error))
    spec = msgspec.convert(REQUIRED | (spec or {}), KustomizationSpec)
    return await render(spec, Inputs(tree_of(files), **inputs), previous)


async def objects(files, spec=None, **inputs):
    """By name."""
    result = await rendered(files, spec, **inputs)
    return {each["metadata"]["name"]: each for each in result.objects()}


async def failure(files, spec=None, **inputs):
    with pytest.raises(ProblemError) as caught:
        await rendered(files, spec, **inputs)
    assert "trimtab-build" not in str(caught.value)
    return caught.value.problem
