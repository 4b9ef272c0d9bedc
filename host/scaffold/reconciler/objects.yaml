# A cluster for `rewire plan`. `kubectl apply -f objects.yaml` makes the same objects in a real one.
apiVersion: v1
kind: Namespace
metadata: {name: shared}
---
# These two get a copy.
apiVersion: v1
kind: Namespace
metadata: {name: team-a, labels: {mirror: "true"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-b, labels: {mirror: "true"}}
---
# The selector does not pick this one.
apiVersion: v1
kind: Namespace
metadata: {name: sandbox}
---
# The parent.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: shared, name: colours, labels: {mirror: "true"}}
data: {sky: blue}
