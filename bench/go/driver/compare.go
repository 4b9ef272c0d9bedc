package main

// The sections in which rewire meets its peers on the play server.

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

const (
	// In status churn, one change in so many is to the spec. It shows that the predicate passes what it should, and
	// how far the contender has got.
	sparse = 1000
	// Latency needs more reconciles to time.
	dense = 5
	// Events a second, where no peer sets the pace.
	steadyRate = 2000
)

var controllers = []string{report.Rewire, report.ControllerRuntime, report.KubeRS}

func makeLoad(name string, objects, stride int) *load.Load {
	switch name {
	case "status":
		return load.Status(objects, stride, load.ThreeKB)
	case "diff":
		return load.Diff(objects)
	case "decisions":
		return load.Decisions(objects)
	default:
		return load.Pods(objects, stride)
	}
}

func (b *bench) trials(ctx context.Context, subject string, s *script, names []string, measure func(*stage) ([]report.Figure, error)) (trials []trial) {
	for _, name := range b.among(names...) {
		trials = append(trials, b.trial(ctx, subject, s, entry{name: name}, measure))
	}
	return trials
}

func (b *bench) saturation(ctx context.Context) {
	for _, name := range b.loads.picked {
		s := prepare(makeLoad(name, b.objects, sparse), b.events)
		watched := s.contents.Items[s.load.Watched]
		b.results.Note(report.Saturation, "`%s` caches %s MiB of JSON. It plays %s events of %s bytes, whose object has %s without `managedFields`.",
			name, report.Number(float64(s.cachedBytes())/report.MiB), report.Count(len(s.events)),
			report.Count(s.eventBytes()/len(s.events)), report.Count(load.CachedBytes(watched)/len(watched)))
		b.interleave(report.Saturation, b.saturationRepeats, b.trials(ctx, name, s, append(controllers, report.Floor), func(t *stage) ([]report.Figure, error) {
			p, err := t.saturate(s)
			figures := []report.Figure{report.EventCPU.Of(p.cost), report.EventRate.Of(p.rate)}
			if t.name != report.Floor {
				figures = append(figures, report.Peak.Of(p.peak/report.MiB), report.Code.Of(p.code/report.MiB), report.Reconciles.Of(float64(p.runs)))
			}
			return figures, err
		}))
	}
}

func syncFigures(t *stage) ([]report.Figure, error) {
	return []report.Figure{
		report.SyncCPU.Of(t.synced.cpu.Seconds()), report.SyncTime.Of(t.synced.last.Sub(t.started).Seconds()),
		report.Peak.Of(t.synced.peak / report.MiB),
	}, nil
}

func (b *bench) firstSync(ctx context.Context) {
	s := prepare(makeLoad("status", 10*b.objects, sparse), 0)
	b.results.Note(report.Sync, "%s objects, which are %s MiB of JSON without `managedFields`.",
		report.Count(10*b.objects), report.Number(float64(s.cachedBytes())/report.MiB))
	b.interleave(report.Sync, b.repeats, b.trials(ctx, "status", s, controllers, syncFigures))
	// It takes as long as the others together, and is there to show that paged lists are no handicap.
	b.interleave(report.Sync, 1, b.trials(ctx, "status", s, []string{report.Streaming}, syncFigures))
}

// halfRate is half of what the slower peer takes at saturation. It measures a peer that this run has not.
func (b *bench) halfRate(ctx context.Context, name string) (int, error) {
	slowest := math.Inf(1)
	for _, peer := range b.among(report.ControllerRuntime, report.KubeRS) {
		rate := b.results.Median(report.Saturation, name, peer, report.EventRate)
		if math.IsNaN(rate) {
			s := prepare(makeLoad(name, b.objects, sparse), b.events)
			measure := func(t *stage) error { p, err := t.saturate(s); rate = p.rate; return err }
			if err := b.staged(ctx, s, entry{name: peer}, measure); err != nil {
				return 0, fmt.Errorf("%s: %w", peer, err)
			}
		}
		slowest = min(slowest, rate)
	}
	if math.IsInf(slowest, 1) {
		return steadyRate, nil
	}
	return max(1, int(slowest/2)), nil
}

func eventsIn(duration time.Duration, rate int) int {
	return max(1, int(duration.Seconds()*float64(rate)))
}

