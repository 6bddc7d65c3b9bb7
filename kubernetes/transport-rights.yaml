# A namespace for `--transport kubernetes`, and the rights that it needs. Bind both roles to the user who audits.
# Whoever may create pods in this namespace can become root on every node.
apiVersion: v1
kind: Namespace
metadata:
  name: audit
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpupolicy-audit}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpupolicy-audit, namespace: audit}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create, delete]}
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
