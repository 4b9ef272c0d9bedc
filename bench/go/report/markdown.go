package report

import (
	"fmt"
	"slices"
	"strings"
)

var titles = map[string]string{
	Saturation: "At saturation",
	Sync:       "The first sync",
	Latency:    "From an event's bytes to the reconciler",
	Real:       "On the real API server",
	Objects:    "More objects",
	Watches:    "More watches",
	Call:       "A `generation-changed` call, by the size of the object",
	Startup:    "Start-up, with a warm and a cold compile cache",
	Swaps:      "Latency during swaps",
	HTTP:       "The HTTP reconciler",
	Idle:       "Idle",
	Million:    "A large cache of small objects",
	Cores:      "One core and two",
	Replay:     "Replay",
	Soak:       "Memory after each relist",
	Operator:   "One operator, hosted and native",
	ReadSets:   "Read sets",
	SelectedBy: "`selected-by`",
	Refs:       "`referenced-by` with `refs`",

	MirrorWrites: "While it writes",
	MirrorRest:   "At rest",
}

// Markdown is the setting, the verdicts, and a table for each section.
func (r *Results) Markdown() string {
	var page strings.Builder
	page.WriteString(strings.Join(r.Setting, "\n") + "\n")
	for _, void := range r.Voids {
		fmt.Fprintf(&page, "\n**Void:** %s\n", void)
	}
	var verdicts [][]string
	head := []string{"rewire's figure", "Against", "Ratio", "Goal", ""}
	hasAims := slices.ContainsFunc(r.goals(), func(g goal) bool { return g.aim != 0 })
	if hasAims {
		head = append(head, "Further aim")
	}
	for _, goal := range r.goals() {
		bound, verdict := "at most ", "**missed**"
		if goal.strict {
			bound = "under "
		}
		if goal.met() {
			verdict = "met"
		}
		row := []string{goal.figure, goal.against, Number(goal.ratio), fmt.Sprintf("%s%.3g", bound, goal.limit), verdict}
		if hasAims && goal.aim == 0 {
			row = append(row, "")
		} else if hasAims {
			row = append(row, fmt.Sprintf("%.3g, %s", goal.aim, map[bool]string{true: "met", false: "missed"}[goal.ratio <= goal.aim]))
		}
		verdicts = append(verdicts, row)
	}
	table(&page, head, verdicts)

	var sections []string
	for _, sample := range r.Samples {
		if !slices.Contains(sections, sample.Section) {
			sections = append(sections, sample.Section)
			r.section(&page, sample.Section)
		}
	}
	return page.String()
}

// section has a column for each contender; or, where rewire is alone, for each metric.
func (r *Results) section(page *strings.Builder, section string) {
	fmt.Fprintf(page, "\n### %s\n", titles[section])
	if notes := r.notes[section]; notes != nil {
		fmt.Fprintf(page, "\n%s\n", strings.Join(notes, "\n"))
	}
	metrics := distinct(r, section, func(_ Sample, figure Figure) Metric { return figure.Metric })
	present := distinct(r, section, func(sample Sample, _ Figure) string { return sample.Contender })
	var rows [][]string
	if slices.Equal(present, []string{Rewire}) {
		head := []string{""}
		for _, metric := range metrics {
			head = append(head, string(metric))
		}
		for _, subject := range r.subjects(section) {
			row := []string{subject}
			for _, metric := range metrics {
				row = append(row, r.cell(section, subject, Rewire, metric))
			}
			rows = append(rows, row)
		}
		table(page, head, rows)
		return
	}
	columns := slices.DeleteFunc(slices.Clone(Contenders), func(name string) bool { return !slices.Contains(present, name) })
	for _, metric := range metrics {
		label := string(metric)
		for _, subject := range r.subjects(section) {
			row := []string{label, subject}
			for _, contender := range columns {
				row = append(row, r.cell(section, subject, contender, metric))
			}
			if strings.Join(row[2:], "") != "" {
				rows, label = append(rows, row), ""
			}
		}
	}
	table(page, append([]string{"", ""}, columns...), rows)
}

// cell is the median, with the least and the most in brackets.
func (r *Results) cell(section, subject, contender string, metric Metric) string {
	values := r.values(section, subject, contender, metric)
	if len(values) == 0 {
		return ""
	}
	median, least, most := Number(r.Median(section, subject, contender, metric)), Number(values[0]), Number(values[len(values)-1])
	if least == most {
		return median
	}
	return fmt.Sprintf("%s (%s–%s)", median, least, most)
}

func table(page *strings.Builder, head []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(page, "\n| %s |\n|%s\n", strings.Join(head, " | "), strings.Repeat("---|", len(head)))
	for _, row := range rows {
		fmt.Fprintf(page, "| %s |\n", strings.Join(row, " | "))
	}
}
