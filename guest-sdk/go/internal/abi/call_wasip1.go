package abi

import (
	"runtime"
	"time"
	"unsafe"

	"kube-rewire/sdk/internal/host"
)

// Call is a call by the real host. The component model gives the numbers of its handles to the next call, so nothing
// here uses one after End.
type Call struct {
	// The event's handle, or 0.
	event       uint32
	object, old host.Object
	// The handles to drop.
	objects []uint32
	ended   bool
}

// Begin starts a call with the handle of its event, or with 0 for none.
func Begin(event uint32) *Call { return &Call{event: event} }

// End drops the call's handles.
func (c *Call) End() {
	c.ended = true
	for _, handle := range c.objects {
		objectDrop(handle)
	}
	if c.event != 0 {
		eventDrop(c.event)
	}
	c.objects = nil
}

// Where imports put their results. It is on no stack, because cabi_realloc may move that.
var importResult area

func (c *Call) check() {
	if c.ended {
		panic(host.ErrCallEnded)
	}
}

// ask calls an import. The caller must copy out what the result points to, and then call markRead.
func (c *Call) ask(call func(result unsafe.Pointer)) area {
	// Pinned, so that the call cannot end between the check and the import.
	procPin()
	if !c.ended {
		unread++
		call(unsafe.Pointer(&importResult))
	}
	result, ended := importResult, c.ended
	procUnpin()
	if ended {
		panic(host.ErrCallEnded)
	}
	return result
}

// number calls an import whose result is one number.
func number[T any](c *Call, call func(handle uint32) T, handle uint32) (result T) {
	c.ask(func(unsafe.Pointer) { result = call(handle) })
	markRead()
	return result
}

func (c *Call) own(handle uint32) host.Object {
	c.objects = append(c.objects, handle)
	return &object{c, handle}
}

func (c *Call) Kind() uint8         { return uint8(number(c, eventKind, c.event)) }
func (c *Call) IsInitialList() bool { return number(c, eventIsInitialList, c.event) != 0 }
func (c *Call) IsResync() bool      { return number(c, eventIsResync, c.event) != 0 }
func (c *Call) Now() time.Time      { return time.UnixMilli(int64(number(c, eventNow, c.event))) }

func (c *Call) Changed(path string) bool {
	return number(c, func(event uint32) uint32 { return eventChanged(event, path) }, c.event) != 0
}

func (c *Call) Object() host.Object {
	if c.check(); c.object == nil {
		c.object = c.own(number(c, eventObject, c.event))
	}
	return c.object
}

func (c *Call) Old() host.Object {
	if c.check(); c.old == nil {
		old := c.ask(func(result unsafe.Pointer) { eventOld(c.event, result) })
		if markRead(); old.tag(0) == 1 {
			c.old = c.own(old.words[1])
		}
	}
	return c.old
}

func (c *Call) Get(apiVersion, kind, namespace, name string) (host.Object, *host.Refusal) {
	got := c.ask(func(result unsafe.Pointer) {
		cacheGet(apiVersion, kind, flag(namespace != ""), namespace, name, result)
	})
	defer markRead()
	if got.tag(0) == 1 {
		return nil, refusal(got)
	} else if got.tag(1) == 0 {
		return nil, nil
	}
	return c.own(got.words[2]), nil
}

func (c *Call) Find(apiVersion, kind, namespace, labels string, fields map[string]string) ([]host.Object, *host.Refusal) {
	conditions := make([][2]span, 0, len(fields))
	for path, value := range fields {
		conditions = append(conditions, [2]span{spanOfString(path), spanOfString(value)})
	}
	found := c.ask(func(result unsafe.Pointer) {
		lowered = conditions
		list := spanOf(lowered)
		cacheFind(apiVersion, kind, flag(namespace != ""), namespace, flag(labels != ""), labels, list.address, list.length, result)
	})
	defer markRead()
	runtime.KeepAlive(fields)
	if found.tag(0) == 1 {
		return nil, refusal(found)
	}
	objects := make([]host.Object, found.words[2])
	for index, handle := range view[uint32](found.words[1], found.words[2]) {
		objects[index] = c.own(handle)
	}
	return objects, nil
}

// The conditions of the last Find. Assigning them here keeps them off the stack, which may move.
var lowered [][2]span

func refusal(result area) *host.Refusal {
	refused := &host.Refusal{Reason: host.Reason(result.tag(1))}
	if refused.Reason >= host.Invalid {
		refused.Detail = result.span(2).String()
	}
	return refused
}

// Readers is no method: the linker keeps those, and the host treats a mapper differently if it has this import.
func Readers(c *Call) []host.Key {
	list := c.ask(func(result unsafe.Pointer) { readersAffected(c.event, result) })
	defer markRead()
	keys := make([]host.Key, list.words[1])
	for index, reader := range view[request](list.words[0], list.words[1]) {
		keys[index].Name = reader.name.String()
		if uint8(reader.hasNamespace) == 1 {
			keys[index].Namespace = reader.namespace.String()
		}
	}
	return keys
}
