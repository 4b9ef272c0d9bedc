# Plain objects at the top are what the cluster holds at the start. `rewire run --record FILE` records real events.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: team-a, name: shop}
---
# It is paused: the event is dropped.
type: MODIFIED
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: team-a, name: shop, annotations: {example.com/paused: "true"}}
---
# A delete passes even so.
type: DELETED
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata: {namespace: team-a, name: shop, annotations: {example.com/paused: "true"}}
