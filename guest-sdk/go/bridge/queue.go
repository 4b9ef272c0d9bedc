package bridge

import (
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"kube-rewire/sdk/rewire"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// The first delay of controller-runtime's rate limiter. A plugin keeps no count of a key's failures.
const rateLimitedDelay = 5 * time.Millisecond

// queue collects what a handler adds for one event. Handlers set priorities only on a priority queue.
type queue struct {
	mutex    sync.Mutex
	requests []rewire.Request
	isClosed bool
}

var _ priorityqueue.PriorityQueue[reconcile.Request] = (*queue)(nil)

func (q *queue) AddWithOpts(options priorityqueue.AddOpts, keys ...reconcile.Request) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.isClosed {
		panic("a handler added to its queue after its call; use AddAfter in place of a goroutine or a timer")
	}
	priority := new(int32)
	if options.Priority != nil {
		*priority = int32(min(max(*options.Priority, math.MinInt32), math.MaxInt32))
	}
	if options.RateLimited && (options.After <= 0 || options.After > rateLimitedDelay) {
		options.After = rateLimitedDelay
	}
	for _, key := range keys {
		// No object has such a key. The host would refuse it, and the event's other keys with it.
		if key.Name == "" || strings.Contains(key.Namespace+key.Name, "/") {
			slog.Warn(fmt.Sprintf("skipped the key %q: a name cannot be empty or hold a slash", key))
			continue
		}
		q.requests = append(q.requests, rewire.Request{Namespace: key.Namespace, Name: key.Name, After: options.After, Priority: priority})
	}
}

func (q *queue) close() []rewire.Request {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.isClosed = true
	return q.requests
}

func (q *queue) Add(key reconcile.Request) { q.AddWithOpts(priorityqueue.AddOpts{}, key) }

func (q *queue) AddAfter(key reconcile.Request, after time.Duration) {
	q.AddWithOpts(priorityqueue.AddOpts{After: after}, key)
}

func (q *queue) AddRateLimited(key reconcile.Request) {
	q.AddWithOpts(priorityqueue.AddOpts{RateLimited: true}, key)
}

// The rest is the workers' side, which stays in the host. To a handler the queue is empty.

func (*queue) Len() int                                        { return 0 }
func (*queue) NumRequeues(reconcile.Request) int               { return 0 }
func (*queue) Forget(reconcile.Request)                        {}
func (*queue) Done(reconcile.Request)                          {}
func (*queue) Get() (reconcile.Request, bool)                  { return reconcile.Request{}, true }
func (*queue) GetWithPriority() (reconcile.Request, int, bool) { return reconcile.Request{}, 0, true }
func (*queue) ShutDown()                                       {}
func (*queue) ShutDownWithDrain()                              {}
func (*queue) ShuttingDown() bool                              { return false }
