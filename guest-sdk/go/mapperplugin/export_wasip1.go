package mapperplugin

import (
	"unsafe"

	"kube-rewire/sdk/internal/abi"
	"kube-rewire/sdk/internal/plugin"
)

//go:wasmexport cm32p2|rewire:plugin/mapper@1|requests
func requests(event uint32) unsafe.Pointer {
	call := abi.Begin(event)
	defer call.End()
	asked, err := plugin.Call(call, role.Plugin.Requests)
	if err != nil {
		return abi.Failed(err)
	}
	requests := make([]abi.Request, len(asked))
	for index, request := range asked {
		requests[index] = abi.Request(request)
	}
	return abi.Requests(requests)
}
