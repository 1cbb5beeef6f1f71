"""Realm."""

from collections.abc import Iterator

from trimtab.api.managed.forms import NUMBER, QUOTED_SWITCH, SET, SWITCH, TEXT, duration, one_of
from trimtab.api.managed.kinds import Breach, Mapping, breach
from trimtab.api.managed.params import OWN, Block, Entries, Param, Secret, params
from trimtab.api.meta import Json
from trimtab.formats.loose import entries

_UNSPECIFIED = "not specified"

_SMTP = Block(
    "smtpServer",
    [
        *params(TEXT, "host from", required=True),
        *params(TEXT, "port fromDisplayName replyTo replyToDisplayName envelopeFrom"),
        *params(QUOTED_SWITCH, "ssl starttls"),
        Param("allowUtf8", QUOTED_SWITCH, "allowutf8"),
        Block(
            "auth",
            [
                Param("username", to="user", required=True),
                Secret("password", "password", is_masked=True, required=True),
            ],
        ),
        Block(
            "tokenAuth",
            [
                Param("username", to="user", required=True),
                Param("url", to="authTokenUrl", required=True),
                Param("clientId", to="authTokenClientId", required=True),
                Param("scope", to="authTokenScope"),
                Secret("clientSecret", "authTokenClientSecret", is_masked=True, required=True),
            ],
        ),
    ],
    prefix="smtpServer/",
)
_HEADERS = Block(
    "headers",
    [
        Param("xFrameOptions", default="SAMEORIGIN"),
        Param(
            "contentSecurityPolicy",
            default="frame-src 'self'; frame-ancestors 'self'; object-src 'none';",
        ),
        Param("contentSecurityPolicyReportOnly", default=""),
        Param("xContentTypeOptions", default="nosniff"),
        Param("xRobotsTag", default="none"),
        Param("xXssProtection", to="xXSSProtection"),
        Param("strictTransportSecurity", default="max-age=31536000; includeSubDomains"),
        Param("referrerPolicy", default="no-referrer"),
    ],
    prefix="browserSecurityHeaders/",
)
_BRUTE_FORCE = Block(
    "bruteForceDetection",
    [
        Param("permanentLockout", SWITCH, default=False),
        Param("bruteForceStrategy", one_of("MULTIPLE", "LINEAR"), default="MULTIPLE"),
        Param("maxTemporaryLockouts", NUMBER, default=0),
        Param("maxLoginFailures", NUMBER, "failureFactor", default=30),
        *params(NUMBER, "waitIncrementSeconds minimumQuickLoginWaitSeconds", default=60),
        Param("quickLoginCheckMilliSeconds", NUMBER, default=1000),
        Param("maxFailureWaitSeconds", NUMBER, default=900),
        Param("failureResetTimeSeconds", NUMBER, "maxDeltaTimeSeconds", default=43200),
    ],
    switch=Param("bruteForceProtected", SWITCH),
)
_OTP = Block(
    "otpPolicy",
    [
        Param("type", one_of("totp", "hotp"), "Type", default="totp"),
        Param("algorithm", TEXT, "Algorithm", default="HmacSHA1"),
        Param("digits", NUMBER, "Digits", default=6),
        Param("initialCounter", NUMBER, "InitialCounter", default=2),
        Param("lookAheadWindow", NUMBER, "LookAheadWindow", default=1),
        Param("period", NUMBER, "Period", default=30),
        Param("codeReusable", SWITCH, "CodeReusable", default=False),
    ],
    prefix="otpPolicy",
)
_WEB_AUTHN = [
    Param("acceptableAaguids", SET, "AcceptableAaguids"),
    Param("extraOrigins", SET, "ExtraOrigins"),
    Param("signatureAlgorithms", SET, "SignatureAlgorithms", stays=True),
    Param("avoidSameAuthenticatorRegister", SWITCH, "AvoidSameAuthenticatorRegister"),
    Param("createTimeout", NUMBER, "CreateTimeout"),
    Param("relyingPartyEntityName", TEXT, "RpEntityName", default="keycloak"),
    Param("relyingPartyId", TEXT, "RpId"),
    # Only newer servers have it, so no default is held.
    Param("discoverableCredential", TEXT, "ResidentKey", stays=True),
    *(
        Param(name, TEXT, name[0].upper() + name[1:], default=_UNSPECIFIED)
        for name in (
            "attestationConveyancePreference",
            "authenticatorAttachment",
            "requireResidentKey",
            "userVerificationRequirement",
        )
    ),
]


