# Each question is the settings of probe.rs, and is asked of each event.
reads:
  - {apiVersion: v1, kind: Pod, namespaces: [a, a-b, b]}
  - {apiVersion: v1, kind: Node}
  - {apiVersion: v1, kind: Service, namespaces: [a, b]}
cached:
  - {apiVersion: v1, kind: Pod, metadata: {namespace: b, name: web, labels: {tier: web}}, spec: {needs: [db]}}
  - {apiVersion: v1, kind: Pod, metadata: {namespace: a-b, name: web, labels: {rank: "7"}}, spec: {needs: [1, mq]}}
  - {apiVersion: v1, kind: Pod, metadata: {namespace: a, name: web, labels: {tier: web}}, spec: {needs: [db, db, mq]}}
  - {apiVersion: v1, kind: Pod, metadata: {namespace: a, name: db, labels: {tier: ""}}}
  - {apiVersion: v1, kind: Pod, metadata: {namespace: c, name: web, labels: {tier: web}}}
  - {apiVersion: v1, kind: Node, metadata: {name: n1}, links: [{tier: web}, {name: shop}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: a, name: web}, links: [{tier: db}, {matchLabels: {tier: web, empty: null}}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: a, name: tierless}, links: [{matchExpressions: [{key: tier, operator: DoesNotExist}]}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: a, name: empty}, links: [{matchLabels: {}}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: a, name: absent}, links: [null]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: b, name: malformed}, links: [tier=web]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: a, name: at-home}, links: [{name: shop, namespace: "", kind: Widget}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: b, name: across}, links: [{name: shop, namespace: a}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: b, name: mixed}, links: [{name: shop}, {name: n1, namespace: a}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: a, name: pods}, links: [{name: shop, kind: Pod}, {name: n1, kind: Pod}]}
  - {apiVersion: v1, kind: Service, metadata: {namespace: c, name: hidden}, links: [{}, {name: shop, namespace: a}]}
  - {apiVersion: v1, kind: Secret, metadata: {namespace: a, name: key}}
# States of one object. The first is in the initial list. Then come updates, a resync, a generic event and a delete.
states:
  - metadata: {labels: {tier: web, empty: ""}, annotations: {a/b: "é\n\"x\""}}
    spec: {list: [x, 1, [y], {name: z}], map: {a: one, b: {name: two}}, number: 1, gone: null, a/b~c: escaped, "": blank, "0": zero}
  - metadata: {generation: 2, labels: {}}
    spec: {list: [x, 1.0, [y], {name: z}], map: {a: one, b: {name: two, more: null}}, number: 18446744073709551615, empty: {}}
  - metadata: {generation: 2, deletionTimestamp: "2026-01-01T00:00:00Z", labels: null}
    spec: {list: [1, x], map: [], number: 18446744073709551614, empty: []}
questions:
  - event: {}
  - header: {}
  - label: tier
  - label: empty
  - annotation: a/b
  - field: /spec
  - field: /spec/list/3/name
  - field: /spec/list/01
  - field: /spec/list/+1
  - field: /spec/list/-
  - field: /spec/0
  - field: /spec/
  - field: /spec/gone
  - field: /spec/a~1b~0c
  - field: /spec/number/deeper
  - field: /spec/*
  - field: spec
  - strings: /spec/list/*
  - strings: /spec/*/*/name
  - strings: /spec/*/*/*
  - strings: /spec/list
  - strings: /spec/list/0
  - strings: /spec/~2
  - changed: ""
  - changed: /spec/list
  - changed: /spec/map
  - changed: /spec/number
  - changed: /spec/gone
  - changed: /spec/empty
  - changed: /metadata/labels
  - changed: /spec/*
  - get: {kind: Pod, namespace: a, name: web}
  - get: {kind: Pod, namespace: a, name: none}
  - get: {kind: Pod, namespace: a, name: ""}
  - get: {kind: Pod, name: a/web}
  - get: {kind: Pod, namespace: c, name: web}
  - get: {kind: Pod, name: web}
  - get: {kind: Node, name: n1}
  - get: {kind: Node, namespace: "", name: n1}
  - get: {kind: Node, namespace: a, name: n1}
  - get: {kind: Secret, namespace: a, name: key}
  - find: {kind: Pod}
  - find: {kind: Pod, namespace: ""}
  - find: {kind: Pod, namespace: a}
  - find: {kind: Pod, namespace: c}
  - find: {kind: Node, namespace: a}
  - find: {kind: Secret, labels: "tier in"}
  - find: {kind: Pod, labels: tier=web}
  - find: {kind: Pod, labels: "tier="}
  - find: {kind: Pod, labels: "tier!=web"}
  - find: {kind: Pod, labels: "tier notin (web),!rank"}
  - find: {kind: Pod, labels: "rank>5"}
  - find: {kind: Pod, labels: "tier in"}
  - find: {kind: Pod, labels: "-bad=key"}
  - find: {kind: Pod, fields: [[/spec/needs/*, db]]}
  - find: {kind: Pod, fields: [[/spec/needs/*, db], [/spec/needs/*, mq]]}
  - find: {kind: Pod, fields: [[/spec/needs/*, "1"]]}
  - find: {kind: Pod, fields: [[needs, db]]}
  - requests: [[b, x, 0, null], [a-b, x, 1, 5], [a, x, 0, null], ["", x, 99999999999999999, -5]]
  - requests: [[a, x, 5000, 1], [a, x, 2000, null], [a, y, 0, -50], [a, y, 0, null]]
  - requests: [[a, "", 0, null]]
  - requests: [[a, x/y, 0, null]]
  - requests: [[a/b, x, 0, null]]
  - long: 4095
  - long: 4096
  - require: Node
  - fail: no luck
# Questions for the functions that probe-1.0.0.wasm lacks.
later:
  - selecting: {kind: Service, path: /links/*}
  - selecting: {kind: Service, path: /links/*, empty: false}
  - selecting: {kind: Service, path: /links/1, namespace: ""}
  - selecting: {kind: Service, path: /links, namespace: a}
  - selecting: {kind: Service, path: /links/*, namespace: a}
  - selecting: {kind: Service, path: /links/*, namespace: c}
  - selecting: {kind: Service, path: links}
  - selecting: {kind: Node, path: /links/*, namespace: a}
  - selecting: {kind: Secret, path: links}
  - referring: {kind: Service, path: /links/*}
  - referring: {kind: Service, path: /*/0}
  - referring: {kind: Service, path: /links}
  - referring: {kind: Service, path: /links/*, node: n1}
  - referring: {kind: Service, path: /~}
  - referring: {kind: Node, path: /links/*}
  - referring: {kind: Secret, path: /links/*}
# Settings that must reject the configuration.
refused:
  - require: Secret
  - label: 5
  - guess: {}
