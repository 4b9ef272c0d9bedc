package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"rewire.test/bench/load"
	"rewire.test/bench/play"
	"rewire.test/bench/report"
)

// maxWindow bounds how far the server runs ahead of a contender at saturation. Without a bound, peak memory would
// measure how much of a burst each one buffers.
const maxWindow = 3000

// script is a load, encoded ahead of its runs.
type script struct {
	load     *load.Load
	contents *play.Contents
	changes  []load.Change
	events   []load.Wire
}

func prepare(l *load.Load, events int) *script {
	s := &script{load: l, contents: play.Prepare(l), changes: l.Next(events)}
	s.events = load.Events(s.changes)
	return s
}

func (s *script) eventBytes() (total int) {
	for _, event := range s.events {
		total += len(event.JSON)
	}
	return total
}

func (s *script) cachedBytes() (total int) {
	for _, items := range s.contents.Items {
		total += load.CachedBytes(items)
	}
	return total
}

// stage is one contender that has synced with a play server of its own.
type stage struct {
	*contender
	server *play.Server
	watch  *play.Watch
	synced outcome
}

// staged runs measure on a contender after its first sync. A script with no events is about that sync, so a profile
// covers it.
func (b *bench) staged(ctx context.Context, s *script, e entry, measure func(*stage) error) (err error) {
	// The driver's own garbage is collected between runs, not during them.
	runtime.GC()
	t := &stage{}
	if t.server, err = play.New(s.contents); err != nil {
		return err
	}
	defer t.server.Close()
	authority, err := os.CreateTemp(b.scratch, "authority")
	if err != nil {
		return err
	}
	defer authority.Close()
	if _, err := authority.Write(t.server.Authority()); err != nil {
		return err
	}
	e.load, e.version = s.load, s.contents.Version
	if t.contender, err = b.start(ctx, cluster{t.server.URL(), "bench", authority.Name()}, e); err != nil {
		return err
	}
	defer t.stop()
	if len(s.events) == 0 {
		defer b.profile(t.process)()
	}
	if err := t.ledger.await(t.ctx); err != nil {
		return err
	}
	if err := t.awaitWatch(); err != nil {
		return err
	}
	if t.synced, err = t.finish(); err != nil {
		return err
	}
	if len(s.events) > 0 {
		defer b.profile(t.process)()
	}
	return measure(t)
}

// trial measures a contender on a play server.
func (b *bench) trial(ctx context.Context, subject string, s *script, e entry, measure func(*stage) ([]report.Figure, error)) trial {
	return trial{subject, e.name, func() (figures []report.Figure, err error) {
		err = b.staged(ctx, s, e, func(t *stage) (err error) { figures, err = measure(t); return err })
		return figures, err
	}}
}

func (t *stage) awaitWatch() (err error) {
	ctx, cancel := context.WithTimeoutCause(t.ctx, patience, fmt.Errorf("it did not watch %s", t.load.Watched.Plural))
	defer cancel()
	t.watch, err = t.server.Watch(ctx, t.load.Watched)
	return err
}

// played is the outcome of a script's events.
type played struct {
	outcome
	// CPU time for each event in microseconds, and events a second.
	cost, rate float64
}

// saturate sends the events as fast as the contender takes them.
func (t *stage) saturate(s *script) (p played, err error) {
	window, floor := min(maxWindow, s.load.Period/2), t.name == report.Floor
	before, _ := t.cpu()
	began := time.Now()
	for i, event := range s.events {
		if !floor {
			if i >= window {
				if err := t.catchUp(s.changes[i-window].Wakes); err != nil {
					return p, err
				}
			}
			t.ledger.expect(s.changes[i].Wakes)
		}
		if err := t.watch.Send(event); err != nil {
			return p, cmp.Or(context.Cause(t.ctx), err)
		}
	}
	if err := t.watch.Flush(); err != nil {
		return p, err
	}
	if floor {
		err = t.drained(s.eventBytes())
	}
	if err := cmp.Or(err, t.ledger.await(t.ctx)); err != nil {
		return p, err
	}
	p.rate = float64(len(s.events)) / time.Since(began).Seconds()
	p.outcome, err = t.finish()
	p.cost = microsecondsEach(p.cpu-before, len(s.events))
	return p, err
}

// catchUp waits until the keys of an earlier event have run.
func (t *stage) catchUp(wakes []string) error {
	if wakes == nil {
		return nil
	}
	if waiting, err := t.ledger.waiting(wakes); waiting == 0 {
		return err
	}
	if err := t.watch.Flush(); err != nil {
		return err
	}
	return t.ledger.await(t.ctx, wakes...)
}

// pace sends the events evenly, each flushed by itself. A key's wait counts from just before its event is written.
func (t *stage) pace(s *script, rate int) error {
	t.timed.Store(true)
	began := time.Now()
	for i, event := range s.events {
		// Go's own timers round up to a millisecond.
		for due := began.Add(time.Duration(i+1) * time.Second / time.Duration(rate)); time.Until(due) > 0; {
			_ = syscall.Nanosleep(new(syscall.NsecToTimespec(int64(time.Until(due)))), nil)
		}
		t.ledger.expect(s.changes[i].Wakes)
		if err := cmp.Or(t.watch.Send(event), t.watch.Flush()); err != nil {
			return cmp.Or(context.Cause(t.ctx), err)
		}
	}
	return t.ledger.await(t.ctx)
}
