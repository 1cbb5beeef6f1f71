"""What is asked about: everything, a namespace, a kind, or one object."""

import difflib
from dataclasses import dataclass, replace

from trimtab.api.addons.standing import is_addon
from trimtab.api.meta import DEFAULT_NAMESPACE, Ref, Resource
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.diagnosis.managed import is_crossplanes
from trimtab.diagnosis.relations import is_a
from trimtab.diagnosis.scene import EVERYWHERE, Scene
from trimtab.problem import Problem, listing


@dataclass(frozen=True, slots=True)
class Question:
    # None for every served kind.
    resource: Resource | None = None
    name: str = ""
    namespace: str = EVERYWHERE
    # Where a name without a namespace is looked for first, and where a user who may not list
    # everywhere is taken to live.
    home: str = DEFAULT_NAMESPACE
    prefers_home: bool = True
    # Further kinds that the same word stands for.
    namesakes: tuple[Resource, ...] = ()

    def subjects_in(self, scene: Scene) -> list[Ref]:
        others = (
            e for e in scene.everything if is_a(e, ROLLOUT) or is_crossplanes(e) or is_addon(e)
        )
        found = [
            ref
            for ref in (scene.everything if self.resource else (*scene.objects, *others))
            if self.resource is None or is_a(ref, self.resource, *self.namesakes)
            if self.name in ("", ref.name) and self.namespace in (EVERYWHERE, ref.namespace)
        ]
        at_home = [ref for ref in found if ref.namespace == self.home]
        return sorted(at_home if self.name and self.prefers_home and at_home else found)

    def unanswerable(self, scene: Scene) -> Problem:
        """For a name that nothing has."""
        kind = self.resource.kind if self.resource else "kind or object"
        where = f"namespace {self.namespace}" if self.namespace else "any namespace"
        if not self.namespace and scene.is_confined:
            where = f"namespace {self.home}"
        fix = "check the name; if it should be there, `trimtab why` shows what keeps it away"
        if meant := self._meant(scene):
            fix = f"did you mean {listing(meant, 3)}?"
        return Problem("object-not-found", f"{kind} '{self.name}' not found in {where}", fix)

    def _meant(self, scene: Scene) -> list[Ref]:
        """The same name in another namespace or of another kind, or else one that is like it."""
        anywhere = replace(self, namespace=EVERYWHERE, prefers_home=False)
        for looser in (anywhere, replace(anywhere, resource=None)):
            if found := looser.subjects_in(scene):
                return found
        near = replace(self, name="").subjects_in(scene)
        names = difflib.get_close_matches(self.name, {each.name for each in near}, n=1)
        return [each for each in near if each.name in names]
