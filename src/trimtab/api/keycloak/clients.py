"""OpenID clients, their scopes, and protocol mappers."""

from collections.abc import Iterator
from typing import Any

from trimtab.api.keycloak.common import (
    A_CLIENT,
    A_FLOW,
    A_SAML_CLIENT,
    IMPORT,
    SECRET_VERSION,
    idle_version,
    parent,
    realm,
)
from trimtab.api.managed.forms import (
    QUOTED_NUMBER,
    QUOTED_SWITCH,
    SET,
    SWITCH,
    TEXT,
    Form,
    joined,
    one_of,
)
from trimtab.api.managed.kinds import Breach, Mapping, breach
from trimtab.api.managed.params import OWN, Block, Entries, Param, Secret, Target, params
from trimtab.api.meta import Json

_EXTRA_CONFIG = Entries("extraConfig", "attributes", is_shared=True)
_FLOWS = "standardFlowEnabled implicitFlowEnabled directAccessGrantsEnabled serviceAccountsEnabled"


def _attribute(name: str, key: str, form: Form = TEXT, **options: Any) -> Param:
    return Param(name, form, f"attributes/{key}", **options)


def _flag(name: str, key: str, *, on: bool = False) -> Param:
    return _attribute(name, key, QUOTED_SWITCH, default=on or None, absent=on)


def _client_rules(values: Json) -> Iterator[Breach]:
    access = str(values.get("accessType")).upper()
    forbidden = {
        "BEARER-ONLY": _FLOWS,
        "PUBLIC": "serviceAccountsEnabled standardTokenExchangeEnabled",
    }
    for name in filter(values.get, forbidden.get(access, "").split()):
        yield breach(name, f"a {access} client cannot have it", "make the client CONFIDENTIAL")
    flow = next(filter(values.get, _FLOWS.split()[:2]), None)
    if flow and not (values.get("validRedirectUris") or values.get("import")):
        what = "no login can end without validRedirectUris"
        yield breach(flow, what, "list one", is_fatal=False)
    secrets = "clientSecretSecretRef clientSecretWoSecretRef clientSecretRegenerateWhenChanged"
    if len(given := list(filter(values.get, secrets.split()))) > 1:
        yield breach(given[1], f"it cannot go with {given[0]}", "remove one")
    yield from idle_version(values)


CLIENT = Mapping(
    "openidclient",
    "Client",
    "clients",
    "An OpenID Connect client.",
    [
        realm(),
        IMPORT,
        Param("clientId", required=True),
        Param("accessType", one_of("CONFIDENTIAL", "PUBLIC", "BEARER-ONLY"), required=True),
        Secret("clientSecret", "secret"),
        Secret("clientSecretWo", "secret"),
        SECRET_VERSION,
        Entries("clientSecretRegenerateWhenChanged", OWN),
        Param("clientAuthenticatorType", default="client-secret"),
        *params(TEXT, "name description rootUrl adminUrl baseUrl"),
        *params(SWITCH, "enabled fullScopeAllowed", default=True),
        *params(SWITCH, _FLOWS, initial=False),
        *params(SWITCH, "consentRequired alwaysDisplayInConsole"),
        Param("frontchannelLogoutEnabled", SWITCH, "frontchannelLogout"),
        Param("validRedirectUris", SET, "redirectUris", initial=[]),
        Param("webOrigins", SET, initial=[]),
        _attribute("validPostLogoutRedirectUris", "post.logout.redirect.uris", joined(SET, "##")),
        _attribute(
            "pkceCodeChallengeMethod", "pkce.code.challenge.method", one_of("plain", "S256")
        ),
        _attribute("accessTokenLifespan", "access.token.lifespan"),
        _attribute("clientSessionIdleTimeout", "client.session.idle.timeout"),
        _attribute("clientSessionMaxLifespan", "client.session.max.lifespan"),
        _attribute("clientOfflineSessionIdleTimeout", "client.offline.session.idle.timeout"),
        _attribute("clientOfflineSessionMaxLifespan", "client.offline.session.max.lifespan"),
        _attribute("loginTheme", "login_theme"),
        _attribute("consentScreenText", "consent.screen.text"),
        _attribute("backchannelLogoutUrl", "backchannel.logout.url"),
        _attribute("frontchannelLogoutUrl", "frontchannel.logout.url"),
        _attribute("oauth2DeviceCodeLifespan", "oauth2.device.code.lifespan"),
        _attribute("oauth2DevicePollingInterval", "oauth2.device.polling.interval"),
        _attribute("oauth2JwtAuthorizationGrantIdp", "oauth2.jwt.authorization.grant.idp"),
        _attribute(
            "allowRefreshTokenInStandardTokenExchange",
            "standard.token.exchange.enableRefreshRequestedTokenType",
        ),
        _flag("useRefreshTokens", "use.refresh.tokens", on=True),
        _flag("useRefreshTokensClientCredentials", "client_credentials.use_refresh_token"),
        _flag("backchannelLogoutSessionRequired", "backchannel.logout.session.required", on=True),
        _flag("backchannelLogoutRevokeOfflineSessions", "backchannel.logout.revoke.offline.tokens"),
        _flag("displayOnConsentScreen", "display.on.consent.screen"),
        _flag("excludeIssuerFromAuthResponse", "exclude.issuer.from.auth.response"),
        _flag("excludeSessionStateFromAuthResponse", "exclude.session.state.from.auth.response"),
        _flag("oauth2DeviceAuthorizationGrantEnabled", "oauth2.device.authorization.grant.enabled"),
        _flag("oauth2JwtAuthorizationGrantEnabled", "oauth2.jwt.authorization.grant.enabled"),
        _flag("requireDpopBoundTokens", "dpop.bound.access.tokens"),
        _flag("standardTokenExchangeEnabled", "standard.token.exchange.enabled"),
        _EXTRA_CONFIG,
        Block(
            "authenticationFlowBindingOverrides",
            [
                Param("browserId", to="browser", refers_to=A_FLOW),
                Param("directGrantId", to="direct_grant", refers_to=A_FLOW),
            ],
            "authenticationFlowBindingOverrides/",
        ),
        Block(
            "authorization",
            [
                Param(
                    "policyEnforcementMode",
                    one_of("ENFORCING", "PERMISSIVE", "DISABLED"),
                    required=True,
                    stays=True,
                ),
                Param(
                    "decisionStrategy",
                    one_of("UNANIMOUS", "AFFIRMATIVE", "CONSENSUS"),
                    default="UNANIMOUS",
                    stays=True,
                ),
                Param("allowRemoteResourceManagement", SWITCH, default=False, stays=True),
                Param("keepDefaults", SWITCH, OWN),
            ],
            "authorizationSettings/",
            switch=Param("authorizationServicesEnabled", SWITCH),
        ),
    ],
    natural_key=("realmId", "clientId"),
    outputs=params(TEXT, "resourceServerId serviceAccountUserId"),
    rules=_client_rules,
    newer_versions=("v1alpha2",),
)

