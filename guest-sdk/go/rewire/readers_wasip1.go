package rewire

import (
	"kube-rewire/sdk/internal/abi"
	"kube-rewire/sdk/internal/host"
)

func readers(call host.Call) []host.Key { return abi.Readers(call.(*abi.Call)) }
