"""Identity providers: other servers through which a realm's users sign in."""

from collections.abc import Iterator

from trimtab.api.keycloak.common import A_FLOW, AN_ORGANIZATION, SECRET_VERSION, idle_version, realm
from trimtab.api.managed.forms import QUOTED_LIST, QUOTED_SWITCH, SWITCH, TEXT, choice, one_of
from trimtab.api.managed.kinds import Breach, Mapping, breach
from trimtab.api.managed.params import Entries, Member, Param, Secret, Target, params
from trimtab.api.meta import Json

_CONFIG = "config/"
_NAME_FORMATS = {
    word: f"urn:oasis:names:tc:SAML:{version}:nameid-format:{name}"
    for word, version, name in (
        ("Email", "1.1", "emailAddress"),
        ("Kerberos", "2.0", "kerberos"),
        ("Persistent", "2.0", "persistent"),
        ("Transient", "2.0", "transient"),
        ("Unspecified", "1.1", "unspecified"),
        ("Windows Domain Qualified Name", "1.1", "WindowsDomainQualifiedName"),
        ("X.509 Subject Name", "1.1", "X509SubjectName"),
    )
}


def _common(protocol: str, flows: Target | None) -> list[Member]:
    return [
        realm("realm"),
        Param("alias", required=True, immutable=True),
        Param("providerId", initial=protocol, immutable=True),
        *params(TEXT, "displayName postBrokerLoginFlowAlias"),
        *params(SWITCH, "enabled storeToken", default=True),
        *params(SWITCH, "addReadTokenRoleOnCreate authenticateByDefault linkOnly trustEmail"),
        Param("hideOnLoginPage", SWITCH, "hideOnLogin"),
        Param("firstBrokerLoginFlowAlias", default="first broker login", refers_to=flows),
        Param("organizationId", refers_to=AN_ORGANIZATION),
        Param("orgDomain", to="config/kc.org.domain"),
        Param(
            "orgRedirectModeEmailMatches",
            QUOTED_SWITCH,
            "config/kc.org.broker.redirect.mode.email-matches",
        ),
        Param("syncMode", one_of("IMPORT", "FORCE", "LEGACY"), "config/syncMode", default="LEGACY"),
        *params(TEXT, "guiOrder loginHint", _CONFIG),
        Param("validateSignature", QUOTED_SWITCH, "config/validateSignature"),
        Entries("extraConfig", "config", is_shared=True),
    ]


def _oidc_rules(values: Json) -> Iterator[Breach]:
    if values.get("clientSecretSecretRef") and values.get("clientSecretWoSecretRef"):
        what = "it cannot go with clientSecretSecretRef"
        yield breach("clientSecretWoSecretRef", what, "remove one")
    yield from idle_version(values)


OIDC_PROVIDER = Mapping(
    "oidc",
    "IdentityProvider",
    "identityproviders",
    "An OpenID Connect server through which users sign in.",
    [
        *_common("oidc", A_FLOW),
        *params(TEXT, "authorizationUrl tokenUrl", _CONFIG, required=True),
        *params(TEXT, "userInfoUrl jwksUrl logoutUrl issuer", _CONFIG),
        # Upstream takes a missing key for an empty id, and its own examples count on that.
        Secret("clientId", "config/clientId", required=True, may_lack_key=True),
        Secret("clientSecret", "config/clientSecret", is_masked=True),
        Secret("clientSecretWo", "config/clientSecret", is_masked=True),
        SECRET_VERSION,
        Param("defaultScopes", to="config/defaultScope", default="openid"),
        Param("backchannelSupported", QUOTED_SWITCH, "config/backchannelSupported", default=True),
        *params(
            QUOTED_SWITCH,
            "uiLocales acceptsPromptNoneForwardFromClient disableUserInfo disableTypeClaimCheck",
            _CONFIG,
        ),
    ],
    natural_key=("realm", "alias"),
    outputs=[Param("internalId")],
    rules=_oidc_rules,
    newer_versions=("v1alpha2",),
)

SAML_PROVIDER = Mapping(
    "saml",
    "IdentityProvider",
    "identityproviders",
    "A SAML server through which users sign in.",
    [
        *_common("saml", None),
        *params(TEXT, "entityId singleSignOnServiceUrl", _CONFIG, required=True),
        *params(
            TEXT,
            "singleLogoutServiceUrl signingCertificate signatureAlgorithm principalType"
            " principalAttribute authnContextComparisonType",
            _CONFIG,
        ),
        Param("nameIdPolicyFormat", choice(_NAME_FORMATS), "config/nameIDPolicyFormat"),
        Param("xmlSignKeyInfoKeyNameTransformer", to="config/xmlSigKeyInfoKeyNameTransformer"),
        *params(QUOTED_LIST, "authnContextClassRefs authnContextDeclRefs", _CONFIG),
        *params(
            QUOTED_SWITCH,
            "backchannelSupported forceAuthn postBindingAuthnRequest postBindingLogout"
            " postBindingResponse wantAssertionsEncrypted wantAssertionsSigned"
            " wantAuthnRequestsSigned",
            _CONFIG,
        ),
    ],
    natural_key=("realm", "alias"),
    outputs=[Param("internalId")],
)
