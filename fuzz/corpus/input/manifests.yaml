base: &b {name: a, at: 2026-03-01T12:00:00Z, n: 0x1f, f: .5}
kind: Pod
metadata:
  <<: *b
  text: |
    x
---
kind: List
items:
- {kind: "A", ? k : !!str 1}
