package abi

import (
	"bytes"
	"strings"
	"time"
	"unsafe"
)

// The host reads an export's result after the export has returned, so it is kept until the next one.
var (
	exportResult area
	// What exportResult points to.
	exported [2]any
)

// Request is a key that a mapper asks for.
type Request struct {
	Namespace, Name string
	After           time.Duration
	Priority        *int32
}

// Argument copies out a list of bytes that an export was given.
func Argument(address, length uint32) []byte {
	unread++
	defer markRead()
	return bytes.Clone(view[byte](address, length))
}

// Bytes is the result of an export that gives a list of bytes.
func Bytes(content []byte) unsafe.Pointer {
	list := spanOf(content)
	return result([4]uint32{list.address, list.length}, content, nil)
}

// Failed is the error case of an export's result.
func Failed(err error) unsafe.Pointer {
	message := strings.ToValidUTF8(err.Error(), "\uFFFD")
	text := spanOfString(message)
	return result([4]uint32{1, text.address, text.length}, message, nil)
}

// Done is the good case of a result that holds nothing.
func Done() unsafe.Pointer { return result([4]uint32{}, nil, nil) }

// Verdict is the good case of a result that holds a bool.
func Verdict(passes bool) unsafe.Pointer { return result([4]uint32{0, flag(passes)}, nil, nil) }

// Reply is the good case of a result that holds a list of bytes.
func Reply(content []byte) unsafe.Pointer {
	list := spanOf(content)
	return result([4]uint32{0, list.address, list.length}, content, nil)
}

// Requests is the good case of a result that holds requests.
func Requests(requests []Request) unsafe.Pointer {
	records := make([]request, len(requests))
	for index, r := range requests {
		record := request{hasNamespace: flag(r.Namespace != ""), namespace: spanOfString(r.Namespace), name: spanOfString(r.Name)}
		if r.After > 0 {
			// Rounded up, so that a timer never fires early.
			record.afterMillis = uint64((r.After-1)/time.Millisecond) + 1
		}
		if r.Priority != nil {
			record.hasPriority, record.priority = 1, *r.Priority
		}
		records[index] = record
	}
	list := spanOf(records)
	return result([4]uint32{0, list.address, list.length}, records, requests)
}

func result(words [4]uint32, content, moreContent any) unsafe.Pointer {
	exportResult.words, exported = words, [2]any{content, moreContent}
	return unsafe.Pointer(&exportResult)
}
