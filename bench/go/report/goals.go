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
}

func (g goal) met() bool { return g.ratio < g.limit || !g.strict && g.ratio == g.limit }

// goals leaves out those that lack a measurement. Such a median is NaN, and so is all that is computed from it.
func (r *Results) goals() (goals []goal) {
	add := func(figure, against string, ratio, limit float64) {
		if !math.IsNaN(ratio) {
			goals = append(goals, goal{figure, against, ratio, limit, false})
		}
	}
	// versus divides rewire's median by the least of the others'.
	versus := func(section, load string, metric Metric, others ...string) float64 {
		least := math.Inf(1)
		for _, other := range others {
			least = min(least, r.Median(section, load, other, metric))
		}
		return r.Median(section, load, Rewire, metric) / least
	}
	const better = "the better peer"

	for _, load := range Loads {
		for _, peer := range []string{ControllerRuntime, KubeRS} {
			figure, ratio := fmt.Sprintf("CPU for each event, `%s`", load), versus(Saturation, load, EventCPU, peer)
			if load != "pods" {
				add(figure, peer, ratio, map[string]float64{ControllerRuntime: 1.0 / 5, KubeRS: 1.0 / 2}[peer])
			} else if !math.IsNaN(ratio) {
				goals = append(goals, goal{figure, peer, ratio, 1, true})
			}
		}
	}
	add("CPU for each event on the real server, `status`", "the floor", versus(Real, "status", EventCPU, Floor), 2)
	add("CPU for the first sync", "controller-runtime, in its better mode", versus(Sync, "status", SyncCPU, ControllerRuntime, Streaming), 1.0/3)
	add("Peak memory in the first sync", better, versus(Sync, "status", Peak, ControllerRuntime, Streaming, KubeRS), 0.5)
	for _, load := range Loads {
		add(fmt.Sprintf("Peak memory, `%s`", load), better, versus(Saturation, load, Peak, ControllerRuntime, KubeRS), 0.5)
	}
	for _, load := range Loads {
		add(fmt.Sprintf("p99 to the reconciler, `%s`", load), better, versus(Latency, load, P99, ControllerRuntime, KubeRS), 1)
	}

	sizes := r.subjects(Objects)
	for i, size := range sizes {
		add("Growth of the process, "+size, "their JSON", r.Median(Objects, size, Rewire, Growth), []float64{1.8, 1.5, 1.3}[i])
	}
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
	add("Peak memory, hosted", native, versus(Operator, Churn, Peak, ControllerRuntime), 0.6)
	add("CPU for each event, hosted", native, versus(Operator, Churn, EventCPU, ControllerRuntime), 0.8)
	add("CPU for the whole run, hosted", native, versus(Operator, Churn, WholeCPU, ControllerRuntime), 0.8)
	if keys := r.subjects(ReadSets); len(keys) > 1 {
		goals = append(goals, goal{"Memory of the read sets, " + keys[1], "100 MiB", r.Median(ReadSets, keys[1], Rewire, ReadSetMemory) / 100, 1, true})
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
