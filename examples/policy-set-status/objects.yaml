apiVersion: v1
kind: Namespace
metadata: {name: team-a}
---
apiVersion: policy.open-cluster-management.io/v1beta1
kind: PolicySet
metadata: {namespace: team-a, name: baseline}
spec: {policies: [audit-logs, legacy, unwritten]}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {namespace: team-a, name: audit-logs}
spec: {disabled: false, policy-templates: []}
---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {namespace: team-a, name: legacy}
spec: {disabled: true, policy-templates: []}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {namespace: team-a, name: baseline-in-europe}
placementRef: {apiGroup: cluster.open-cluster-management.io, kind: Placement, name: europe}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: PolicySet, name: baseline}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {namespace: team-a, name: baseline-at-the-edge}
placementRef: {apiGroup: apps.open-cluster-management.io, kind: PlacementRule, name: edge}
subjects:
  - {apiGroup: policy.open-cluster-management.io, kind: PolicySet, name: baseline}
  - {apiGroup: policy.open-cluster-management.io, kind: Policy, name: audit-logs}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: PlacementDecision
metadata:
  namespace: team-a
  name: europe-1
  labels: {cluster.open-cluster-management.io/placement: europe}
status:
  decisions: [{clusterName: paris, reason: ""}, {clusterName: oslo, reason: ""}]
---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: {namespace: team-a, name: edge}
spec: {}
status:
  decisions: [{clusterName: oslo}, {clusterName: svalbard}]
