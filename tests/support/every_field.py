"""A value for every parameter of every Keycloak kind, other than its default where there is one."""


def on(names):
    return dict.fromkeys(names.split(), True)


def off(names):
    return dict.fromkeys(names.split(), False)


def realm(secret):
    lifetimes = (
        "accessCodeLifespan accessCodeLifespanLogin accessCodeLifespanUserAction"
        " accessTokenLifespan accessTokenLifespanForImplicitFlow oauth2DeviceCodeLifespan"
        " actionTokenGeneratedByAdminLifespan actionTokenGeneratedByUserLifespan"
        " clientSessionIdleTimeout clientSessionMaxLifespan offlineSessionIdleTimeout"
        " offlineSessionMaxLifespan ssoSessionIdleTimeout ssoSessionIdleTimeoutRememberMe"
        " ssoSessionMaxLifespan ssoSessionMaxLifespanRememberMe"
    )
    web_authn = {
        "acceptableAaguids": ["00000000-0000-0000-0000-000000000001"],
        "attestationConveyancePreference": "direct",
        "authenticatorAttachment": "platform",
        "avoidSameAuthenticatorRegister": True,
        "createTimeout": 60,
        "discoverableCredential": "required",
        "extraOrigins": ["https://a.example.com"],
        "relyingPartyEntityName": "shop",
        "relyingPartyId": "example.com",
        "requireResidentKey": "Yes",
        "signatureAlgorithms": ["ES256", "RS512"],
        "userVerificationRequirement": "required",
    }
    headers = (
        "contentSecurityPolicy contentSecurityPolicyReportOnly referrerPolicy xContentTypeOptions"
        " strictTransportSecurity xFrameOptions xRobotsTag xXssProtection"
    )
    counts = (
        "failureResetTimeSeconds maxFailureWaitSeconds maxLoginFailures maxTemporaryLockouts"
        " minimumQuickLoginWaitSeconds quickLoginCheckMilliSeconds waitIncrementSeconds"
    )
    brute_force = {name: 11 + index for index, name in enumerate(counts.split())}
    addresses = dict.fromkeys(("from", "replyTo", "envelopeFrom"), "shop@example.com")
    return {
        **dict.fromkeys(lifetimes.split(), "1h5m0s"),
        **on("adminPermissionsEnabled editUsernameAllowed loginWithEmailAllowed rememberMe"),
        **on("offlineSessionMaxLifespanEnabled organizationsEnabled registrationAllowed"),
        **on("resetPasswordAllowed revokeRefreshToken userManagedAccess verifyEmail enabled"),
        **off("duplicateEmailsAllowed registrationEmailAsUsername terraformDeletionProtection"),
        **dict.fromkeys(("loginTheme", "emailTheme"), "keycloak"),
        "accountTheme": "keycloak.v3",
        "adminTheme": "keycloak.v2",
        "attributes": {"team": "shop"},
        "browserFlow": "browser",
        "clientAuthenticationFlow": "clients",
        "directGrantFlow": "direct grant",
        "dockerAuthenticationFlow": "docker auth",
        "firstBrokerLoginFlow": "first broker login",
        "registrationFlow": "registration",
        "resetCredentialsFlow": "reset credentials",
        "defaultDefaultClientScopes": ["phone", "scope"],
        "defaultOptionalClientScopes": ["email"],
        "defaultSignatureAlgorithm": "ES256",
        "displayName": "Shop",
        "displayNameHtml": "<b>Shop</b>",
        "internationalization": [{"defaultLocale": "de", "supportedLocales": ["de", "en"]}],
        "oauth2DevicePollingInterval": 7,
        "otpPolicy": [
            {"algorithm": "HmacSHA256", "codeReusable": True, "digits": 8, "type": "hotp"}
            | {"initialCounter": 3, "lookAheadWindow": 2, "period": 40}
        ],
        "passwordPolicy": "length(8) and digits(1)",
        "refreshTokenMaxReuse": 2,
        "securityDefenses": [
            {
                "bruteForceDetection": [
                    brute_force | {"bruteForceStrategy": "LINEAR", "permanentLockout": True}
                ],
                "headers": [{name: name.lower() for name in headers.split()}],
            }
        ],
        "smtpServer": [
            addresses
            | on("allowUtf8 ssl starttls")
            | {"host": "127.0.0.1", "port": "1", "fromDisplayName": "A", "replyToDisplayName": "B"}
            | {"auth": [{"username": "shop", "passwordSecretRef": secret}]}
        ],
        "sslRequired": "none",
        "webAuthnPolicy": [web_authn],
        "webAuthnPasswordlessPolicy": [web_authn | on("passwordlessPasskeysEnabled")],
    }


