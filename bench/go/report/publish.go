package report

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
)

// Publish writes the results between their markers in docs/benchmarks.md, and the chart beside it. A main run also
// writes the table of savings, there and in the README.
func (r *Results) Publish(repository string) error {
	page := filepath.Join(repository, "docs/benchmarks.md")
	if len(r.Samples) == 0 {
		return fmt.Errorf("nothing was measured, so %s stays as it is", page)
	}
	text := r.Markdown()
	blocks := map[string]string{Soak: "soak", ReadSets: "read sets", SelectedBy: "referrers", Refs: "referrers", MirrorWrites: "mirror", MirrorRest: "mirror"}
	if block, isApart := blocks[r.Samples[0].Section]; isApart {
		return replaceBlock(page, block, text)
	}
	if chart := r.chart(); chart != "" {
		text = "![CPU time and peak memory of rewire and its peers](benchmarks.svg)\n\n" + text
		if err := os.WriteFile(filepath.Join(repository, "docs/benchmarks.svg"), []byte(chart), 0o644); err != nil {
			return err
		}
	}
	readme := filepath.Join(repository, "README.md")
	return cmp.Or(replaceBlock(page, "figures", text), replaceBlock(page, "savings", r.savings()), replaceBlock(readme, "savings", r.savings()))
}

// savings gives rewire's CPU and memory as shares of each peer's.
func (r *Results) savings() string {
	var rows [][]string
	add := func(label, section, subject string, cpu Metric) {
		row := []string{label}
		for _, peer := range []string{ControllerRuntime, KubeRS} {
			for _, metric := range []Metric{cpu, Peak} {
				if ratio := r.versus(section, subject, metric, peer); math.IsNaN(ratio) {
					row = append(row, "")
				} else {
					row = append(row, fmt.Sprintf("%.0f%%", 100*ratio))
				}
			}
		}
		if strings.Join(row[1:], "") != "" {
			rows = append(rows, row)
		}
	}
	add("A burst of status changes to Pods", Saturation, "pods", EventCPU)
	add("The same to custom objects", Saturation, "status", EventCPU)
	add("A burst in which each event is mapped and reconciled", Saturation, "decisions", EventCPU)
	add("Such events one by one, from a real API server", Real, "decisions", EventCPU)
	add("The first sync of a large cache", Sync, "status", SyncCPU)
	add("A Go operator on the host's cache, start included", Operator, Churn, WholeCPU)
	var text strings.Builder
	table(&text, []string{"rewire takes this much", "of controller-runtime's CPU", "of its memory", "of kube-rs's CPU", "of its memory"}, rows)
	return strings.TrimPrefix(text.String(), "\n")
}

func replaceBlock(path, block, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	begin, end := "<!-- begin "+block+" -->\n", "<!-- end "+block+" -->"
	head, rest, _ := strings.Cut(string(page), begin)
	_, tail, found := strings.Cut(rest, end)
	if !found {
		return fmt.Errorf("%s lacks the lines %q and %q", path, strings.TrimSpace(begin), end)
	}
	return os.WriteFile(path, []byte(head+begin+"\n"+text+"\n"+end+tail), 0o644)
}
