package reconcilerplugin

import (
	"errors"
	"unsafe"

	"kube-rewire/sdk/internal/abi"
	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

//go:wasmexport cm32p2|rewire:plugin/reconciler@1|reconcile
func reconcile(parent uint32, unixMillis uint64) unsafe.Pointer {
	call := abi.BeginReconcile(parent, unixMillis)
	defer call.End()
	reply, err := plugin.Reconcile(call, role.Plugin)
	if errors.Is(err, rewire.ErrTerminal) {
		return abi.Reply(plugin.TerminalReply(err))
	} else if err != nil {
		return abi.Failed(err)
	}
	return abi.Reply(reply)
}
