package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// reader is an HTTP reconciler that gets ConfigMaps from the host's cache. It sends a run's gets in one write and
// decodes no answer, so that a million of them take seconds.
type reader struct {
	// The names that each key reads.
	reads  map[string][]string
	ledger *ledger
	fail   func(error)
	idle   chan *connection
}

type connection struct {
	net.Conn
	answers *bufio.Reader
}

func newReader(reads map[string][]string, fail func(error)) *reader {
	// There is room for more connections than the wiring has workers.
	return &reader{reads, newLedger("bench"), fail, make(chan *connection, 64)}
}

func (r *reader) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	var run struct {
		Namespace, Name string
		Cache           struct{ URL string }
	}
	body, err := io.ReadAll(request.Body)
	if err == nil {
		err = json.Unmarshal(body, &run)
	}
	if names := r.reads[run.Namespace+"/"+run.Name]; names != nil {
		err = r.get(run.Cache.URL, run.Namespace, names)
	}
	if err != nil {
		r.fail(fmt.Errorf("the reconciler could not read: %w", err))
		return
	}
	r.ledger.record(body, time.Now())
}

func (r *reader) get(cacheURL, namespace string, names []string) error {
	at, err := url.Parse(cacheURL)
	if err != nil {
		return err
	}
	c, err := r.connect(at.Host)
	if err != nil {
		return err
	}
	defer func() { r.idle <- c }()
	var requests []byte
	for _, name := range names {
		requests = fmt.Appendf(requests, "GET %s/api/v1/namespaces/%s/configmaps/%s HTTP/1.1\r\nHost: %s\r\n\r\n", at.Path, namespace, name, at.Host)
	}
	if _, err := c.Write(requests); err != nil {
		return err
	}
	for _, name := range names {
		answer, err := http.ReadResponse(c.answers, nil)
		if err != nil {
			return err
		}
		if answer.StatusCode != http.StatusOK {
			return fmt.Errorf("%s/%s: %s", namespace, name, answer.Status)
		}
		// Closing reads the body to its end.
		if err := answer.Body.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) connect(address string) (*connection, error) {
	select {
	case c := <-r.idle:
		return c, nil
	default:
		c, err := net.Dial("tcp", address)
		return &connection{c, bufio.NewReaderSize(c, 16<<10)}, err
	}
}

func (r *reader) close() {
	for len(r.idle) > 0 {
		_ = (<-r.idle).Close()
	}
}
