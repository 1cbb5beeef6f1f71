apiVersion: role.keycloak.crossplane.io/v1alpha1
kind: Role
metadata:
  name: clerk
  labels: {for: staff}
spec:
  forProvider:
    realmIdRef: {name: shop}
    name: clerk
---
apiVersion: role.keycloak.crossplane.io/v1alpha1
kind: Role
metadata:
  name: manager
spec:
  forProvider:
    realmIdRef: {name: shop}
    name: manager
    compositeRolesRefs: [{name: clerk}]
---
apiVersion: group.keycloak.crossplane.io/v1alpha1
kind: Group
metadata:
  name: staff
spec:
  forProvider:
    realmIdRef: {name: shop}
    name: staff
---
apiVersion: group.keycloak.crossplane.io/v1alpha1
kind: Roles
metadata:
  name: staff
spec:
  forProvider:
    realmIdRef: {name: shop}
    groupIdRef: {name: staff}
    roleIdsSelector:
      matchLabels: {for: staff}
---
apiVersion: user.keycloak.crossplane.io/v1alpha1
kind: User
metadata:
  name: alice
spec:
  forProvider:
    realmIdRef: {name: shop}
    username: alice
    # Keycloak lets no one in without these three.
    email: alice@example.com
    firstName: Alice
    lastName: Example
    initialPassword:
      - valueSecretRef: {namespace: identity, name: keycloak, key: alice}
---
# bob comes from the directory.
apiVersion: group.keycloak.crossplane.io/v1alpha1
kind: Memberships
metadata:
  name: staff
spec:
  forProvider:
    realmIdRef: {name: shop}
    groupIdRef: {name: staff}
    members: [alice, bob]
