package predicateplugin

import (
	"unsafe"

	"kube-rewire/sdk/internal/abi"
	"kube-rewire/sdk/internal/plugin"
)

//go:wasmexport cm32p2|rewire:plugin/predicate@1|filter
func filter(event uint32) unsafe.Pointer {
	call := abi.Begin(event)
	defer call.End()
	passes, err := plugin.Call(call, role.Plugin.Filter)
	if err != nil {
		return abi.Failed(err)
	}
	return abi.Verdict(passes)
}
