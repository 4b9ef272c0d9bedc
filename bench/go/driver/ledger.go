package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// patience is how long a contender may make no progress.
const patience = 2 * time.Minute

type key struct{ controller, object string }

// ledger holds a contender to its load: a reconcile must follow each wake, and no other key may run.
type ledger struct {
	controllers []string
	changed     chan struct{}

	lock sync.Mutex
	// Since when each key has waited for a reconcile.
	owed map[key]time.Time
	// The keys that were woken in this phase. Queues merge wakes differently, so each may run any number of times.
	woken map[key]struct{}
	phase phase
	fault error
}

// phase is what was reconciled since a ledger's last reset.
type phase struct {
	runs        int
	first, last time.Time
	delays      []time.Duration
	// The sum of the runs' digests of what they read.
	digest uint64
}

func newLedger(controllers ...string) *ledger {
	return &ledger{controllers: controllers, changed: make(chan struct{}, 1), owed: map[key]time.Time{}, woken: map[key]struct{}{}}
}

// expect says that each controller must reconcile these objects from now on.
func (l *ledger) expect(objects []string) {
	l.lock.Lock()
	defer l.lock.Unlock()
	now := time.Now()
	for _, controller := range l.controllers {
		for _, object := range objects {
			key := key{controller, object}
			l.woken[key] = struct{}{}
			if _, waits := l.owed[key]; !waits {
				l.owed[key] = now
			}
		}
	}
}

// record takes a reconciler's line, or the body of its request.
func (l *ledger) record(line []byte, at time.Time) {
	var run struct {
		Controller, Namespace, Name string
		Digest                      uint64
	}
	err := json.Unmarshal(line, &run)
	key := key{run.Controller, run.Namespace + "/" + run.Name}

	l.lock.Lock()
	defer l.lock.Unlock()
	if _, woken := l.woken[key]; l.fault == nil && (err != nil || !woken) {
		l.fault = fmt.Errorf("it reconciled what the load does not wake: %.200s", line)
	}
	l.phase.digest += run.Digest
	if l.phase.runs++; l.phase.runs == 1 {
		l.phase.first = at
	}
	if since, waits := l.owed[key]; waits {
		delete(l.owed, key)
		l.phase.last, l.phase.delays = at, append(l.phase.delays, at.Sub(since))
	}
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// await waits until the objects have been reconciled; with none, until all have.
func (l *ledger) await(ctx context.Context, objects ...string) error {
	for {
		waiting, err := l.waiting(objects)
		if waiting == 0 || err != nil {
			return err
		}
		select {
		case <-l.changed:
		case <-time.After(patience):
			return fmt.Errorf("it did not reconcile %d keys that the load wakes", waiting)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *ledger) waiting(objects []string) (count int, fault error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if objects == nil {
		return len(l.owed), l.fault
	}
	for _, controller := range l.controllers {
		for _, object := range objects {
			if _, waits := l.owed[key{controller, object}]; waits {
				count++
			}
		}
	}
	return count, l.fault
}

// reset ends a phase. Its keys may not run again unless they are woken again.
func (l *ledger) reset() (phase, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	ended := l.phase
	l.phase, l.woken = phase{}, map[key]struct{}{}
	return ended, l.fault
}

// delay is the time from wake to reconcile that this share of the keys kept to, in milliseconds.
func (p phase) delay(share float64) float64 {
	slices.Sort(p.delays)
	return milliseconds(p.delays[int(math.Ceil(share*float64(len(p.delays))))-1])
}

func milliseconds(duration time.Duration) float64 { return duration.Seconds() * 1e3 }

func microsecondsEach(duration time.Duration, count int) float64 {
	return duration.Seconds() * 1e6 / float64(count)
}
