// Command driver runs the benchmark. `cargo xtask bench` builds and starts it, and docs/benchmarks.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"rewire.test/bench/report"
)

// choice is an option that picks some of a list.
type choice struct{ all, picked []string }

func (c *choice) String() string { return strings.Join(c.picked, ",") }

func (c *choice) Set(text string) error {
	c.picked = strings.Split(text, ",")
	for _, name := range c.picked {
		if !slices.Contains(c.all, name) {
			return fmt.Errorf("%q is none of %s", name, strings.Join(c.all, ", "))
		}
	}
	return nil
}

func choose(name, usage string, all ...string) *choice {
	c := &choice{all, all}
	flag.Var(c, name, usage+": a `LIST` with commas")
	return c
}

type bench struct {
	sections, loads, contenders                *choice
	repeats, objects, events, realEvents, rate int
	saturationRepeats                          int
	paced, soak                                time.Duration
	repository, xtask, attach                  string
	write, reading, referring, mirroring       bool
	// The path of each contender's program.
	programs map[string]*string
	scratch  string
	results  *report.Results
}

type section struct {
	name string
	run  func(*bench, context.Context)
}

var sections = []section{
	{report.Saturation, (*bench).saturation}, {report.Sync, (*bench).firstSync}, {report.Latency, (*bench).latency},
	{report.Real, (*bench).real}, {report.Objects, (*bench).moreObjects}, {report.Watches, (*bench).moreWatches},
	{report.Call, (*bench).call}, {report.Startup, (*bench).startup}, {report.Swaps, (*bench).swaps},
	{report.HTTP, (*bench).http}, {report.Idle, (*bench).idle}, {report.Million, (*bench).million},
	{report.Cores, (*bench).cores}, {report.Operator, (*bench).wholeOperator}, {report.Replay, (*bench).replay},
}

func parse() *bench {
	var names []string
	for _, section := range sections {
		names = append(names, section.name)
	}
	b := &bench{programs: map[string]*string{}}
	b.sections = choose("sections", "what to measure", names...)
	b.loads = choose("loads", "the loads of saturation, latency and real", report.Loads...)
	b.contenders = choose("contenders", "whom to measure", report.Contenders...)
	flag.IntVar(&b.repeats, "repeats", 5, "runs of each measurement; unless it is given, saturation takes three times as many")
	flag.IntVar(&b.objects, "objects", 10_000, "objects in a load; every other count of objects is a multiple or a part of it")
	flag.IntVar(&b.events, "events", 20_000, "events in a run at saturation; replay takes 5 and 50 times as many")
	flag.IntVar(&b.realEvents, "real-events", 500, "the least number of events in a run on the real API server")
	flag.IntVar(&b.rate, "rate", 0, "paced events a second (default half the slower peer's rate for latency, else 2000)")
	flag.DurationVar(&b.paced, "paced", 2*time.Second, "how long a run of latency lasts; swaps and idle take twice as long")
	flag.DurationVar(&b.soak, "soak", 0, "run the soak for this long, as in 30m, and nothing else")
	flag.BoolVar(&b.reading, "read-sets", false, "measure what read sets cost, and nothing else")
	flag.BoolVar(&b.referring, "referrers", false, "measure selected-by and refs with more and more referrers, and nothing else")
	flag.BoolVar(&b.mirroring, "mirror", false, "measure a mirror controller, as a component and on controller-runtime, and nothing else")
	flag.StringVar(&b.attach, "attach", "", "a shell `COMMAND` to run during each run of the play server, and of\nthe mirror at rest, with the contender in $PID. SIGINT ends it. Try 'perf record -g -p $PID'")
	flag.BoolVar(&b.write, "write", false, "write the figures into docs/benchmarks.md (default true if no option narrows the run)")
	flag.StringVar(&b.repository, "repository", ".", "the root `FOLDER` of the repository")
	flag.StringVar(&b.xtask, "xtask", "target/debug/xtask", "the `PATH` of xtask, which builds Rust programs and runs the control plane")
	for _, name := range []string{report.Rewire, report.ControllerRuntime, report.KubeRS, operatorProgram} {
		b.programs[name] = flag.String(name, "", "the `PATH` of a ready binary, in place of a build")
	}
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: cargo xtask bench [OPTIONS]\n\nOptions take one dash or two.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() > 0 || min(b.repeats, b.events, b.realEvents) < 1 || b.objects < 100 || b.rate < 0 || b.paced <= 0 || b.soak < 0 {
		log.Print("error: the benchmark takes options alone. --objects is at least 100, and other numbers are above 0")
		os.Exit(2)
	}
	whole, stated := b.soak == 0 || b.soak >= 30*time.Minute, false
	// A run at saturation lasts well under a second, so a busy neighbour can spoil several in a row.
	b.saturationRepeats = 3 * b.repeats
	flag.Visit(func(option *flag.Flag) {
		if option.Name == "repeats" {
			b.saturationRepeats = b.repeats
		}
		stated = stated || option.Name == "write"
		whole = whole && (b.programs[option.Name] != nil || slices.Contains([]string{"repository", "xtask", "soak", "read-sets", "referrers", "mirror"}, option.Name))
	})
	if !stated {
		b.write = whole
	}
	if b.soak > 0 {
		b.contenders.picked = []string{report.Rewire}
	} else if b.mirroring {
		b.contenders.picked = []string{report.Rewire, report.ControllerRuntime}
	} else if b.referring || b.reading {
		b.contenders.picked = []string{report.Rewire}
	}
	return b
}

