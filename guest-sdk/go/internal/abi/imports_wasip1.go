package abi

import "unsafe"

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.api-version
func objectAPIVersion(object uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.kind
func objectKind(object uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.namespace
func objectNamespace(object uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.name
func objectName(object uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.uid
func objectUID(object uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.resource-version
func objectResourceVersion(object uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.generation
func objectGeneration(object uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.deleting
func objectDeleting(object uint32) uint32

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.label
func objectLabel(object uint32, key string, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.annotation
func objectAnnotation(object uint32, key string, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.field
func objectField(object uint32, path string, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]object.strings
func objectStrings(object uint32, path string, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 object_drop
func objectDrop(object uint32)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]event.kind
func eventKind(event uint32) uint32

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]event.object
func eventObject(event uint32) uint32

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]event.old
func eventOld(event uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]event.is-initial-list
func eventIsInitialList(event uint32) uint32

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]event.is-resync
func eventIsResync(event uint32) uint32

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]event.now
func eventNow(event uint32) uint64

//go:wasmimport cm32p2|rewire:plugin/types@1 [method]event.changed
func eventChanged(event uint32, path string) uint32

//go:wasmimport cm32p2|rewire:plugin/types@1 event_drop
func eventDrop(event uint32)

//go:wasmimport cm32p2|rewire:plugin/cache@1 get
func cacheGet(apiVersion, kind string, hasNamespace uint32, namespace, name string, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/cache@1 find
func cacheFind(apiVersion, kind string, hasNamespace uint32, namespace string, hasLabels uint32, labels string,
	fields, fieldCount uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/readers@1 affected
func readersAffected(event uint32, result unsafe.Pointer)

//go:wasmimport cm32p2|rewire:plugin/log@1 log
func logLog(level uint32, message string)
