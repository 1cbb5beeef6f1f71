"""Parameters that several kinds have."""

from collections.abc import Iterator

from trimtab.api.managed.forms import NUMBER_OR_TEXT, SWITCH, TEXT
from trimtab.api.managed.kinds import Breach
from trimtab.api.managed.params import OWN, Entries, Param, Target
from trimtab.api.meta import Json
from trimtab.problem import Problem

A_CLIENT = Target("openidclient", "Client")
A_GROUP = Target("group", "Group")
A_ROLE = Target("role", "Role")
# These have no mapping.
A_FLOW = Target("authenticationflow", "Flow")
AN_ORGANIZATION = Target("organization", "Organization")
A_SAML_CLIENT = Target("samlclient", "Client")


def parent(name: str, target: Target, *, required: bool = False) -> Param:
    """Names the object that this one is a part of."""
    return Param(name, to=OWN, required=required, immutable=True, refers_to=target)


def realm(name: str = "realmId") -> Param:
    return parent(name, Target("realm", "Realm"), required=True)


# Takes over an object that Keycloak makes itself, and neither creates nor deletes it.
IMPORT = Param("import", SWITCH, OWN)
# Terraform's way to say that a write-only secret has changed.
SECRET_VERSION = Param("clientSecretWoVersion", NUMBER_OR_TEXT, OWN)
# Keycloak has a list for each key, in no order. A manifest puts `##` between its values.
ATTRIBUTES = Entries(
    "attributes",
    "attributes",
    TEXT.then(lambda text: text.split("##"), lambda values: "##".join(sorted(values))),
)


def idle_version(values: Json) -> Iterator[Breach]:
    if SECRET_VERSION.name in values:
        cause = "it has no effect, as any change of the Secret is applied at once"
        yield Breach(SECRET_VERSION.name, Problem("field-idle", cause, "remove it").as_warning())
