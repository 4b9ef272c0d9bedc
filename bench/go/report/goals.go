package report

import (
	"fmt"
	"math"
)

// goal is a ratio of two medians of one run, and the most that it should be.
type goal struct {
	figure, against string
	ratio, limit    float64
	// Whether the ratio must stay under the limit, and not only reach it.
	strict bool
	// A further limit to work toward, or 0.
	aim float64
}

func (g goal) met() bool { return g.ratio < g.limit || !g.strict && g.ratio == g.limit }

// versus divides rewire's median by the least of the others'.
func (r *Results) versus(section, subject string, metric Metric, others ...string) float64 {
	least := math.Inf(1)
	for _, other := range others {
		least = min(least, r.Median(section, subject, other, metric))
	}
	return r.Median(section, subject, Rewire, metric) / least
}

// goals leaves out those that lack a measurement. Such a median is NaN, and so is all that is computed from it.
func (r *Results) goals() (goals []goal) {
	keep := func(g goal) {
		if !math.IsNaN(g.ratio) {
			goals = append(goals, g)
		}
	}
	add := func(figure, against string, ratio, limit float64) {
		keep(goal{figure, against, ratio, limit, false, 0})
	}
	aimed := func(figure, against string, ratio, limit, aim float64) {
		keep(goal{figure, against, ratio, limit, false, aim})
	}
	under := func(figure, against string, ratio, aim float64) { keep(goal{figure, against, ratio, 1, true, aim}) }
	versus := r.versus
	const better = "the better peer"

	for _, load := range Loads {
		figure := fmt.Sprintf("CPU for each event, `%s`", load)
		toGo, toRust := versus(Saturation, load, EventCPU, ControllerRuntime), versus(Saturation, load, EventCPU, KubeRS)
		if load == "pods" {
			under(figure, ControllerRuntime, toGo, 0)
			under(figure, KubeRS, toRust, 0)
		} else {
			add(figure, ControllerRuntime, toGo, 0.2)
			aimed(figure, KubeRS, toRust, map[string]float64{"status": 0.35, "diff": 0.5, "decisions": 0.6}[load], 0.33)
		}
	}
	for _, load := range Loads {
		under(fmt.Sprintf("CPU for each event on the real server, `%s`", load), KubeRS, versus(Real, load, EventCPU, KubeRS), 0.7)
	}
	aimed("CPU for each event on the real server, `status`", "the floor", versus(Real, "status", EventCPU, Floor), 1.7, 1.3)
	add("CPU for the first sync", "controller-runtime, in its better mode", versus(Sync, "status", SyncCPU, ControllerRuntime, Streaming), 1.0/3)
	add("Peak memory in the first sync", better, versus(Sync, "status", Peak, ControllerRuntime, Streaming, KubeRS), 0.5)
	for _, load := range Loads {
		figure, ratio := fmt.Sprintf("Peak memory, `%s`", load), versus(Saturation, load, Peak, ControllerRuntime, KubeRS)
		if load == "diff" || load == "decisions" {
			aimed(figure, better, ratio, 1, 0.5)
		} else {
			add(figure, better, ratio, 0.5)
		}
	}
	for _, load := range Loads {
		add(fmt.Sprintf("p99 to the reconciler, `%s`", load), better, versus(Latency, load, P99, ControllerRuntime, KubeRS), 1)
	}

	sizes := r.subjects(Objects)
	for i, size := range sizes[:min(3, len(sizes))] {
		limit, aim := []float64{1.8, 1.5, 1.15}[i], []float64{0, 0, 0.5}[i]
		aimed("Growth of the process, "+size, "their JSON", r.Median(Objects, size, Rewire, Growth), limit, aim)
	}
	for _, size := range r.subjects(Million) {
		aimed("Growth of the process, "+size, "their JSON", r.Median(Million, size, Rewire, Growth), 1.8, 1)
	}
	coldToWarm := func(metric Metric) float64 {
		return r.Median(Startup, Cold, Rewire, metric) / r.Median(Startup, Warm, Rewire, metric)
	}
	aimed("Peak memory of a cold start, the host alone", "a warm start", coldToWarm(Peak), 1.2, 1)
	aimed("Peak memory of a cold start, with the compiler", "a warm start", coldToWarm(TreePeak), 1.2, 1)
	// step compares one of a section's subjects with an earlier one.
	step := func(figure, section string, metric Metric, from, to int, limit float64) {
		if subjects := r.subjects(section); to < len(subjects) {
			ratio := r.Median(section, subjects[to], Rewire, metric) / r.Median(section, subjects[from], Rewire, metric)
			add(figure+", "+subjects[to], subjects[from], ratio, limit)
		}
	}
	step("CPU for each object", Objects, ObjectCPU, 1, 2, 1.3)
	step("CPU for each event", Objects, EventCPU, 1, 2, 1.3)
	step("CPU for each watch's event", Watches, WatchCPU, 0, 1, 1.3)
	step("CPU for each watch's event", Watches, WatchCPU, 1, 2, 1.3)
	step("A `generation-changed` call", Call, CallTime, 0, 1, 1.5)
	step("Replay's CPU for each event", Replay, EventCPU, 0, 1, 1.3)
	step("Replay's peak memory", Replay, Peak, 0, 1, 1.3)
	// In the first part, the journal and the recent events are still filling.
	step("Memory", Soak, Resident, 1, 5, 1.1)

	const native = "the native operator"
	aimed("Peak memory, hosted", native, versus(Operator, Churn, Peak, ControllerRuntime), 0.5, 0.3)
	aimed("CPU for each event, hosted", native, versus(Operator, Churn, EventCPU, ControllerRuntime), 0.6, 0.3)
	aimed("CPU for the whole run, hosted", native, versus(Operator, Churn, WholeCPU, ControllerRuntime), 0.6, 0.3)
	if keys := r.subjects(ReadSets); len(keys) > 1 {
		under("Memory of the read sets, "+keys[1], "100 MiB", r.Median(ReadSets, keys[1], Rewire, ReadSetMemory)/100, 0)
	}
	step("CPU for an event that wakes one key", ReadSets, EventCPU, 0, 1, 1.3)
	step("CPU for an event of `selected-by`", SelectedBy, EventCPU, 0, 1, 2)
	step("CPU for an event of `refs`", Refs, EventCPU, 0, 1, 2)

	add("CPU for a reconcile that changes nothing", ControllerRuntime, versus(MirrorRest, Unchanged, ReconcileCPU, ControllerRuntime), 0.25)
	add("Writes, in all steps", ControllerRuntime, r.mirrorWrites(Rewire)/r.mirrorWrites(ControllerRuntime), 1)
	add("CPU for a plan at rest", "a restart that reconciles every parent",
		r.Median(MirrorRest, PlanAtRest, Rewire, StepCPU)/r.Median(MirrorRest, Restart, Rewire, StepCPU), 2)
	add("CPU for a plan of the first run", FirstRun,
		r.Median(MirrorWrites, PlanOfFirstRun, Rewire, StepCPU)/r.Median(MirrorWrites, FirstRun, Rewire, StepCPU), 2)
	return goals
}

// mirrorWrites adds up every run of every step. It is NaN if a step is void, or if the contender made none.
func (r *Results) mirrorWrites(contender string) (total float64) {
	for _, section := range []string{MirrorWrites, MirrorRest} {
		for _, subject := range r.subjects(section) {
			for _, writes := range r.values(section, subject, contender, Writes) {
				total += writes
			}
		}
	}
	if total == 0 || len(r.Voids) > 0 {
		return math.NaN()
	}
	return total
}