func main() {
	log.SetFlags(0)
	if err := parse().run(); err != nil {
		log.Fatal("error: ", err)
	}
}

func (b *bench) run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if b.scratch, err = os.MkdirTemp("", "rewire-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	if err := b.build(ctx); err != nil {
		return err
	}
	started := time.Now()
	b.results = &report.Results{Setting: b.setting()}
	if b.soak > 0 {
		b.runSoak(ctx)
	} else if b.reading {
		b.readSets(ctx)
	} else if b.mirroring {
		b.mirror(ctx)
	} else if b.referring {
		b.referrers(ctx)
	} else {
		b.runSections(ctx)
	}
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	b.results.Setting = append(b.results.Setting, "The run took "+time.Since(started).Round(time.Second).String()+".")
	fmt.Print(b.results.Markdown())
	if b.write {
		if err := b.results.Publish(b.repository); err != nil {
			return err
		}
	}
	if len(b.results.Voids) > 0 {
		return errors.New("some runs are void")
	}
	return nil
}

func (b *bench) runSections(ctx context.Context) {
	for _, section := range sections {
		if ctx.Err() == nil && slices.Contains(b.sections.picked, section.name) {
			began := time.Now()
			section.run(b, ctx)
			log.Printf("%s took %s", section.name, time.Since(began).Round(time.Second))
		}
	}
}

// trial is one cell of a table's rows: one contender on one subject.
type trial struct {
	subject, contender string
	measure            func() ([]report.Figure, error)
}

// interleave runs the trials in turn, and starts each round one further on. If one fails, none of them counts.
func (b *bench) interleave(section string, repeats int, trials []trial) {
	var samples []report.Sample
	for round := range repeats {
		for i := range trials {
			trial := trials[(round+i)%len(trials)]
			figures, err := trial.measure()
			if err != nil {
				b.void(section, trial.subject, fmt.Errorf("%s: %w", trial.contender, err))
				return
			}
			samples = append(samples, sample(section, trial.subject, trial.contender, figures...))
		}
	}
	b.results.Samples = append(b.results.Samples, samples...)
}

func sample(section, subject, contender string, figures ...report.Figure) report.Sample {
	sample := report.Sample{Section: section, Subject: subject, Contender: contender, Figures: figures}
	log.Print(sample)
	return sample
}

func (b *bench) void(section, subject string, err error) {
	log.Printf("%s, %s is void: %v", section, subject, err)
	cause, _, _ := strings.Cut(err.Error(), "\n")
	b.results.Voids = append(b.results.Voids, fmt.Sprintf("%s, %s: %s", section, subject, cause))
}

// among is those of the contenders that were picked.
func (b *bench) among(contenders ...string) []string {
	return slices.DeleteFunc(slices.Clone(contenders), func(name string) bool { return !slices.Contains(b.contenders.picked, name) })
}
