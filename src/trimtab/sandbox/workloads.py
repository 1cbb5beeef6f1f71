"""Which workload clusters a sandbox has. Each is a sandbox of its own, in a folder by its name."""

from collections.abc import Iterable, Sequence

from trimtab.api.meta import Key
from trimtab.formats.labels import is_label_value, is_subdomain
from trimtab.problem import Problem, ProblemError
from trimtab.sandbox.folder import Folder

_USUAL_NAMESPACE = "default"


def parse_workloads(given: Iterable[str]) -> list[Key]:
    """Each is NAME or NAMESPACE/NAME."""
    found: dict[str, Key] = {}
    for each in given:
        namespace, slash, name = each.rpartition("/")
        key = Key(namespace if slash else _USUAL_NAMESPACE, name)
        # The name is also the value of a label.
        if "." in key.namespace or not all(is_subdomain(p) and is_label_value(p) for p in key):
            raise _invalid(
                f"--workload '{each}' is not NAME or NAMESPACE/NAME",
                "use at most 63 lower-case letters, digits and '-' for each",
            )
        if name in found:
            raise _invalid(
                f"--workload names '{name}' twice",
                "give each a name of its own, even in another namespace",
            )
        found[name] = key
    return list(found.values())


def flag_for(cluster: Key) -> str:
    return f"--workload {cluster.name if cluster.namespace == _USUAL_NAMESPACE else cluster}"


def with_former(folder: Folder, asked: Sequence[Key]) -> list[Key]:
    """Those of earlier starts stay, until their folders are deleted."""
    kept = (each for each in folder.read_workloads() if folder.workload(each.name).state.is_dir())
    found = {each.name: each for each in kept}
    for each in asked:
        if (former := found.setdefault(each.name, each)) != each:
            raise _invalid(
                f"the sandbox has a workload '{each.name}' already, in '{former.namespace}'",
                f"choose another name, or delete {folder.workload(each.name).directory}",
            )
    return list(found.values())


def _invalid(cause: str, fix: str) -> ProblemError:
    return ProblemError(Problem("sandbox-workload-invalid", cause, fix))
