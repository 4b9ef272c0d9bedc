package main

import "testing"

func TestWritesAreCountedApartFromReadsDryRunsAndOtherKinds(t *testing.T) {
	page := metrics(`# TYPE apiserver_request_total counter
apiserver_request_total{code="201",dry_run="",resource="configmaps",subresource="",verb="APPLY"} 1e+06
apiserver_request_total{code="409",dry_run="",resource="configmaps",subresource="",verb="POST"} 20
apiserver_request_total{code="201",dry_run="",resource="events",subresource="",verb="POST"} 3
apiserver_request_total{code="200",dry_run="All",resource="configmaps",subresource="",verb="APPLY"} 7
apiserver_request_total{code="404",dry_run="",resource="configmaps",subresource="",verb="GET"} 500
apiserver_request_total{code="200",dry_run="",resource="leases",subresource="",verb="PUT"} 500
`)
	if got, want := page.requests(), (requests{writes: 1_000_023, refused: 20, dryRuns: 7}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
