package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

// writers is how many requests the driver has under way.
const writers = 8

// apiServer is a real control plane with the project's CRDs.
type apiServer struct {
	cluster
	client *http.Client
}

// real gives each load a control plane of its own. The server is the bottleneck, so the contenders share its writes:
// they run at the same time, and each counts its own CPU time.
func (b *bench) real(ctx context.Context) {
	for _, name := range b.loads.picked {
		objects := b.objects
		if name != "status" {
			objects /= 5
		}
		l := makeLoad(name, objects, sparse)
		var samples []report.Sample
		err := b.withAPIServer(ctx, func(api *apiServer) error {
			var server struct{ GitVersion string }
			if err := cmp.Or(api.get(ctx, "/version", &server), api.create(ctx, l)); err != nil {
				return err
			}
			b.results.Note(report.Real, "`%s` has %s objects, on Kubernetes %s.", name, report.Count(len(l.Objects[l.For])), server.GitVersion)
			for range b.repeats {
				round, err := b.realRound(ctx, api, l)
				if err != nil {
					return err
				}
				samples = append(samples, round...)
			}
			return nil
		})
		if err != nil {
			b.void(report.Real, name, err)
			continue
		}
		b.results.Samples = append(b.results.Samples, samples...)
	}
}

func (b *bench) realRound(ctx context.Context, api *apiServer, l *load.Load) (samples []report.Sample, err error) {
	var list struct {
		Metadata struct{ ResourceVersion string }
	}
	if err := api.get(ctx, l.Watched.Path()+"?limit=1", &list); err != nil {
		return nil, err
	}
	var running []*contender
	for _, name := range b.among(append(controllers, report.Floor)...) {
		c, err := b.start(ctx, api.cluster, entry{name: name, load: l, version: list.Metadata.ResourceVersion})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		defer c.stop()
		running = append(running, c)
	}
	synced, before := make([]outcome, len(running)), make([]time.Duration, len(running))
	for i, c := range running {
		if synced[i], err = c.finish(); err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
	}
	for i, c := range running {
		before[i], _ = c.cpu()
	}

	changes, began := l.Next(b.realEvents), time.Now()
	var written atomic.Int64
	err = inLanes(changes, func(change load.Change) int { return change.Index }, func(change load.Change) error {
		for _, c := range running {
			if c.name != report.Floor {
				c.ledger.expect(change.Wakes)
			}
		}
		path := collection(l.Watched, change.Object) + "/" + change.Name
		if change.Status {
			path += "/status"
		}
		object, err := api.request(ctx, http.MethodPatch, path, change.Patch())
		written.Add(int64(len(object)))
		return err
	})
	if err != nil {
		return nil, err
	}
	rate := float64(len(changes)) / time.Since(began).Seconds()

	for i, c := range running {
		if c.name == report.Floor {
			err = c.drained(int(written.Load()))
		}
		o, void := c.finish()
		if err := cmp.Or(err, void); err != nil {
			return nil, fmt.Errorf("%s: %w", c.name, err)
		}
		figures := []report.Figure{report.EventCPU.Of(microsecondsEach(o.cpu-before[i], len(changes))), report.EventRate.Of(rate)}
		if c.name != report.Floor {
			figures = append(figures, report.SyncCPU.Of(synced[i].cpu.Seconds()), report.Peak.Of(o.peak/report.MiB))
		}
		samples = append(samples, sample(report.Real, l.Wiring, c.name, figures...))
	}
	return samples, nil
}

// withAPIServer has xtask run a control plane, which lasts until xtask's standard input is closed.
func (b *bench) withAPIServer(ctx context.Context, use func(*apiServer) error) error {
	command := exec.CommandContext(ctx, b.xtask, "bench", "provide", "control-plane")
	command.Stderr = os.Stderr
	input, noInput := command.StdinPipe()
	output, noOutput := command.StdoutPipe()
	if err := errors.Join(noInput, noOutput, command.Start()); err != nil {
		return fmt.Errorf("cannot start a control plane: %w", err)
	}
	defer func() { _, _ = input.Close(), command.Wait() }()
	var api apiServer
	if err := json.NewDecoder(output).Decode(&api.cluster); err != nil {
		return fmt.Errorf("the control plane did not start: %w", err)
	}
	authority, err := os.ReadFile(api.Authority)
	if err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true, DisableCompression: true}
	api.client = &http.Client{Transport: transport, Timeout: patience}
	return use(&api)
}

func collection(kind load.Kind, of load.Object) string {
	return kind.Root() + "/namespaces/" + of.Namespace + "/" + kind.Plural
}

func (api *apiServer) create(ctx context.Context, l *load.Load) error {
	made := map[string]bool{}
	for _, object := range l.Objects[l.For] {
		if !made[object.Namespace] {
			made[object.Namespace] = true
			body := fmt.Appendf(nil, `{"metadata": {"name": %q}}`, object.Namespace)
			if _, err := api.request(ctx, http.MethodPost, "/api/v1/namespaces", body); err != nil {
				return err
			}
		}
	}
	for kind, objects := range l.Objects {
		err := inLanes(objects, func(object load.Object) int { return object.Index }, func(object load.Object) error {
			body, status := object.Creation()
			_, err := api.request(ctx, http.MethodPost, collection(kind, object), body)
			if err == nil && status != nil {
				_, err = api.request(ctx, http.MethodPatch, collection(kind, object)+"/"+object.Name+"/status", status)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// inLanes works on several items at a time, and on those of one lane in order.
func inLanes[T any](items []T, lane func(T) int, work func(T) error) error {
	var group sync.WaitGroup
	failures := make([]error, writers)
	for writer := range writers {
		group.Go(func() {
			for _, item := range items {
				if lane(item)%writers == writer && failures[writer] == nil {
					failures[writer] = work(item)
				}
			}
		})
	}
	group.Wait()
	return cmp.Or(failures...)
}

func (api *apiServer) get(ctx context.Context, path string, into any) error {
	body, err := api.request(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (api *apiServer) request(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, api.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+api.Token)
	request.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := api.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		return nil, fmt.Errorf("%s %s: %s: %.500s", method, path, response.Status, answer)
	}
	return answer, err
}
