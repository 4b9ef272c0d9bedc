package main

// The section on how rewire scales from one core to two.

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

const busyWatches = 100

func (b *bench) cores(ctx context.Context) {
	if !b.hasHost() {
		return
	}
	allowed := allowedCores()
	if len(allowed) < 2 {
		b.void(report.Cores, "two cores", errors.New("the benchmark may run on one core only"))
		return
	}
	kinds := prepare(load.Decisions(5*b.objects), 0)
	churn := prepare(makeLoad("status", b.objects/10, sparse), b.events/2+1)
	b.results.Note(report.Cores, "The three kinds are those of `decisions`, with %s MiB of JSON. The watches share one informer, and each gets %s events.",
		report.Number(float64(kinds.cachedBytes())/report.MiB), report.Count(len(churn.events)))
	var syncs, bursts []trial
	for i, count := range []string{"one core", "two cores"} {
		few, many := host, withWatches(busyWatches)
		few.cores = strings.Join(allowed[:i+1], ",")
		many.cores = few.cores
		syncs = append(syncs, b.trial(ctx, "the first sync of three kinds, "+count, kinds, few, func(t *stage) ([]report.Figure, error) {
			return []report.Figure{report.Time.Of(t.synced.last.Sub(t.started).Seconds()), report.StepCPU.Of(t.synced.cpu.Seconds())}, nil
		}))
		bursts = append(bursts, b.trial(ctx, report.Of(busyWatches, "busy watches, "+count), churn, many, func(t *stage) ([]report.Figure, error) {
			p, err := t.saturate(churn)
			events := float64(len(churn.events))
			return []report.Figure{report.Time.Of(events / p.rate), report.StepCPU.Of(p.cost * events / 1e6)}, err
		}))
	}
	b.interleave(report.Cores, b.repeats, append(syncs, bursts...))
}

// allowedCores is the numbers of the cores that the driver may run on.
func allowedCores() (cores []string) {
	var set unix.CPUSet
	_ = unix.SchedGetaffinity(0, &set)
	for core := 0; len(cores) < set.Count(); core++ {
		if set.IsSet(core) {
			cores = append(cores, fmt.Sprint(core))
		}
	}
	return cores
}
