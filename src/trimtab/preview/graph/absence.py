"""How sure it is that an object which no unit makes is missing."""

from dataclasses import replace

from trimtab.api.meta import Ref
from trimtab.preview.graph.gaps import gaps_of
from trimtab.preview.graph.names import Guess, names_of
from trimtab.preview.graph.references import Reference
from trimtab.preview.model import Item, Preview
from trimtab.preview.places.traces import without_hash
from trimtab.problem import Problem


def judged(problem: Problem, ref: Ref, user: Item, preview: Preview) -> Problem:
    """`problem` says, in a controller's words, that `ref` is not found."""
    names, gaps, cluster = names_of(preview), gaps_of(preview), user.cluster
    message = problem.message.replace(f"{ref} not found", f"nothing in the repository makes {ref}")
    problem = replace(problem, message=message, object="")
    guess = names.guess(ref, cluster)
    if guess and guess.part == "name":
        problem = replace(problem, fix=f"did you mean {guess.meant.name}? If not, {problem.fix}")
    if names.may_exist(ref, cluster):
        return problem.as_unchecked()
    if doubt := gaps.doubt(ref, cluster):
        problem = replace(problem, message=f"{message}; {doubt}")
        return problem.as_warning() if guess and guess.is_likely else problem.as_unchecked()
    # A tenant's repository counts on what the platform provides.
    is_elsewhere = ref.namespace != user.ref.namespace and not gaps.is_whole_cluster
    return problem.as_warning() if is_elsewhere else problem


def instead_of_config(ref: Ref, guess: Guess) -> str:
    """The fix for a reference to a ConfigMap or a Secret, which can name no namespace."""
    return {
        "name": f"did you mean {without_hash(guess.meant.name)}?",
        "kind": f"that name is a {guess.meant.kind}'s: set kind: {guess.meant.kind}",
        "namespace": f"it is in namespace {guess.meant.namespace or '(none)'}, and can be read"
        f" only from {ref.namespace}: create it there",
    }[guess.part]


def hash_not_followed(reference: Reference) -> Problem:
    return Problem(
        "config-not-found",
        f"{reference.field} names {reference.target}, but the generator adds a hash to that name,"
        " and kustomize does not follow it here",
        "set options.disableNameSuffixHash: true on the generator; or, in the same build, give"
        f" kustomize a nameReference for {reference.field.replace('.', '/')}/name under"
        " configurations",
    )