def _rules(values: Json) -> Iterator[Breach]:
    for name in ("registrationEmailAsUsername", "loginWithEmailAllowed"):
        if values.get("duplicateEmailsAllowed") and values.get(name):
            yield breach("duplicateEmailsAllowed", f"it cannot go with {name}", "turn one off")
    for each in entries(values, "internationalization"):
        if each.get("defaultLocale") not in (each.get("supportedLocales") or ()):
            what = "defaultLocale is not among supportedLocales"
            yield breach("internationalization", what, "add it there")
    if any(each.get("auth") and each.get("tokenAuth") for each in entries(values, "smtpServer")):
        yield breach("smtpServer", "it has both auth and tokenAuth", "remove one")


REALM = Mapping(
    "realm",
    "Realm",
    "realms",
    "A Keycloak realm.",
    [
        Param("realm", required=True, immutable=True),
        Param("internalId", to="id", immutable=True),
        Param("enabled", SWITCH, default=True),
        Param("sslRequired", one_of("none", "external", "all"), default="external"),
        Param("terraformDeletionProtection", SWITCH, OWN),
        Param("userManagedAccess", SWITCH, "userManagedAccessAllowed"),
        *params(TEXT, "displayName displayNameHtml passwordPolicy defaultSignatureAlgorithm"),
        *params(TEXT, "loginTheme accountTheme adminTheme emailTheme"),
        *params(
            SWITCH,
            "registrationAllowed registrationEmailAsUsername editUsernameAllowed rememberMe"
            " resetPasswordAllowed verifyEmail loginWithEmailAllowed duplicateEmailsAllowed",
            initial=False,
        ),
        *params(
            SWITCH,
            "organizationsEnabled adminPermissionsEnabled revokeRefreshToken"
            " offlineSessionMaxLifespanEnabled",
        ),
        Param("refreshTokenMaxReuse", NUMBER),
        Param("oauth2DevicePollingInterval", NUMBER, stays=True),
        *params(
            duration(),
            "accessCodeLifespan accessCodeLifespanLogin accessCodeLifespanUserAction"
            " accessTokenLifespan accessTokenLifespanForImplicitFlow oauth2DeviceCodeLifespan"
            " actionTokenGeneratedByAdminLifespan actionTokenGeneratedByUserLifespan"
            " clientSessionIdleTimeout clientSessionMaxLifespan offlineSessionIdleTimeout"
            " offlineSessionMaxLifespan ssoSessionIdleTimeout ssoSessionIdleTimeoutRememberMe"
            " ssoSessionMaxLifespan ssoSessionMaxLifespanRememberMe",
            stays=True,
        ),
        *params(
            TEXT,
            "browserFlow registrationFlow directGrantFlow resetCredentialsFlow"
            " clientAuthenticationFlow dockerAuthenticationFlow firstBrokerLoginFlow",
            stays=True,
        ),
        *params(SET, "defaultDefaultClientScopes defaultOptionalClientScopes"),
        Entries("attributes", "attributes"),
        Block(
            "internationalization",
            [Param("supportedLocales", SET), Param("defaultLocale")],
            switch=Param("internationalizationEnabled", SWITCH),
        ),
        Block("securityDefenses", [_HEADERS, _BRUTE_FORCE]),
        Block("webAuthnPolicy", _WEB_AUTHN, "webAuthnPolicy"),
        Block(
            "webAuthnPasswordlessPolicy",
            [*_WEB_AUTHN, Param("passwordlessPasskeysEnabled", SWITCH, "PasskeysEnabled")],
            "webAuthnPolicyPasswordless",
        ),
        _OTP,
        _SMTP,
    ],
    natural_key=("realm",),
    rules=_rules,
)
