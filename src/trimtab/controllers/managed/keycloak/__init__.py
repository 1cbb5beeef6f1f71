"""The calls to Keycloak's admin API behind each of provider-keycloak's kinds."""

from trimtab.api import keycloak as kinds
from trimtab.controllers.managed.external import Driver
from trimtab.controllers.managed.keycloak import brokers, clients, ldap, people, realms, relations
from trimtab.controllers.managed.keycloak.admin import Admin

DRIVER = Driver(
    Admin,
    {
        kinds.realms.REALM: realms.Realm,
        kinds.clients.CLIENT: clients.Client,
        kinds.clients.CLIENT_SCOPE: clients.ClientScope,
        kinds.clients.DEFAULT_SCOPES: relations.DefaultScopes,
        kinds.clients.OPTIONAL_SCOPES: relations.OptionalScopes,
        kinds.clients.PROTOCOL_MAPPER: clients.ProtocolMapper,
        kinds.people.ROLE: people.Role,
        kinds.people.GROUP: people.Group,
        kinds.people.MEMBERSHIPS: relations.Memberships,
        kinds.people.GROUP_ROLES: relations.GroupRoles,
        kinds.people.USER: people.User,
        kinds.ldap.FEDERATION: ldap.Federation,
        kinds.ldap.ATTRIBUTE_MAPPER: ldap.AttributeMapper,
        kinds.brokers.OIDC_PROVIDER: brokers.OidcProvider,
        kinds.brokers.SAML_PROVIDER: brokers.SamlProvider,
    },
)
