package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"rewire.test/bench/load"
	"rewire.test/bench/play"
	"rewire.test/bench/report"
)

// builds numbers the copies of the plugin, so that no cache has seen one before.
var builds atomic.Int64

// writeBuild puts generation-changed in a folder, with a custom section that gives it a digest of its own.
func (b *bench) writeBuild(folder string) error {
	component, err := os.ReadFile(filepath.Join(b.repository, "host/bundled/generation-changed.wasm"))
	if err != nil {
		return err
	}
	section := fmt.Sprint("\x05build", builds.Add(1))
	component = append(append(component, 0, byte(len(section))), section...)
	if err := os.WriteFile(filepath.Join(folder, "next.wasm"), component, 0o600); err != nil {
		return err
	}
	return os.Rename(filepath.Join(folder, "next.wasm"), filepath.Join(folder, "plugin.wasm"))
}

func (b *bench) swappable() entry {
	return entry{name: report.Rewire, configure: func(wiring, folder string) (string, error) {
		// A resync would wake keys that the load does not, and so void a long run.
		wiring += "      resync: 0\n"
		return wiring + "plugins:\n  generation-changed: {source: ./plugin.wasm}\n", b.writeBuild(folder)
	}}
}

// swapping swaps the predicate again and again, with a pause after each swap. The function that it returns lets the
// swap under way finish, and counts them.
func (b *bench) swapping(t *stage, pause time.Duration) (stop func() (int, error)) {
	ctx, cancel := context.WithCancel(t.ctx)
	var group sync.WaitGroup
	var swaps int
	var err error
	group.Go(func() {
		for err == nil && ctx.Err() == nil {
			swaps++
			err = b.swap(t, swaps)
			_ = sleep(ctx, pause)
		}
	})
	return func() (int, error) {
		cancel()
		group.Wait()
		return swaps, err
	}
}

func (b *bench) swap(t *stage, number int) error {
	if err := errors.Join(b.writeBuild(t.folder), t.command.Process.Signal(syscall.SIGHUP)); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		if status, err := t.status(); err != nil || status.Swaps >= number {
			return err
		}
	}
	return errors.New("it did not take a new build of its predicate")
}

func (b *bench) swaps(ctx context.Context) {
	if !b.hasHost() {
		return
	}
	rate := cmp.Or(b.rate, steadyRate)
	s := prepare(makeLoad("status", b.objects, dense), eventsIn(2*b.paced, rate))
	b.results.Note(report.Swaps, "`status` plays %s events a second for %s.", report.Count(rate), 2*b.paced)
	b.interleave(report.Swaps, b.repeats, []trial{
		b.trial(ctx, "no swaps", s, b.swappable(), func(t *stage) ([]report.Figure, error) { return t.delays(s, rate) }),
		b.trial(ctx, "swaps", s, b.swappable(), func(t *stage) ([]report.Figure, error) {
			stop := b.swapping(t, 500*time.Millisecond)
			void := t.pace(s, rate)
			swaps, err := stop()
			if err := cmp.Or(void, err); err != nil {
				return nil, err
			}
			o, err := t.finish()
			if err != nil {
				return nil, err
			}
			return []report.Figure{report.P50.Of(o.delay(0.5)), report.P99.Of(o.delay(0.99)), report.SwapCount.Of(float64(swaps))}, nil
		}),
	})
}

// The soak has so many rounds of events, each with a relist at its end. They are reported in parts of equal length.
const soakRounds, soakParts = 60, 6

func (b *bench) runSoak(ctx context.Context) {
	rate, round := cmp.Or(b.rate, steadyRate), min(b.soak/soakRounds, time.Minute)
	rounds := int(b.soak/round) / soakParts * soakParts
	first := prepare(makeLoad("status", b.objects, dense), 0)
	var samples []report.Sample
	err := b.staged(ctx, first, b.swappable(), func(t *stage) error {
		stop := b.swapping(t, round/6)
		var void error
		for i := 0; i < rounds && void == nil; i++ {
			var o outcome
			if o, void = t.soakRound(first.load, round, rate); void == nil {
				part, length := time.Duration(i/(rounds/soakParts)), round*time.Duration(rounds/soakParts)
				subject := fmt.Sprintf("minutes %.3g to %.3g", (part * length).Minutes(), ((part + 1) * length).Minutes())
				samples = append(samples, sample(report.Soak, subject, t.name, report.Resident.Of(o.resident/report.MiB), report.Peak.Of(o.peak/report.MiB)))
			}
		}
		swaps, failed := stop()
		status, err := t.status()
		if err := cmp.Or(void, failed, err); err != nil {
			return err
		}
		if status.Relists != rounds {
			return fmt.Errorf("it counted %d relists for %d expired watches", status.Relists, rounds)
		}
		b.results.Note(report.Soak, "%s objects, %s events a second, %s swaps to a new build, and %s relists.",
			report.Count(b.objects), report.Count(rate), report.Count(swaps), report.Count(rounds))
		return nil
	})
	if err != nil {
		b.void(report.Soak, "status", err)
		return
	}
	b.results.Samples = samples
}

// soakRound plays events, and then expires the watch. A tenth of the objects change unseen, for the relist to find.
func (t *stage) soakRound(l *load.Load, duration time.Duration, rate int) (o outcome, err error) {
	s := &script{changes: l.Next(eventsIn(duration, rate))}
	s.events = load.Events(s.changes)
	if err := t.pace(s, rate); err != nil {
		return o, err
	}
	for _, change := range l.Next(l.Period / 10) {
		t.ledger.expect(change.Wakes)
	}
	t.server.Replace(play.Prepare(l))
	if err := t.watch.Expire(); err != nil {
		return o, err
	}
	if err := t.awaitWatch(); err != nil {
		return o, err
	}
	if err := t.ledger.await(t.ctx); err != nil {
		return o, err
	}
	o.usage, err = t.usage()
	return o, err
}
