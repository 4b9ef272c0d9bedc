package report

import (
	"os"
	"path/filepath"
	"regexp"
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
		"| CPU for each event, `status` | kube-rs | 0.667 | at most 0.35 | **missed** | 0.33, missed |",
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

// outside is a page with the content of its blocks taken out.
func outside(page string) string {
	return regexp.MustCompile(`(?s)(<!-- begin (?:figures|savings) -->).*?(<!-- end )`).ReplaceAllString(page, "$1$2")
}

func savingsOf(page string) string {
	return regexp.MustCompile(`(?s)<!-- begin savings -->.*<!-- end savings -->`).FindString(page)
}

func read(t *testing.T, repository, name string) string {
	text, err := os.ReadFile(filepath.Join(repository, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

const (
	repository = "../../.."
	readme     = "README.md"
	benchmarks = "docs/benchmarks.md"
)

func TestPublishingReplacesTheBlocksAndNothingElse(t *testing.T) {
	copied := t.TempDir()
	_ = os.Mkdir(filepath.Join(copied, "docs"), 0o700)
	for _, name := range []string{readme, benchmarks} {
		_ = os.WriteFile(filepath.Join(copied, name), []byte(read(t, repository, name)), 0o600)
	}
	for _, cost := range []float64{987_654, 123_456} {
		if err := measured(map[string][]float64{Rewire: {cost}, KubeRS: {1e6}}).Publish(copied); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{readme, benchmarks} {
		written := read(t, copied, name)
		if outside(written) != outside(read(t, repository, name)) || !strings.Contains(savingsOf(written), "|  |  | 12% | 12% |") {
			t.Fatalf("%s is:\n%s", name, written)
		}
	}
	if page := read(t, copied, benchmarks); !strings.Contains(page, "123,456") || strings.Contains(page, "987,654") {
		t.Fatalf("the page is:\n%s", page)
	}
}

func TestTheReadmeHasTheSavingsOfTheBenchmarksPage(t *testing.T) {
	savings := savingsOf(read(t, repository, readme))
	if !strings.Contains(savings, "%") || savings != savingsOf(read(t, repository, benchmarks)) {
		t.Fatalf("the README has:\n%s", savings)
	}
}
