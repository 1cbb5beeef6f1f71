apiVersion: ldap.keycloak.crossplane.io/v1alpha1
kind: UserFederation
metadata:
  name: directory
spec:
  forProvider:
    realmIdRef: {name: shop}
    name: directory
    connectionUrl: ldap://127.0.0.1:3389
    bindDn: cn=admin,dc=example,dc=com
    bindCredentialSecretRef: {namespace: identity, name: keycloak, key: ldap}
    usersDn: ou=people,dc=example,dc=com
    userObjectClasses: [inetOrgPerson]
    usernameLdapAttribute: uid
    rdnLdapAttribute: uid
    uuidLdapAttribute: entryUUID
---
# Keycloak makes a mapper of this name itself, which reads `cn`. This takes it over.
apiVersion: ldap.keycloak.crossplane.io/v1alpha1
kind: UserAttributeMapper
metadata:
  name: first-name
spec:
  forProvider:
    realmIdRef: {name: shop}
    ldapUserFederationIdRef: {name: directory}
    name: first name
    ldapAttribute: givenName
    userModelAttribute: firstName
