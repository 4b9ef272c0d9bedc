package main

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
)

// metrics is a page in Prometheus's text format.
type metrics string

// sum adds up the series of a name whose labels match every pattern.
func (m metrics) sum(name string, patterns ...*regexp.Regexp) (total int) {
series:
	for line := range strings.Lines(string(m)) {
		if !strings.HasPrefix(line, name+"{") {
			continue
		}
		for _, pattern := range patterns {
			if !pattern.MatchString(line) {
				continue series
			}
		}
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		total += int(value)
	}
	return total
}

// scrape needs a contender that was started with an address for its metrics.
func (c *contender) scrape() (metrics, error) {
	client := &http.Client{Timeout: patience, Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true}}
	response, err := client.Get("http://" + c.metrics + "/metrics")
	if err != nil {
		return "", fmt.Errorf("cannot read its metrics: %w", err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	return metrics(page), err
}

// requests is what an API server has been sent that could change a ConfigMap or an Event.
type requests struct{ writes, refused, dryRuns int }

func (m metrics) requests() requests {
	count := func(patterns ...string) int {
		var compiled []*regexp.Regexp
		for _, pattern := range append(patterns, `resource="(configmaps|events)"`, `verb="(POST|PUT|PATCH|APPLY|DELETE\w*)"`) {
			compiled = append(compiled, regexp.MustCompile(pattern))
		}
		return m.sum("apiserver_request_total", compiled...)
	}
	return requests{count(`dry_run=""`), count(`dry_run=""`, `code="[^2]`), count(`dry_run="All"`)}
}
