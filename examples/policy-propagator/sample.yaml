apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: v1
kind: Namespace
metadata: {name: paris}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {namespace: team-a, name: audit-logs}
spec: {disabled: false, policy-templates: []}
---
apiVersion: policy.open-cluster-management.io/v1beta1
kind: PolicySet
metadata: {namespace: team-a, name: baseline}
spec: {policies: [audit-logs]}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {namespace: team-a, name: baseline-in-europe}
placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: europe}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: PolicySet, name: baseline}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  namespace: team-a
  name: europe-1
  labels: {cluster.open-cluster-management.io/placement: europe}