func (b *bench) latency(ctx context.Context) {
	for _, name := range b.loads.picked {
		rate, err := b.rate, error(nil)
		if rate == 0 {
			if rate, err = b.halfRate(ctx, name); err != nil {
				b.void(report.Latency, name, err)
				continue
			}
		}
		s := prepare(makeLoad(name, b.objects, dense), eventsIn(b.paced, rate))
		b.results.Note(report.Latency, "`%s` plays %s events a second for %s.", name, report.Count(rate), b.paced)
		b.interleave(report.Latency, b.repeats, b.trials(ctx, name, s, controllers, func(t *stage) ([]report.Figure, error) {
			return t.delays(s, rate)
		}))
	}
}

func (t *stage) delays(s *script, rate int) ([]report.Figure, error) {
	if err := t.pace(s, rate); err != nil {
		return nil, err
	}
	o, err := t.finish()
	cost := microsecondsEach(o.cpu-t.synced.cpu, len(s.events))
	if err != nil {
		return nil, err
	}
	return []report.Figure{report.P50.Of(o.delay(0.5)), report.P99.Of(o.delay(0.99)), report.EventCPU.Of(cost)}, nil
}

func (b *bench) startup(ctx context.Context) {
	s := prepare(load.Decisions(2), 0)
	measure := func(t *stage) ([]report.Figure, error) {
		return []report.Figure{
			report.StartTime.Of(milliseconds(t.synced.first.Sub(t.started))), report.StartCPU.Of(milliseconds(t.synced.cpu)),
			report.Peak.Of(t.synced.peak / report.MiB),
		}, nil
	}
	trials := b.trials(ctx, report.Warm, s, controllers, measure)
	for _, name := range b.among(report.Rewire) {
		trials = append(trials, b.trial(ctx, report.Cold, s, entry{name: name, coldCache: true}, measure))
	}
	for _, name := range b.among(report.Rewire) {
		for _, subject := range []string{report.Warm, report.Cold} {
			e := entry{name: name, coldCache: subject == report.Cold}
			trials = append(trials, trial{subject, name, func() ([]report.Figure, error) {
				e.treePeak = new(atomic.Int64)
				err := b.staged(ctx, s, e, func(*stage) error { return nil })
				return []report.Figure{report.TreePeak.Of(float64(e.treePeak.Load()) / report.MiB)}, err
			}})
		}
	}
	b.interleave(report.Startup, b.repeats, trials)
}

func (b *bench) million(ctx context.Context) {
	s := prepare(load.Status(100*b.objects, sparse, load.Small), 0)
	var trials []trial
	for _, name := range b.among(controllers...) {
		trials = append(trials, b.growth(ctx, report.Of(100*b.objects, "objects"), s, entry{name: name}))
	}
	b.interleave(report.Million, 1, trials)
}

// idle syncs each contender once, and takes its repeats one after another.
func (b *bench) idle(ctx context.Context) {
	s := prepare(makeLoad("status", b.objects, sparse), 0)
	var stages []*stage
	var next func(names []string) error
	next = func(names []string) error {
		if len(names) > 0 {
			return b.staged(ctx, s, entry{name: names[0]}, func(t *stage) error {
				stages = append(stages, t)
				return next(names[1:])
			})
		}
		return b.idleSideBySide(ctx, stages)
	}
	if err := next(b.among(controllers...)); err != nil {
		b.void(report.Idle, "status", err)
	}
}

func (b *bench) idleSideBySide(ctx context.Context, stages []*stage) error {
	b.results.Note(report.Idle, "Each caches %s objects, and each sample is of %s.", report.Count(b.objects), 2*b.paced)
	for range b.repeats {
		before := make([]time.Duration, len(stages))
		for i, t := range stages {
			before[i], _ = t.cpu()
		}
		began := time.Now()
		if err := sleep(ctx, 2*b.paced); err != nil {
			return err
		}
		for i, t := range stages {
			after, err := t.cpu()
			if err != nil {
				return cmp.Or(context.Cause(t.ctx), err)
			}
			idle := report.IdleCPU.Of(milliseconds(after-before[i]) / time.Since(began).Seconds())
			b.results.Samples = append(b.results.Samples, sample(report.Idle, "status", t.name, idle))
		}
	}
	return nil
}
