package abi

import "unsafe"

// The host calls cabi_realloc for room to put each answer in. No import may be called meanwhile. Go's allocator would
// call some: it reads the clock, and it may start the collector and so run other goroutines.

const scratchSize = 64 << 10

var (
	// Most answers fit here, and need no allocator.
	scratch [scratchSize / 8]uint64
	// The room that is left, from next to end. It is in scratch, or in the last of spills.
	next, end uintptr
	// Room for what did not fit. It is dropped once every answer has been copied out.
	spills [][]uint64
	// Answers that have not been copied out. A goroutine can be parked while it copies.
	unread int
)

// While a goroutine is pinned, no other runs and no collection starts.
//
//go:linkname procPin runtime.procPin
func procPin() int

//go:linkname procUnpin runtime.procUnpin
func procUnpin()

//go:wasmimport wasi_snapshot_preview1 adapter_monotonic_clock_set_paused
func pauseClock(paused bool)

//go:wasmexport cabi_realloc
//go:nosplit
func realloc(old, oldSize, align, size uint32) uint32 {
	procPin()
	if end == 0 {
		next = uintptr(unsafe.Pointer(&scratch))
		end = next + scratchSize
	}
	start := alignUp(next, align)
	if start+uintptr(size) > end {
		pauseClock(true)
		start = spill(size)
		pauseClock(false)
	}
	next = start + uintptr(size)
	if oldSize > 0 {
		copy(view[byte](uint32(start), size), view[byte](old, oldSize))
	}
	procUnpin()
	return uint32(start)
}

//go:noinline
func spill(size uint32) uintptr {
	room := make([]uint64, max(size, scratchSize)/8+1)
	spills = append(spills, room)
	start := uintptr(unsafe.Pointer(&room[0]))
	end = start + uintptr(len(room))*8
	return start
}

// markRead says that one answer has been copied out.
func markRead() {
	if unread--; unread == 0 {
		end, spills = 0, nil
	}
}

// The WASI adapter takes its stack and its state from here, 64 KiB each, before Go's runtime has started.
var (
	adapterRoom [512 << 10]byte
	adapterUsed uintptr
)

//go:wasmexport cabi_realloc_adapter
//go:nosplit
func reallocForAdapter(_, _, align, size uint32) uint32 {
	base := uintptr(unsafe.Pointer(&adapterRoom))
	start := alignUp(base+adapterUsed, align)
	adapterUsed = start + uintptr(size) - base
	// It traps if the room has run out.
	_ = adapterRoom[adapterUsed]
	return uint32(start)
}

//go:nosplit
func alignUp(address uintptr, align uint32) uintptr {
	return (address + uintptr(align) - 1) &^ (uintptr(align) - 1)
}

// view is a list that the host has written. It is valid until markRead.
func view[T any](address, length uint32) []T {
	if length == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Add(nil, address)), length)
}

// span is a string or a list as the ABI has it. It does not keep its content alive.
type span struct{ address, length uint32 }

func spanOf[T any](list []T) span {
	return span{uint32(uintptr(unsafe.Pointer(unsafe.SliceData(list)))), uint32(len(list))}
}

func spanOfString(text string) span {
	return span{uint32(uintptr(unsafe.Pointer(unsafe.StringData(text)))), uint32(len(text))}
}

func (s span) String() string { return string(view[byte](s.address, s.length)) }

// area holds a result that is larger than one number. The contract has none of more than four words.
type area struct {
	_     [0]uint64
	words [4]uint32
}

// tag is the case of the option, the result or the variant that starts at that word.
func (a area) tag(word int) uint8 { return uint8(a.words[word]) }

func (a area) span(word int) span { return span{a.words[word], a.words[word+1]} }

// request is the contract's record.
type request struct {
	hasNamespace    uint32
	namespace, name span
	afterMillis     uint64
	hasPriority     uint32
	priority        int32
}

func flag(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
