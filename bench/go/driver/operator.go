package main

// The section in which one Go operator runs natively, and hosted by rewire.

import (
	"context"
	"fmt"
	"slices"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

// operatorProgram is both sides of this section: the native operator, and the hosted one's reconciler.
const operatorProgram = "operator"

// A run takes many times as long as those of other sections.
const maxOperatorRepeats = 3

func (b *bench) hasOperator() bool {
	return !b.mirroring && slices.Contains(b.sections.picked, report.Operator) && len(b.among(report.Rewire, report.ControllerRuntime)) == 2
}

func (b *bench) wholeOperator(ctx context.Context) {
	if !b.hasOperator() {
		return
	}
	b.compareOperators(ctx, report.Churn, prepare(load.Operator(b.objects, sparse), 5*b.events))
	b.compareOperators(ctx, report.WorstCase, prepare(load.WorstCase(b.objects), b.events/2+1))
}

// work is what a whole run reconciled and read.
type work struct {
	runs   int
	digest uint64
}

func (b *bench) compareOperators(ctx context.Context, subject string, s *script) {
	repeats := min(b.repeats, maxOperatorRepeats)
	b.results.Note(report.Operator, "In the %s, %s Pods get %s events. Runs of each side: %d.",
		subject, report.Count(b.objects), report.Count(len(s.events)), repeats)
	var first work
	measure := func(t *stage) ([]report.Figure, error) {
		p, err := t.saturate(s)
		if err != nil {
			return nil, err
		}
		done := work{t.synced.runs + p.runs, t.synced.digest + p.digest}
		if first.runs == 0 {
			first = done
		}
		if done != first {
			return nil, fmt.Errorf("its %d reconciles read %x, but the first run's %d read %x", done.runs, done.digest, first.runs, first.digest)
		}
		figures := []report.Figure{
			report.Peak.Of(p.peak / report.MiB), report.EventCPU.Of(p.cost), report.SyncCPU.Of(t.synced.cpu.Seconds()),
			report.WholeCPU.Of(p.cpu.Seconds()), report.Reconciles.Of(float64(done.runs)),
		}
		if t.operator == nil {
			return figures, nil
		}
		own, err := t.operator.usage()
		return append(figures, report.OperatorPeak.Of(own.peak/report.MiB), report.OperatorCPU.Of(own.cpu.Seconds())), err
	}
	var trials []trial
	for _, name := range []string{report.Rewire, report.ControllerRuntime} {
		trials = append(trials, b.trial(ctx, subject, s, entry{name: name, program: operatorProgram, hosted: name == report.Rewire}, measure))
	}
	b.interleave(report.Operator, repeats, trials)
}
