package plugin

import (
	"fmt"
	"os"
	"unsafe"

	"kube-rewire/sdk/internal/abi"
)

//go:wasmexport cm32p2|rewire:plugin/setup@1|configure
func configure(address, length uint32) unsafe.Pointer {
	settings := abi.Argument(address, length)
	call := abi.Begin(0)
	defer call.End()
	if err := Configure(call, settings, mustBeRegistered()...); err != nil {
		return abi.Failed(err)
	}
	return abi.Done()
}

//go:wasmexport cm32p2|rewire:plugin/description@1|describe
func describe(_, address, length uint32) unsafe.Pointer {
	settings := abi.Argument(address, length)
	return abi.Bytes(Describe(settings, mustBeRegistered()...))
}

// mustBeRegistered exits where a plugin is missing. An error would read as a refusal of the settings.
func mustBeRegistered() []any {
	plugins, err := Registered()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	return plugins
}
