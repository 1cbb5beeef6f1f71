"""How sure it is that an object which no unit makes is missing."""

from dataclasses import replace

from trimtab.api.meta import Ref
from trimtab.preview.graph.gaps import gaps_of
from trimtab.preview.graph.names import names_of
from trimtab.preview.model import Item, Preview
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
