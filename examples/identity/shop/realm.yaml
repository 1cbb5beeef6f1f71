apiVersion: realm.keycloak.crossplane.io/v1alpha1
kind: Realm
metadata:
  name: shop
spec:
  forProvider:
    realm: shop
    displayName: The shop
    accessTokenLifespan: 10m
---
apiVersion: openidclient.keycloak.crossplane.io/v1alpha1
kind: Client
metadata:
  name: storefront
spec:
  forProvider:
    realmIdRef: {name: shop}
    clientId: storefront
    accessType: CONFIDENTIAL
    serviceAccountsEnabled: true
    directAccessGrantsEnabled: true
  writeConnectionSecretToRef: {namespace: identity, name: storefront}
---
# Puts a user's roles into the claim `roles`.
apiVersion: client.keycloak.crossplane.io/v1alpha1
kind: ProtocolMapper
metadata:
  name: storefront-roles
spec:
  forProvider:
    realmIdRef: {name: shop}
    clientIdRef: {name: storefront}
    name: roles
    protocol: openid-connect
    protocolMapper: oidc-usermodel-realm-role-mapper
    config:
      claim.name: roles
      multivalued: "true"
      access.token.claim: "true"
