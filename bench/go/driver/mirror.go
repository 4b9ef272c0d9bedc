package main

// The sections in which one mirror controller runs as a component, and on controller-runtime.

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

// passes is how often every parent runs in one sample at rest. One pass may end before Go collects its garbage.
const passes = 4

// side is one contender with a control plane of its own.
type side struct {
	*mirrored
	bench *bench
	entry entry
	// Nil while it does not run.
	running *contender
	// What the running process had used and done when its last step ended.
	cpu  time.Duration
	runs int
}

func (b *bench) mirror(ctx context.Context) {
	component, err := b.buildMirror(ctx)
	if err == nil {
		err = b.withAPIServer(ctx, func(ours *apiServer) error {
			return b.withAPIServer(ctx, func(theirs *apiServer) error { return b.compareMirrors(ctx, component, ours, theirs) })
		})
	}
	if err != nil {
		b.void(report.MirrorWrites, "mirror", err)
	}
}

// buildMirror makes the scaffold's reconciler as a new user does, and gives the component's path.
func (b *bench) buildMirror(ctx context.Context) (string, error) {
	folder := filepath.Join(b.scratch, "mirror")
	target, _ := filepath.Abs(filepath.Join(b.repository, "target/bench/component"))
	for _, words := range [][]string{
		{*b.programs[report.Rewire], "new", "--reconciler", folder},
		{"cargo", "build", "--release", "--target=wasm32-wasip2", "--manifest-path", filepath.Join(folder, "Cargo.toml"), "--target-dir", target},
	} {
		if output, err := exec.CommandContext(ctx, words[0], words[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("cannot build the component: %w\n%s", err, output)
		}
	}
	return filepath.Join(target, "wasm32-wasip2/release/mirror.wasm"), nil
}

func (b *bench) compareMirrors(ctx context.Context, component string, ours, theirs *apiServer) error {
	var server struct{ GitVersion string }
	if err := ours.get(ctx, "/version", &server); err != nil {
		return err
	}
	few := b.objects / 20
	b.results.Note(report.MirrorWrites, "%s parents have %d copies each, on Kubernetes %s. %s are edited, and then deleted. Each step runs once.",
		report.Count(b.objects), len(teams), server.GitVersion, report.Count(few))
	b.results.Note(report.MirrorRest, "Runs of each: %d.", b.repeats)

	configure := func(wiring, _ string) (string, error) { return strings.Replace(wiring, "COMPONENT", component, 1), nil }
	var sides []*side
	for i, name := range []string{report.Rewire, report.ControllerRuntime} {
		m, err := newMirrored(ctx, []*apiServer{ours, theirs}[i], b.objects)
		if err != nil {
			return err
		}
		s := &side{mirrored: m, bench: b, entry: entry{name: name, load: &load.Load{Wiring: "mirror"}, configure: configure}}
		defer s.stop()
		sides = append(sides, s)
	}
	writing := func(subject string, change func(*side) error) {
		// A step builds on those before it.
		if len(b.results.Voids) > 0 {
			return
		}
		var trials []trial
		for _, s := range sides {
			trials = append(trials, trial{subject, s.entry.name, func() ([]report.Figure, error) { return s.writing(ctx, change) }})
		}
		b.interleave(report.MirrorWrites, 1, trials)
	}

	b.interleave(report.MirrorWrites, 1, []trial{{report.PlanOfFirstRun, report.Rewire, func() ([]report.Figure, error) {
		return sides[0].plan(ctx, len(teams)*b.objects)
	}}})
	writing(report.FirstRun, func(s *side) error { return s.restart(ctx) })
	if len(b.results.Voids) == 0 {
		b.mirrorsAtRest(ctx, sides)
	}
	writing("edited parents", func(s *side) error { return s.write(ctx, http.MethodPatch, few) })
	writing("deleted parents", func(s *side) error { return s.write(ctx, http.MethodDelete, few) })
	writing("a namespace leaves", func(s *side) error { return s.pick(ctx, teams[0], false) })
	return nil
}

func (b *bench) mirrorsAtRest(ctx context.Context, sides []*side) {
	var trials []trial
	for _, s := range sides {
		trials = append(trials,
			trial{report.Unchanged, s.entry.name, func() ([]report.Figure, error) { return s.unchanged(ctx) }},
			trial{report.Restart, s.entry.name, func() ([]report.Figure, error) { return s.restarted(ctx) }})
	}
	trials = append(trials, trial{report.PlanAtRest, report.Rewire, func() ([]report.Figure, error) { return sides[0].plan(ctx, 0) }})
	b.interleave(report.MirrorRest, b.repeats, trials)
}

// writing makes a change, and waits until the copies are right.
func (s *side) writing(ctx context.Context, change func(*side) error) ([]report.Figure, error) {
	return s.counted(ctx, func() ([]report.Figure, error) {
		if err := change(s); err != nil {
			return nil, err
		}
		cpu, runs, err := s.await(1, func() error { return s.verify(ctx) })
		return []report.Figure{report.StepCPU.Of(cpu.Seconds()), report.Reconciles.Of(float64(runs))}, err
	})
}

// unchanged has every parent run to no effect: their own namespace, which gets no copy, joins or leaves the selector.
func (s *side) unchanged(ctx context.Context) ([]report.Figure, error) {
	return s.counted(ctx, func() ([]report.Figure, error) {
		defer s.bench.profile(s.running.process)()
		cpu, runs := s.cpu, s.runs
		for range passes {
			if err := s.pick(ctx, home, !s.picked[home]); err != nil {
				return nil, err
			}
			if _, _, err := s.await(len(s.parents), nil); err != nil {
				return nil, err
			}
		}
		cpu, runs = s.cpu-cpu, s.runs-runs
		return []report.Figure{report.ReconcileCPU.Of(microsecondsEach(cpu, runs)), report.Reconciles.Of(float64(runs))}, nil
	})
}

// restarted is a new process, until it has reconciled every parent.
func (s *side) restarted(ctx context.Context) ([]report.Figure, error) {
	return s.counted(ctx, func() ([]report.Figure, error) {
		if err := s.restart(ctx); err != nil {
			return nil, err
		}
		cpu, runs, err := s.await(len(s.parents), nil)
		used, gone := s.running.usage()
		return []report.Figure{report.StepCPU.Of(cpu.Seconds()), report.Reconciles.Of(float64(runs)), report.Peak.Of(used.peak / report.MiB)}, cmp.Or(err, gone)
	})
}

// plan is a whole `rewire plan`, which must find so many creates and nothing else.
func (s *side) plan(ctx context.Context, creates int) ([]report.Figure, error) {
	return s.counted(ctx, func() ([]report.Figure, error) {
		folder, err := os.MkdirTemp(s.bench.scratch, "plan")
		if err != nil {
			return nil, err
		}
		config, noConfig := s.bench.configure(s.entry, folder)
		kubeconfig, noKubeconfig := s.writeKubeconfig(folder)
		if err := cmp.Or(noConfig, noKubeconfig); err != nil {
			return nil, err
		}
		command := exec.CommandContext(ctx, *s.bench.programs[report.Rewire], "plan", "--config", config, "--kubeconfig", kubeconfig)
		command.Env = s.bench.environment()
		// The exit code is 1 for changes, so the summary decides.
		output, err := command.CombinedOutput()
		summary := fmt.Sprintf("over %d parents: %d to create 0 to update 0 to delete; 0 conflicts 0 errors", len(s.parents), creates)
		if end := output[max(0, len(output)-2000):]; !bytes.Contains(bytes.ReplaceAll(end, []byte(","), nil), []byte(summary)) {
			return nil, errors.Join(fmt.Errorf("the plan is not %q\n%s", summary, end), err)
		}
		return []report.Figure{report.StepCPU.Of((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds())}, nil
	})
}

// counted adds to a step's figures what the API server was sent meanwhile.
func (s *side) counted(ctx context.Context, step func() ([]report.Figure, error)) ([]report.Figure, error) {
	before, err := s.sent(ctx)
	if err != nil {
		return nil, err
	}
	figures, err := step()
	if err != nil {
		return nil, err
	}
	after, err := s.sent(ctx)
	return append(figures, report.Writes.Of(float64(after.writes-before.writes)),
		report.Refused.Of(float64(after.refused-before.refused)), report.DryRuns.Of(float64(after.dryRuns-before.dryRuns))), err
}

func (s *side) restart(ctx context.Context) (err error) {
	s.stop()
	if s.entry.metrics, err = freeAddress(); err != nil {
		return err
	}
	running, err := s.bench.start(ctx, s.cluster, s.entry)
	if err == nil {
		s.running, s.cpu, s.runs = running, 0, 0
	}
	return err
}

func (s *side) stop() {
	if s.running != nil {
		s.running.stop()
		s.running = nil
	}
}

// await ends a step once the contender has made enough reconciles and is idle, and the check, if any, passes. It gives
// the step's CPU time and reconciles.
func (s *side) await(least int, check func() error) (cpu time.Duration, runs int, err error) {
	// A scrape costs the contender CPU, so only one that looks idle is asked.
	const interval, trickle = 250 * time.Millisecond, 2 * time.Millisecond
	for deadline := time.Now().Add(10 * patience); time.Now().Before(deadline); {
		before, _ := s.running.cpu()
		if err := sleep(s.running.ctx, interval); err != nil {
			return 0, 0, err
		}
		now, _ := s.running.cpu()
		if now-before > trickle || s.running.runnable() {
			continue
		}
		var page metrics
		if page, err = s.running.scrape(); err != nil {
			continue
		}
		cpu, runs = now-s.cpu, page.sum("controller_runtime_reconcile_total")-s.runs
		if left := page.sum("workqueue_depth") + page.sum("controller_runtime_active_workers"); runs < least || left > 0 {
			err = fmt.Errorf("it has made %d reconciles of at least %d, and has %d to go", runs, least, left)
		} else if check != nil {
			err = check()
		}
		if err == nil {
			s.cpu, s.runs = now, s.runs+runs
			return cpu, runs, nil
		}
	}
	return 0, 0, fmt.Errorf("it did not come to rest: %w", cmp.Or(err, errors.New("it is still busy")))
}
