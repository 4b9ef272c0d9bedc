package main

// The sections on what it costs to find an object's referrers.

import (
	"context"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

func (b *bench) referrers(ctx context.Context) {
	b.moreReferrers(ctx, report.SelectedBy, load.SelectedBy)
	b.moreReferrers(ctx, report.Refs, load.Refs)
}

func (b *bench) moreReferrers(ctx context.Context, section string, sized func(referrers int) *load.Load) {
	b.results.Note(section, "Each of %s events wakes one key. Runs of each size: %d.", report.Count(b.events), b.repeats)
	// Both sizes run equally far ahead of the host, so that their events come in batches of the same size.
	period := b.objects / 10
	var trials []trial
	for _, referrers := range []int{b.objects / 10, b.objects} {
		l := sized(referrers)
		l.Period = period
		s := prepare(l, b.events)
		trials = append(trials, b.trial(ctx, report.Of(referrers, "referrers"), s, host, func(t *stage) ([]report.Figure, error) {
			p, err := t.saturate(s)
			return []report.Figure{report.EventCPU.Of(p.cost), report.Resident.Of(t.synced.resident / report.MiB)}, err
		}))
	}
	b.interleave(section, b.repeats, trials)
}
