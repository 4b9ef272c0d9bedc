package main

// The sections in which rewire is measured against itself.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

var host = entry{name: report.Rewire}

var noCompression = []string{"--compress-above", "1Ti"}

func (b *bench) hasHost() bool { return len(b.among(report.Rewire)) > 0 }

// growth measures a first sync, less that of a single object, and then the script's events.
func (b *bench) growth(ctx context.Context, subject string, s *script, e entry) trial {
	bare := prepare(load.Status(1, sparse, load.Small), 0)
	objects, size := len(s.load.Objects[s.load.For]), float64(s.cachedBytes())
	return trial{subject, e.name, func() ([]report.Figure, error) {
		var base outcome
		unprofiled := *b
		unprofiled.attach = ""
		if err := unprofiled.staged(ctx, bare, e, func(t *stage) error { base = t.synced; return nil }); err != nil {
			return nil, err
		}
		return b.trial(ctx, subject, s, e, func(t *stage) ([]report.Figure, error) {
			figures := []report.Figure{
				report.JSON.Of(size / report.MiB), report.Peak.Of(t.synced.peak / report.MiB),
				report.Growth.Of((t.synced.peak - base.peak) / size),
				report.ObjectCPU.Of(microsecondsEach(t.synced.cpu-base.cpu, objects)),
			}
			if len(s.events) == 0 {
				return append(figures, report.SyncTime.Of(t.synced.last.Sub(t.started).Seconds())), nil
			}
			p, err := t.saturate(s)
			return append(figures, report.EventCPU.Of(p.cost), report.GrowthAfter.Of((p.peak-base.peak)/size)), err
		}).measure()
	}}
}

func (b *bench) moreObjects(ctx context.Context) {
	if !b.hasHost() {
		return
	}
	var trials []trial
	for _, objects := range []int{b.objects * 3 / 10, b.objects, 10 * b.objects} {
		s := prepare(makeLoad("status", objects, sparse), b.events)
		trials = append(trials, b.growth(ctx, report.Of(objects, "objects"), s, host))
		if objects > b.objects {
			plain := entry{name: report.Rewire, flags: noCompression}
			trials = append(trials, b.growth(ctx, report.Of(objects, "objects, none compressed"), s, plain))
		}
	}
	b.interleave(report.Objects, b.repeats, trials)
}

// withWatches gives each watch a controller of its own, so that each must reconcile what is woken.
func withWatches(count int) entry {
	e := host
	for i := range count {
		e.controllers = append(e.controllers, fmt.Sprint("bench-", i))
	}
	e.configure = func(wiring, _ string) (string, error) {
		head, controller, _ := strings.Cut(wiring, "  - name: bench\n")
		for _, name := range e.controllers {
			head += "  - name: " + name + "\n" + controller
		}
		return head, nil
	}
	return e
}

func (b *bench) moreWatches(ctx context.Context) {
	if !b.hasHost() {
		return
	}
	s := prepare(makeLoad("status", b.objects/10, sparse), b.events/2+1)
	b.results.Note(report.Watches, "%s objects and %s events.", report.Count(b.objects/10), report.Count(len(s.events)))
	var trials []trial
	for _, watches := range []int{1, 10, 100} {
		trials = append(trials, b.trial(ctx, report.Of(watches, "on one informer"), s, withWatches(watches), func(t *stage) ([]report.Figure, error) {
			p, err := t.saturate(s)
			return []report.Figure{report.EventCPU.Of(p.cost), report.WatchCPU.Of(p.cost / float64(watches))}, err
		}))
	}
	b.interleave(report.Watches, b.repeats, trials)
}

// watchStatus is what the admin API says of a watch.
type watchStatus struct {
	Swaps, Relists int
	Plugins        []struct{ Calls, Seconds float64 }
}

// status asks after the `for` watch.
func (c *contender) status() (watch watchStatus, err error) {
	response, err := (&http.Client{Timeout: patience}).Get("http://" + c.admin + "/v1/status")
	if err != nil {
		return watch, err
	}
	defer response.Body.Close()
	var status struct {
		Controllers []struct{ Watches []watchStatus }
	}
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil {
		return watch, fmt.Errorf("cannot read its status: %w", err)
	}
	if len(status.Controllers) == 0 || len(status.Controllers[0].Watches) == 0 || len(status.Controllers[0].Watches[0].Plugins) == 0 {
		return watch, errors.New("its status names no plugin")
	}
	return status.Controllers[0].Watches[0], nil
}

// call takes the time in generation-changed from the host's own count.
func (b *bench) call(ctx context.Context) {
	if !b.hasHost() {
		return
	}
	var trials []trial
	for _, shape := range []load.Shape{load.OneKB, load.FiftyKB} {
		s := prepare(load.Status(b.objects/10, sparse, shape), b.events/2+1)
		subject := report.Of(s.cachedBytes()/(b.objects/10), "bytes")
		trials = append(trials, b.trial(ctx, subject, s, host, func(t *stage) ([]report.Figure, error) {
			before, unknown := t.status()
			p, void := t.saturate(s)
			after, err := t.status()
			if err := errors.Join(void, unknown, err); err != nil {
				return nil, err
			}
			seconds, calls := after.Plugins[0].Seconds-before.Plugins[0].Seconds, after.Plugins[0].Calls-before.Plugins[0].Calls
			if calls != float64(len(s.events)) || seconds <= 0 {
				return nil, fmt.Errorf("it counted %.0f calls and %g s for %d events", calls, seconds, len(s.events))
			}
			return []report.Figure{report.CallTime.Of(seconds * 1e6 / calls), report.EventCPU.Of(p.cost)}, nil
		}))
	}
	b.interleave(report.Call, b.repeats, trials)
}

// http posts a first sync, with each object, to a reconciler that answers at once.
func (b *bench) http(ctx context.Context) {
	if !b.hasHost() {
		return
	}
	s := prepare(makeLoad("status", b.objects, sparse), 0)
	var trials []trial
	for _, workers := range []int{1, 8} {
		subject := report.Of(workers, "at a time")
		trials = append(trials, trial{subject, report.Rewire, func() ([]report.Figure, error) {
			e := entry{name: report.Rewire, ledger: newLedger("bench")}
			reconciler := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				// The key comes ahead of the object, which this reconciler has no need to decode.
				if head, _, found := strings.Cut(string(body), `,"object":`); found {
					body = []byte(head + "}")
				}
				e.ledger.record(body, time.Now())
			}))
			defer reconciler.Close()
			e.configure = func(wiring, _ string) (string, error) {
				return wiring + fmt.Sprintf("    workers: %d\n    reconciler: {http: {url: %q}}\n", workers, reconciler.URL), nil
			}
			return b.trial(ctx, subject, s, e, func(t *stage) ([]report.Figure, error) {
				return []report.Figure{report.ReconcileRate.Of(float64(t.synced.runs-1) / t.synced.last.Sub(t.synced.first).Seconds())}, nil
			}).measure()
		}})
	}
	b.interleave(report.HTTP, b.repeats, trials)
}
