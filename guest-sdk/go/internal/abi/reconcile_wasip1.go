package abi

import "time"

// Reconcile is a call of a reconciler. It has no event: its object is the parent, and it is told the time.
type Reconcile struct {
	*Call
	now time.Time
}

// BeginReconcile starts a call that owns the parent's handle.
func BeginReconcile(parent uint32, unixMillis uint64) Reconcile {
	call := Begin(0)
	call.object = call.own(parent)
	return Reconcile{call, time.UnixMilli(int64(unixMillis))}
}

func (r Reconcile) Now() time.Time { return r.now }
