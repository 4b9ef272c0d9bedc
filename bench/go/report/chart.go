package report

import (
	"fmt"
	"strings"
)

const (
	panelWidth, panelHeight = 430, 140
	labelWidth, barWidth    = 200, 175
	rowHeight               = 22
)

const chartStyle = `<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 } .title { font-weight: 600 }
.page { fill: #fff } .peer { fill: #afb8c1 } .rewire { fill: #0969da } line { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117 } .peer { fill: #59636e } .rewire { fill: #4493f8 } line { stroke: #e6edf3 }
}
</style>`

type panel struct {
	title, section, subject string
	metric                  Metric
}

var panels = []panel{
	{"Status churn", Saturation, "status", EventCPU},
	{"One-name edits", Saturation, "diff", EventCPU},
	{"Indexed reads", Saturation, "decisions", EventCPU},
	{"Pods", Saturation, "pods", EventCPU},
	{"Status churn, real server", Real, "status", EventCPU},
	{"Status churn", Saturation, "status", Peak},
	{"First sync", Sync, "status", SyncCPU},
	{"First sync", Sync, "status", Peak},
}

// chart draws each median as a bar from zero, and the spread as a line. It is empty if no panel was measured.
func (r *Results) chart() string {
	var drawn []string
	for _, panel := range panels {
		if bars := r.bars(panel); bars != "" {
			x, y := 16+len(drawn)%2*panelWidth, 26+len(drawn)/2*panelHeight
			drawn = append(drawn, fmt.Sprintf("<g transform=\"translate(%d %d)\">\n<text class=\"title\">%s: %s</text>\n%s</g>\n", x, y, panel.title, panel.metric, bars))
		}
	}
	if drawn == nil {
		return ""
	}
	width, height := 2*panelWidth+24, (len(drawn)+1)/2*panelHeight+24
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">
%s
<rect class="page" width="100%%" height="100%%"/>
%s<text x="16" y="%d">Shorter is better. A bar is the median, and its line runs from the least to the most. Each panel has its own scale.</text>
</svg>
`, width, height, chartStyle, strings.Join(drawn, ""), height-12)
}

func (r *Results) bars(p panel) string {
	var most float64
	for _, contender := range Contenders {
		for _, value := range r.values(p.section, p.subject, contender, p.metric) {
			most = max(most, value)
		}
	}
	var bars strings.Builder
	y := 10
	for _, contender := range Contenders {
		values := r.values(p.section, p.subject, contender, p.metric)
		if len(values) == 0 {
			continue
		}
		median, class := r.Median(p.section, p.subject, contender, p.metric), "peer"
		if contender == Rewire {
			class = Rewire
		}
		x := func(value float64) float64 { return labelWidth + value/most*barWidth }
		from, to := x(values[0]), x(values[len(values)-1])
		fmt.Fprintf(&bars, `<text y="%d">%s</text>`, y+13, contender)
		fmt.Fprintf(&bars, `<rect class="%s" x="%d" y="%d" width="%.1f" height="16"/>`, class, labelWidth, y, x(median)-labelWidth)
		fmt.Fprintf(&bars, `<line x1="%.1f" x2="%.1f" y1="%d" y2="%[3]d"/>`, from, to, y+8)
		fmt.Fprintf(&bars, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", to+6, y+13, Number(median))
		y += rowHeight
	}
	return bars.String()
}
