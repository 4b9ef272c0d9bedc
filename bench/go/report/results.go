// Package report turns the benchmark's samples into tables, verdicts and a chart.
package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The contenders.
const (
	Rewire            = "rewire"
	ControllerRuntime = "controller-runtime"
	// Streaming is controller-runtime with streaming lists in place of paged ones.
	Streaming = "controller-runtime-streaming"
	KubeRS    = "kube-rs"
	Floor     = "floor"
)

// Contenders and Loads are in the order of the tables.
var (
	Contenders = []string{Rewire, ControllerRuntime, Streaming, KubeRS, Floor}
	Loads      = []string{"status", "diff", "decisions", "pods"}
)

// The sections.
const (
	Saturation = "saturation"
	Sync       = "sync"
	Latency    = "latency"
	Real       = "real"
	Objects    = "objects"
	Watches    = "watches"
	Call       = "call"
	Startup    = "startup"
	Swaps      = "swaps"
	HTTP       = "http"
	Idle       = "idle"
	Million    = "million"
	Cores      = "cores"
	Replay     = "replay"
	Soak       = "soak"
	Operator   = "operator"
	ReadSets   = "read sets"
	SelectedBy = "selected-by"
	Refs       = "refs"

	MirrorWrites = "mirror, writing"
	MirrorRest   = "mirror, at rest"
)

// The subjects of MirrorWrites and MirrorRest that goals name.
const (
	FirstRun       = "the first run"
	PlanOfFirstRun = "a plan of the first run"
	Unchanged      = "reconciles that change nothing"
	Restart        = "a restart"
	PlanAtRest     = "a plan"
)

// The subjects of Startup.
const (
	Warm = "warm"
	Cold = "cold"
)

// The subjects of Operator.
const (
	Churn     = "status churn"
	WorstCase = "worst case"
)

// Metric is what is measured, with its unit.
type Metric string

// The metrics.
const (
	EventCPU      Metric = "CPU for each event, µs"
	EventRate     Metric = "events a second"
	Reconciles    Metric = "reconciles"
	ReconcileRate Metric = "reconciles a second"
	Peak          Metric = "peak memory, MiB"
	Code          Metric = "code in that, MiB"
	Resident      Metric = "memory, MiB"
	JSON          Metric = "JSON, MiB"
	Growth        Metric = "growth ÷ JSON"
	GrowthAfter   Metric = "the same after the events"
	SyncCPU       Metric = "CPU for the sync, s"
	SyncTime      Metric = "time to sync, s"
	ObjectCPU     Metric = "CPU for each object, µs"
	WatchCPU      Metric = "CPU for each watch's event, µs"
	CallTime      Metric = "time of a call, µs"
	P50           Metric = "p50, ms"
	P99           Metric = "p99, ms"
	StartTime     Metric = "time to the first reconcile, ms"
	StartCPU      Metric = "CPU, ms"
	TreePeak      Metric = "peak with the compiler, MiB"
	SwapCount     Metric = "swaps"
	IdleCPU       Metric = "CPU, ms a second"
	Time          Metric = "time, s"
	WholeCPU      Metric = "CPU for the whole run, s"
	OperatorPeak  Metric = "the Go process's part of the peak, MiB"
	OperatorCPU   Metric = "the Go process's part of the CPU, s"
	ReadSetMemory Metric = "read sets in that, MiB"
	ReconcileCPU  Metric = "CPU for each reconcile, µs"
	StepCPU       Metric = "CPU, s"
	Writes        Metric = "writes"
	Refused       Metric = "refused writes in that"
	DryRuns       Metric = "dry runs"
)

// MiB is the unit of memory.
const MiB = 1 << 20

// Figure is one measurement.
type Figure struct {
	Metric Metric
	Value  float64
}

// Of makes a figure.
func (m Metric) Of(value float64) Figure { return Figure{m, value} }

// Sample is the figures of one run.
type Sample struct {
	Section, Subject, Contender string
	Figures                     []Figure
}

func (s Sample) String() string {
	var figures []string
	for _, figure := range s.Figures {
		figures = append(figures, string(figure.Metric)+": "+Number(figure.Value))
	}
	return fmt.Sprintf("%s, %s, %-18s  %s", s.Section, s.Subject, s.Contender, strings.Join(figures, "; "))
}

// Results is all that one run of the benchmark found.
type Results struct {
	// Setting has sentences on the machine and the versions.
	Setting []string
	Samples []Sample
	// Voids says which runs do not count, and why.
	Voids []string
	notes map[string][]string
}

// Note adds a sentence on a section's sizes.
func (r *Results) Note(section, format string, arguments ...any) {
	if r.notes == nil {
		r.notes = map[string][]string{}
	}
	r.notes[section] = append(r.notes[section], fmt.Sprintf(format, arguments...))
}

// values is sorted.
func (r *Results) values(section, subject, contender string, metric Metric) (values []float64) {
	for _, sample := range r.Samples {
		for _, figure := range sample.Figures {
			if sample.Section == section && sample.Subject == subject && sample.Contender == contender && figure.Metric == metric {
				values = append(values, figure.Value)
			}
		}
	}
	slices.Sort(values)
	return values
}

// Median is NaN for what was not measured.
func (r *Results) Median(section, subject, contender string, metric Metric) float64 {
	values := r.values(section, subject, contender, metric)
	if len(values) == 0 {
		return math.NaN()
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// distinct is what pick finds in a section's samples, in the order of first appearance.
func distinct[T comparable](r *Results, section string, pick func(Sample, Figure) T) (found []T) {
	for _, sample := range r.Samples {
		for _, figure := range sample.Figures {
			if it := pick(sample, figure); sample.Section == section && !slices.Contains(found, it) {
				found = append(found, it)
			}
		}
	}
	return found
}

func (r *Results) subjects(section string) []string {
	return distinct(r, section, func(sample Sample, _ Figure) string { return sample.Subject })
}

// Number has three significant digits, or all those ahead of the point.
func Number(value float64) string {
	size := math.Abs(value)
	if size >= 99.95 || value == math.Trunc(value) {
		return Count(int(math.Round(value)))
	}
	return strconv.FormatFloat(value, 'f', min(4, 2-int(math.Floor(math.Log10(size)))), 64)
}

// Count has commas between the thousands.
func Count(count int) string {
	if count < 1000 {
		return strconv.Itoa(count)
	}
	return fmt.Sprintf("%s,%03d", Count(count/1000), count%1000)
}

// Of is a count of things.
func Of(count int, things string) string { return Count(count) + " " + things }
