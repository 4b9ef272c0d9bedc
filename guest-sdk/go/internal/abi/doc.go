// Package abi speaks the component model's canonical ABI to the host. It is empty unless it is built for wasip1.
//
// Imports and exports have the names of the wasm32 build target, such as cm32p2|rewire:plugin/types@1. They hold only
// the contract's major version, so a module loads in every later host of that version.
package abi
