"""Command lines about one object. A name may come from a tenant's spec, so every word is quoted."""

import shlex

from trimtab.api.meta import Ref


def kubectl(verb: str, ref: Ref, *flags: str) -> str:
    """With the group of a custom kind, since other projects have a Bucket or a HelmChart too."""
    kind = f"{ref.kind.lower()}.{ref.group}" if "." in ref.group else ref.kind.lower()
    return _line("kubectl", verb, kind, ref.name, *_in_namespace(ref), *flags)


def describe(ref: Ref) -> str:
    return kubectl("describe", ref)


def logs(pod: Ref, container: str) -> str:
    return _line("kubectl", "logs", pod.name, *_in_namespace(pod), "-c", container)


def warnings_in(ref: Ref) -> str:
    """Those of its whole namespace, for an object that is gone."""
    return _line("kubectl", "events", *_in_namespace(ref), "--types=Warning")


def trimtab(verb: str, ref: Ref, *flags: str) -> str:
    return _line("trimtab", verb, ref.kind.lower(), ref.name, *_in_namespace(ref), *flags)


def fleet(ref: Ref) -> str:
    return _line("trimtab", "fleet", *_in_namespace(ref))


def events(ref: Ref) -> str:
    return _line("trimtab", "events", "--for", f"{ref.kind}/{ref.name}", *_in_namespace(ref))


def _in_namespace(ref: Ref) -> tuple[str, ...]:
    return ("-n", ref.namespace) if ref.namespace else ()


def _line(*words: str) -> str:
    return shlex.join(filter(None, words))
