apiVersion: v1
kind: Namespace
metadata:
  name: identity
---
# These passwords are public, and fit only the servers of `make keycloak`. Encrypt real ones with SOPS.
apiVersion: v1
kind: Secret
metadata:
  name: keycloak
  namespace: identity
  annotations:
    trimtab/ignore: secret-unencrypted
stringData:
  credentials: |
    {"url": "http://127.0.0.1:8080", "client_id": "admin-cli", "username": "admin", "password": "admin"}
  ldap: directory-password
  alice: alice-password
---
apiVersion: keycloak.crossplane.io/v1beta1
kind: ProviderConfig
metadata:
  name: default
spec:
  credentials:
    source: Secret
    secretRef: {namespace: identity, name: keycloak, key: credentials}
