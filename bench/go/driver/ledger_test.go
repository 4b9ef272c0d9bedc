package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

func line(controller, name string) []byte {
	return []byte(`{"controller": "` + controller + `", "namespace": "a", "name": "` + name + `"}`)
}

// owing says whether the ledger still waits, without waiting itself.
func owing(t *testing.T, l *ledger) bool {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := l.await(ctx)
	if err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	return err != nil
}

func TestEachControllerOwesAReconcileAfterEachWake(t *testing.T) {
	l := newLedger("one", "two")
	for range 2 {
		l.expect([]string{"a/x"})
		l.record(line("one", "x"), time.Now())
		l.record(line("one", "x"), time.Now())
		if !owing(t, l) {
			t.Fatal("the second controller has not run")
		}
		l.record(line("two", "x"), time.Now())
		if owing(t, l) {
			t.Fatal("both controllers have run")
		}
	}
}

func TestAKeyThatThisPhaseDidNotWakeVoidsTheRun(t *testing.T) {
	l := newLedger("one")
	l.expect([]string{"a/x"})
	l.record(line("one", "x"), time.Now())
	if _, err := l.reset(); err != nil {
		t.Fatal(err)
	}
	l.record(line("one", "x"), time.Now())
	if _, err := l.reset(); err == nil || !strings.Contains(err.Error(), `"x"`) {
		t.Fatalf("the fault is %v", err)
	}
}

func TestAPercentileIsTheNearestRank(t *testing.T) {
	var p phase
	for i := 200; i > 0; i-- {
		p.delays = append(p.delays, time.Duration(i)*time.Second)
	}
	if p50, p99 := p.delay(0.5), p.delay(0.99); p50 != 100_000 || p99 != 198_000 {
		t.Fatalf("p50 is %g and p99 is %g", p50, p99)
	}
}
