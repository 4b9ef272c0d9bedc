package bridge

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"kube-rewire/sdk/rewire"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// controller-runtime drops every line until it has a logger.
func init() { log.SetLogger(logr.FromSlogHandler(slog.Default().Handler())) }

var errOutsideCall = errors.New("the host's cache can be read only during the call of a predicate or a handler")

// call is one event's pass through controller-runtime's code.
type call struct {
	cache rewire.Cache
	// The first read that failed. A map function has no way to return it, and its answer would lack keys.
	failure atomic.Pointer[error]
}

type callKey struct{}

var (
	// The host makes one call at a time. Parallel tests take turns, so that current is theirs.
	turn sync.Mutex
	// For code that has no context of the call's, such as a predicate.
	current atomic.Pointer[call]
)

// during runs code with the event's cache, and gives the first failure of a read.
func during(event *rewire.Event, code func(ctx context.Context)) error {
	turn.Lock()
	defer turn.Unlock()
	c := &call{cache: event.Cache()}
	current.Store(c)
	defer current.Store(nil)
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), callKey{}, c))
	defer cancel()
	code(ctx)
	if failure := c.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// callOf refuses the context of an earlier call, as a goroutine may have kept it.
func callOf(ctx context.Context) (*call, error) {
	c := current.Load()
	if own := ctx.Value(callKey{}); c == nil || own != nil && own != c {
		return nil, errOutsideCall
	}
	return c, nil
}

func (c *call) fail(err error) { c.failure.CompareAndSwap(nil, &err) }
