package main

// The section on what read sets cost the host.

import (
	"context"
	"net/http/httptest"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

func (b *bench) readSets(ctx context.Context) {
	events := b.events/2 + 1
	b.results.Note(report.ReadSets, "Each key gets %d ConfigMaps, and each of %s events wakes one key. Runs of each size: %d.",
		load.ReadsOfAKey, report.Count(events), b.repeats)
	b.interleave(report.ReadSets, b.repeats, []trial{b.readSetsOf(ctx, b.objects, events), b.readSetsOf(ctx, 10*b.objects, events)})
}

// readSetsOf measures a first sync with reads, less one with none, and then the events.
func (b *bench) readSetsOf(ctx context.Context, keys, events int) trial {
	l, reads := load.ReadSets(keys)
	tracked := prepare(l, events)
	plain := *l
	plain.Wiring = "no-read-sets"
	untracked := &script{load: &plain, contents: tracked.contents}
	return trial{report.Of(keys, "keys"), report.Rewire, func() (figures []report.Figure, err error) {
		var base outcome
		if err := b.stagedWithReader(ctx, untracked, nil, func(t *stage) error { base = t.synced; return nil }); err != nil {
			return nil, err
		}
		err = b.stagedWithReader(ctx, tracked, reads, func(t *stage) error {
			p, err := t.saturate(tracked)
			figures = []report.Figure{
				report.Resident.Of(t.synced.resident / report.MiB), report.ReadSetMemory.Of((t.synced.resident - base.resident) / report.MiB),
				report.EventCPU.Of(p.cost),
			}
			return err
		})
		return figures, err
	}}
}

func (b *bench) stagedWithReader(ctx context.Context, s *script, reads map[string][]string, measure func(*stage) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	reconciler := newReader(reads, fail)
	defer reconciler.close()
	server := httptest.NewServer(reconciler)
	defer server.Close()
	e := entry{name: report.Rewire, ledger: reconciler.ledger, configure: reconcileAt(server.Listener.Addr().String())}
	// Otherwise the run with no reads would have a smaller cache, and the difference would count as read sets.
	e.flags = noCompression
	return b.staged(ctx, s, e, measure)
}
