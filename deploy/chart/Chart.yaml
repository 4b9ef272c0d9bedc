apiVersion: v2
name: rewire
description: A Kubernetes controller host whose predicates and mappers are WebAssembly components
type: application
version: 0.1.0
appVersion: 0.1.0
