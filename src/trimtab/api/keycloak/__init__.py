"""The kinds of provider-keycloak, each as a table of its parameters."""

from trimtab.api.keycloak import brokers, clients, ldap, people, realms
from trimtab.api.managed.kinds import Provider

KEYCLOAK = Provider(
    "keycloak",
    "provider-keycloak",
    (
        realms.REALM,
        clients.CLIENT,
        clients.CLIENT_SCOPE,
        clients.DEFAULT_SCOPES,
        clients.OPTIONAL_SCOPES,
        clients.PROTOCOL_MAPPER,
        people.ROLE,
        people.GROUP,
        people.MEMBERSHIPS,
        people.GROUP_ROLES,
        people.USER,
        ldap.FEDERATION,
        ldap.ATTRIBUTE_MAPPER,
        brokers.OIDC_PROVIDER,
        brokers.SAML_PROVIDER,
    ),
)
