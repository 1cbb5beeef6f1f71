"""Every kind that Trimtab serves."""

from trimtab.api.kustomizations import KUSTOMIZATION_KIND
from trimtab.api.sources import GIT_REPOSITORY_KIND

SERVED_KINDS = (GIT_REPOSITORY_KIND, KUSTOMIZATION_KIND)
