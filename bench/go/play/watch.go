package play

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync"

	"rewire.test/bench/load"
)

// Watch is a client's open watch.
type Watch struct {
	lock sync.Mutex
	// Nil once the handler has returned.
	response http.ResponseWriter
	protobuf bool
	cork     *corkingConn
	ended    chan struct{}
}

var errClosed = errors.New("the client closed its watch")

// Watch waits for the client to watch a kind.
func (s *Server) Watch(ctx context.Context, kind load.Kind) (*Watch, error) {
	select {
	case watch := <-s.watches[kind]:
		return watch, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (s *Server) watch(w http.ResponseWriter, r *http.Request, kind load.Kind, protobuf bool) {
	w.Header().Set("Content-Type", "application/json")
	if protobuf {
		w.Header().Set("Content-Type", protobufType+";stream=watch")
	}
	cork := r.Context().Value(connectionKey{}).(*corkingConn)
	watch := &Watch{response: w, protobuf: protobuf, cork: cork, ended: make(chan struct{})}
	if r.FormValue("sendInitialEvents") == "true" {
		contents := s.contents.Load()
		for _, item := range contents.Items[kind] {
			if watch.Send(load.Event("ADDED", item)) != nil {
				return
			}
		}
		_ = watch.Send(load.EndOfInitialEvents(kind, contents.Version))
	}
	if watch.Flush() != nil {
		return
	}
	select {
	case s.watches[kind] <- watch:
	case <-r.Context().Done():
	}
	select {
	case <-watch.ended:
	case <-r.Context().Done():
	}
	watch.lock.Lock()
	defer watch.lock.Unlock()
	watch.response = nil
}

// Send writes one event, as the API server does while more are waiting: with no flush.
func (w *Watch) Send(event load.Wire) error {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.response == nil {
		return errClosed
	}
	w.cork.hold()
	_, err := w.response.Write(event.In(w.protobuf))
	return err
}

// Flush puts all that was sent on its way.
func (w *Watch) Flush() error {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.response == nil {
		return errClosed
	}
	return errors.Join(http.NewResponseController(w.response).Flush(), w.cork.release())
}

// Expire ends a watch in JSON with 410 Gone, so that the client lists again.
func (w *Watch) Expire() error {
	defer close(w.ended)
	status := `{"kind":"Status","apiVersion":"v1","metadata":{},"status":"Failure","message":"too old resource version","reason":"Expired","code":410}`
	return errors.Join(w.Send(load.Event("ERROR", load.Wire{JSON: []byte(status)})), w.Flush())
}

const corkSize = 128 << 10

// corkingConn gathers TLS records into few system calls, so that the server outruns its client. The chunks and the
// records stay as net/http cuts them.
type corkingConn struct {
	net.Conn
	lock    sync.Mutex
	holding bool
	held    []byte
}

func (c *corkingConn) hold() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.holding = true
}

func (c *corkingConn) release() error {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.holding = false
	return c.drain()
}

func (c *corkingConn) Write(bytes []byte) (int, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if !c.holding {
		return c.Conn.Write(bytes)
	}
	if c.held = append(c.held, bytes...); len(c.held) >= corkSize {
		return len(bytes), c.drain()
	}
	return len(bytes), nil
}

func (c *corkingConn) drain() error {
	if len(c.held) == 0 {
		return nil
	}
	_, err := c.Conn.Write(c.held)
	c.held = c.held[:0]
	return err
}

type corkingListener struct{ net.Listener }

func (l corkingListener) Accept() (net.Conn, error) {
	connection, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &corkingConn{Conn: connection}, nil
}
