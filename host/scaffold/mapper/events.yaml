# Plain objects at the top are what the cluster holds at the start. `rewire run --record FILE` records real events.
apiVersion: v1
kind: ConfigMap
metadata: {namespace: team-a, name: colours, labels: {app: shop}}
---
# The label changes: both Deployments wake.
type: MODIFIED
object:
  apiVersion: v1
  kind: ConfigMap
  metadata: {namespace: team-a, name: colours, labels: {app: blog}}
---
# No label: nothing wakes.
type: ADDED
object:
  apiVersion: v1
  kind: ConfigMap
  metadata: {namespace: team-a, name: notes}
---
type: DELETED
object:
  apiVersion: v1
  kind: ConfigMap
  metadata: {namespace: team-a, name: colours, labels: {app: blog}}
