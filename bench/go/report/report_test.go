package report

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func measured(costs map[string][]float64) *Results {
	var r Results
	for contender, values := range costs {
		for _, value := range values {
			r.Samples = append(r.Samples, Sample{Saturation, "status", contender, []Figure{EventCPU.Of(value), Peak.Of(value)}})
		}
	}
	return &r
}

func TestVerdictsCompareMediansAndSayWhatWasMissed(t *testing.T) {
	page := measured(map[string][]float64{Rewire: {10, 90, 20}, ControllerRuntime: {1000}, KubeRS: {30}}).Markdown()
	for _, want := range []string{
		"| CPU for each event, `status` | controller-runtime | 0.0200 | at most 0.2 | met |",
		"| CPU for each event, `status` | kube-rs | 0.667 | at most 0.5 | **missed** |",
		"| Peak memory, `status` | the better peer | 0.667 | at most 0.5 | **missed** |",
		"| status | 20 (10–90) | 1,000 | 30 |",
	} {
		if !strings.Contains(page, want) {
			t.Errorf("%q is not in:\n%s", want, page)
		}
	}
}

func TestThereIsNoBetterPeerUnlessBothRan(t *testing.T) {
	goals := measured(map[string][]float64{Rewire: {1}, ControllerRuntime: {10}}).goals()
	if len(goals) != 1 || goals[0].against != ControllerRuntime {
		t.Fatalf("the goals are %v", goals)
	}
}

func TestPublishingReplacesOneBlockOfThePage(t *testing.T) {
	page, err := os.ReadFile("../../../docs/benchmarks.md")
	path := filepath.Join(t.TempDir(), "benchmarks.md")
	if err != nil || os.WriteFile(path, page, 0o600) != nil {
		t.Fatal("cannot copy the page", err)
	}
	for _, cost := range []float64{987_654, 123_456} {
		if err := measured(map[string][]float64{Rewire: {cost}}).Publish(filepath.Dir(path)); err != nil {
			t.Fatal(err)
		}
	}
	written, _ := os.ReadFile(path)
	head, _, _ := strings.Cut(string(page), "<!-- begin figures -->")
	_, tail, _ := strings.Cut(string(page), "<!-- end figures -->")
	block, hasHead := strings.CutPrefix(string(written), head)
	block, hasTail := strings.CutSuffix(block, tail)
	if !hasHead || !hasTail || !strings.Contains(block, "123,456") || strings.Contains(block, "987,654") {
		t.Fatalf("the page is:\n%s", written)
	}
}
