package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"time"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

// lineCounter is standard output that is counted and thrown away.
type lineCounter int

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte("\n")))
	return len(text), nil
}

// replay pipes the objects into `rewire replay`, and then two rounds of updates to them, over and over.
func (b *bench) replay(ctx context.Context) {
	if !b.hasHost() {
		return
	}
	s := prepare(makeLoad("status", b.objects, sparse), 2*b.objects)
	var objects, events []byte
	for _, item := range s.contents.Items[s.load.For] {
		objects = append(append(objects, item.JSON...), '\n')
	}
	ends := []int{0}
	for _, event := range s.events[:2*b.objects] {
		events = append(events, event.JSON...)
		ends = append(ends, len(events))
	}
	b.results.Note(report.Replay, "The events update %s objects of 3 KB.", report.Count(b.objects))
	var trials []trial
	for _, count := range []int{5 * b.events, 50 * b.events} {
		trials = append(trials, trial{report.Of(count, "events"), report.Rewire, func() ([]report.Figure, error) {
			input := []io.Reader{bytes.NewReader(objects)}
			for left := count; left > 0; left -= 2 * b.objects {
				input = append(input, bytes.NewReader(events[:ends[min(left, 2*b.objects)]]))
			}
			return b.replayOnce(ctx, s.load, io.MultiReader(input...), b.objects+count)
		}})
	}
	b.interleave(report.Replay, 1, trials)
}

func (b *bench) replayOnce(ctx context.Context, l *load.Load, input io.Reader, events int) ([]report.Figure, error) {
	config, err := b.configure(entry{load: l}, b.scratch)
	if err != nil {
		return nil, err
	}
	var lines lineCounter
	command := exec.Command(*b.programs[report.Rewire], "replay", "--config", config, "--output", "json", "-")
	command.Env, command.Stdin, command.Stdout = b.environment(), input, &lines
	p, err := spawn(ctx, command, b.scratch)
	if err != nil {
		return nil, err
	}
	// The peak that wait4 reports includes the parent's, so it is read while the process lives.
	var peak float64
	for sleep(p.ctx, 5*time.Millisecond) == nil {
		if now, err := p.usage(); err == nil {
			peak = now.peak
		}
	}
	<-p.ended
	took, state := time.Since(p.started), command.ProcessState
	if !state.Success() {
		return nil, context.Cause(p.ctx)
	}
	if int(lines) != events {
		return nil, fmt.Errorf("it printed %d lines for %d events", lines, events)
	}
	return []report.Figure{
		report.Time.Of(took.Seconds()), report.EventCPU.Of(microsecondsEach(state.UserTime()+state.SystemTime(), events)),
		report.Peak.Of(peak / report.MiB),
	}, nil
}