def client(secret, flow):
    seconds = (
        "accessTokenLifespan clientOfflineSessionIdleTimeout clientOfflineSessionMaxLifespan"
        " clientSessionIdleTimeout clientSessionMaxLifespan oauth2DeviceCodeLifespan"
        " oauth2DevicePollingInterval"
    )
    urls = "adminUrl backchannelLogoutUrl baseUrl frontchannelLogoutUrl rootUrl"
    lists = "validPostLogoutRedirectUris validRedirectUris webOrigins"
    return {
        **dict.fromkeys(seconds.split(), "90"),
        **{name: f"https://a.example.com/{name}" for name in urls.split()},
        **{name: ["https://a.example.com", "https://b.example.com"] for name in lists.split()},
        **on("alwaysDisplayInConsole backchannelLogoutRevokeOfflineSessions consentRequired"),
        **on("directAccessGrantsEnabled displayOnConsentScreen excludeIssuerFromAuthResponse"),
        **on("excludeSessionStateFromAuthResponse frontchannelLogoutEnabled implicitFlowEnabled"),
        **on("oauth2DeviceAuthorizationGrantEnabled oauth2JwtAuthorizationGrantEnabled"),
        **on("requireDpopBoundTokens serviceAccountsEnabled standardFlowEnabled"),
        **on("standardTokenExchangeEnabled useRefreshTokensClientCredentials"),
        **off("backchannelLogoutSessionRequired enabled fullScopeAllowed import useRefreshTokens"),
        "allowRefreshTokenInStandardTokenExchange": "SAME_SESSION",
        "authenticationFlowBindingOverrides": [{"browserId": flow, "directGrantId": flow}],
        "authorization": [
            {"policyEnforcementMode": "PERMISSIVE", "decisionStrategy": "AFFIRMATIVE"}
            | on("allowRemoteResourceManagement keepDefaults")
        ],
        "clientAuthenticatorType": "client-secret-jwt",
        "clientSecretSecretRef": secret,
        "consentScreenText": "May we?",
        "description": "The shop's front",
        "extraConfig": {"logoUri": "https://a.example.com/logo"},
        "loginTheme": "keycloak",
        "name": "Storefront",
        "oauth2JwtAuthorizationGrantIdp": "oidc",
        "pkceCodeChallengeMethod": "S256",
    }


def federation(secret, url):
    return {
        **on("connectionPooling deleteDefaultMappers syncRegistrations trustEmail"),
        **on("usePasswordModifyExtendedOp validatePasswordPolicy"),
        **off("enabled importEnabled pagination startTls"),
        "batchSizeForSync": 10,
        "bindCredentialSecretRef": secret,
        "bindDn": "cn=admin,dc=example,dc=com",
        "cache": [
            {"policy": "EVICT_WEEKLY", "maxLifespan": "1m0s"}
            | {"evictionDay": 2, "evictionHour": 3, "evictionMinute": 4}
        ],
        "changedSyncPeriod": 86400,
        "connectionTimeout": "5s",
        "connectionUrl": url,
        "customUserSearchFilter": "(uid=*)",
        "debug": "true",
        "editMode": "WRITABLE",
        "fullSyncPeriod": 604800,
        "kerberos": [
            {"kerberosRealm": "EXAMPLE.COM", "keyTab": "/none", "serverPrincipal": "HTTP/a"}
            | on("useKerberosForPasswordAuthentication")
        ],
        "krbPrincipalAttribute": "krb5PrincipalName",
        "priority": 3,
        "rdnLdapAttribute": "uid",
        "readTimeout": "1.5s",
        "relativeCreateDn": "ou=new",
        "searchScope": "SUBTREE",
        "useTruststoreSpi": "NEVER",
        "userObjectClasses": ["person", "inetOrgPerson"],
        "usernameLdapAttribute": "uid",
        "usersDn": "ou=people,dc=example,dc=com",
        "uuidLdapAttribute": "entryUUID",
        "vendor": "RHDS",
    }


ATTRIBUTE_MAPPER = {
    **on("alwaysReadValueFromLdap isBinaryAttribute isMandatoryInLdap readOnly"),
    "attributeDefaultValue": "none",
    "attributeForceDefault": False,
    "ldapAttribute": "jpegPhoto",
    "userModelAttribute": "photo",
}
CLIENT_SCOPE = {
    **off("includeInOpenidProviderMetadata includeInTokenScope"),
    "consentScreenText": "May we?",
    "description": "A scope",
    "extraConfig": {"team": "shop"},
    "guiOrder": 2,
}


def _broker(organization):
    return {
        **on("addReadTokenRoleOnCreate authenticateByDefault hideOnLoginPage linkOnly trustEmail"),
        **off("enabled storeToken"),
        "displayName": "Elsewhere",
        "extraConfig": {"allowedClockSkew": "5"},
        "firstBrokerLoginFlowAlias": "browser",
        "guiOrder": "3",
        "loginHint": "true",
        "postBrokerLoginFlowAlias": "browser",
        "syncMode": "FORCE",
        **({"organizationId": organization, "orgDomain": "example.com"} if organization else {}),
        **(on("orgRedirectModeEmailMatches") if organization else {}),
    }


def oidc(secret, organization):
    urls = "authorizationUrl issuer jwksUrl logoutUrl tokenUrl userInfoUrl"
    return _broker(organization) | {
        **{name: f"https://idp.invalid/{name}" for name in urls.split()},
        **on("acceptsPromptNoneForwardFromClient disableTypeClaimCheck disableUserInfo uiLocales"),
        "backchannelSupported": False,
        "clientIdSecretRef": secret | {"key": "id"},
        "clientSecretSecretRef": secret,
        "defaultScopes": "openid email",
        "providerId": "keycloak-oidc",
        "validateSignature": True,
    }


def saml():
    urls = "entityId singleLogoutServiceUrl singleSignOnServiceUrl"
    return _broker(None) | {
        **{name: f"https://idp.invalid/{name}" for name in urls.split()},
        **on("backchannelSupported forceAuthn postBindingAuthnRequest postBindingLogout"),
        **on("postBindingResponse wantAssertionsEncrypted wantAssertionsSigned"),
        **off("validateSignature wantAuthnRequestsSigned"),
        "authnContextClassRefs": ["b", "a"],
        "authnContextComparisonType": "minimum",
        "authnContextDeclRefs": ["c"],
        "nameIdPolicyFormat": "X.509 Subject Name",
        "principalAttribute": "mail",
        "principalType": "ATTRIBUTE",
        "providerId": "saml",
        "signatureAlgorithm": "RSA_SHA256",
        "signingCertificate": "AAAA",
        "xmlSignKeyInfoKeyNameTransformer": "KEY_ID",
    }