CLIENT_SCOPE = Mapping(
    "openidclient",
    "ClientScope",
    "clientscopes",
    "An OpenID Connect client scope.",
    [
        realm(),
        Param("name", required=True),
        Param("description"),
        _attribute("consentScreenText", "consent.screen.text"),
        _attribute("guiOrder", "gui.order", QUOTED_NUMBER),
        _flag("includeInTokenScope", "include.in.token.scope", on=True),
        _flag("includeInOpenidProviderMetadata", "include.in.openid.provider.metadata", on=True),
        _EXTRA_CONFIG,
    ],
    natural_key=("realmId", "name"),
)


def _scopes(which: str) -> Mapping:
    return Mapping(
        "openidclient",
        f"Client{which.title()}Scopes",
        f"client{which}scopes",
        f"All {which} scopes of a client. Any other is detached.",
        [realm(), parent("clientId", A_CLIENT, required=True), Param(f"{which}Scopes", SET)],
        natural_key=("realmId", "clientId"),
        relates=f"{which}Scopes",
    )


DEFAULT_SCOPES, OPTIONAL_SCOPES = _scopes("default"), _scopes("optional")

_HOLDERS = [
    parent("clientId", A_CLIENT),
    parent("clientScopeId", Target("openidclient", "ClientScope")),
    parent("samlClientId", A_SAML_CLIENT),
    parent("samlClientScopeId", Target("samlclient", "ClientScope")),
]


def _mapper_rules(values: Json) -> Iterator[Breach]:
    given = {
        each.name.lower().removeprefix("saml")
        for each in _HOLDERS
        if any(values.get(name) for name in (each.name, each.ref_name, each.selector_name))
    }
    if len(given) != 1:
        what = "a mapper belongs to either a client or a client scope"
        yield breach("clientId", what, "give one of clientId and clientScopeId, or its reference")


PROTOCOL_MAPPER = Mapping(
    "client",
    "ProtocolMapper",
    "protocolmappers",
    "Puts a claim into the tokens of a client or a client scope.",
    [
        realm(),
        *_HOLDERS,
        *params(TEXT, "name protocol", required=True, immutable=True),
        Param("protocolMapper", required=True),
        Entries("config", "config"),
    ],
    natural_key=("realmId", *(each.name for each in _HOLDERS), "name"),
    rules=_mapper_rules,
)
