package abi

import (
	"bytes"
	"unsafe"
)

type object struct {
	call   *Call
	handle uint32
}

func (o *object) APIVersion() string      { return o.text(objectAPIVersion) }
func (o *object) Kind() string            { return o.text(objectKind) }
func (o *object) Name() string            { return o.text(objectName) }
func (o *object) UID() string             { return o.text(objectUID) }
func (o *object) ResourceVersion() string { return o.text(objectResourceVersion) }
func (o *object) IsDeleting() bool        { return number(o.call, objectDeleting, o.handle) != 0 }

func (o *object) Namespace() string {
	namespace, _ := o.optionalText(func(result unsafe.Pointer) { objectNamespace(o.handle, result) })
	return namespace
}

func (o *object) Label(key string) (string, bool) {
	return o.optionalText(func(result unsafe.Pointer) { objectLabel(o.handle, key, result) })
}

func (o *object) Annotation(key string) (string, bool) {
	return o.optionalText(func(result unsafe.Pointer) { objectAnnotation(o.handle, key, result) })
}

func (o *object) Generation() int64 {
	generation := o.call.ask(func(result unsafe.Pointer) { objectGeneration(o.handle, result) })
	if markRead(); generation.tag(0) == 0 {
		return 0
	}
	return int64(generation.words[3])<<32 | int64(generation.words[2])
}

func (o *object) Field(path string) []byte {
	field := o.call.ask(func(result unsafe.Pointer) { objectField(o.handle, path, result) })
	defer markRead()
	if field.tag(0) == 0 {
		return nil
	}
	return bytes.Clone(view[byte](field.words[1], field.words[2]))
}

func (o *object) Strings(path string) (all []string) {
	list := o.call.ask(func(result unsafe.Pointer) { objectStrings(o.handle, path, result) })
	defer markRead()
	for _, text := range view[span](list.words[0], list.words[1]) {
		all = append(all, text.String())
	}
	return all
}

func (o *object) text(call func(uint32, unsafe.Pointer)) string {
	text := o.call.ask(func(result unsafe.Pointer) { call(o.handle, result) })
	defer markRead()
	return text.span(0).String()
}

func (o *object) optionalText(call func(unsafe.Pointer)) (string, bool) {
	text := o.call.ask(call)
	defer markRead()
	if text.tag(0) == 0 {
		return "", false
	}
	return text.span(1).String(), true
}
