//go:build !wasip1

package rewire

import "kube-rewire/sdk/internal/host"

// readers asks the test kit, which makes every native call.
func readers(call host.Call) []host.Key { return call.(interface{ Readers() []host.Key }).Readers() }
