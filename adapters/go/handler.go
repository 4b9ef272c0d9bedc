package adapter

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"runtime/debug"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A request holds one object, and the API server stores none near this size.
const maxBody = 16 << 20

type request struct {
	Controller string     `json:"controller"`
	Namespace  string     `json:"namespace"`
	Name       string     `json:"name"`
	Observed   []observed `json:"observed"`
	Cache      struct {
		URL string `json:"url"`
		// The kind of Object, if that is just what a read of it would give.
		WholeObject kind `json:"wholeObject"`
	} `json:"cache"`
	Object json.RawMessage `json:"object"`
}

type observed struct {
	APIVersion      string `json:"apiVersion"`
	Kind            string `json:"kind"`
	ResourceVersion string `json:"resourceVersion"`
}

type reply struct {
	RequeueAfter string `json:"requeueAfter,omitempty"`
	Error        string `json:"error,omitempty"`
	Terminal     bool   `json:"terminal,omitempty"`
	*report
}

// Handler answers the POSTs of one of rewire's controllers with reconciler. For several, put their handlers under
// different paths of an [http.ServeMux].
//
// An error or a panic is retried with rewire's backoff, and so is the deprecated Requeue. A [reconcile.TerminalError]
// is not. RequeueAfter sets the key's timer. The context ends when rewire gives up on the run.
func (m *Manager) Handler(reconciler reconcile.Reconciler) http.Handler {
	if m.hosted != nil {
		return &handler{reconciler: reconciler, hosted: m.hosted}
	}
	return &handler{reconciler: reconciler, catchUp: func(ctx context.Context, events []observed) error {
		ctx, cancel := context.WithTimeout(ctx, m.cacheTimeout())
		defer cancel()
		return m.informers.waitFor(ctx, events, m.GetScheme())
	}}
}

type handler struct {
	reconciler reconcile.Reconciler
	// A manager has one of these two.
	catchUp func(context.Context, []observed) error
	hosted  *hostedCache
	// The keys that run. rewire retries a run that timed out, whether or not the reconciler has heeded its context.
	running sync.Map
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "rewire's reconciler takes a POST", http.StatusMethodNotAllowed)
		return
	}
	// A web page cannot send this type to another origin unasked.
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/json" {
		http.Error(w, "the body must be application/json", http.StatusUnsupportedMediaType)
		return
	}
	run, err := readRequest(http.MaxBytesReader(w, r.Body, maxBody), r.ContentLength)
	if err != nil {
		http.Error(w, "cannot read the request: "+err.Error(), http.StatusBadRequest)
		return
	}
	logger := log.FromContext(r.Context(), "controller", run.Controller, "namespace", run.Namespace, "name", run.Name)
	ctx, end := h.hosted.begin(log.IntoContext(r.Context(), logger), run)
	result, err := h.run(ctx, run)
	answer := verdict(result, err)
	answer.report = end()
	if err != nil {
		logger.Error(err, "Reconciler error")
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}

// readRequest takes the body to its end: only then does the server notice that rewire hangs up.
func readRequest(body io.Reader, length int64) (run request, err error) {
	text, err := readAll(body, length)
	if err != nil {
		return run, err
	}
	// The object comes last. To decode it with the rest would scan it twice more.
	if head, object, found := bytes.Cut(text, []byte(`,"object":`)); found {
		text, run.Object = append(head, '}'), bytes.TrimSuffix(bytes.TrimSpace(object), []byte("}"))
	}
	err = json.Unmarshal(text, &run)
	if err == nil && run.Name == "" {
		err = errors.New("it has no name")
	}
	return run, err
}

// readAll makes one buffer for a body whose length is known, where io.ReadAll would grow it several times.
func readAll(body io.Reader, length int64) ([]byte, error) {
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(length, 0), maxBody)+bytes.MinRead))
	_, err := buffer.ReadFrom(body)
	return buffer.Bytes(), err
}

func (h *handler) run(ctx context.Context, run request) (_ reconcile.Result, err error) {
	key := types.NamespacedName{Namespace: run.Namespace, Name: run.Name}
	if _, busy := h.running.LoadOrStore(key, nil); busy {
		return reconcile.Result{}, errors.New("an earlier run of this key has not ended")
	}
	defer h.running.Delete(key)
	if h.hosted == nil {
		if err := h.catchUp(ctx, run.Observed); err != nil {
			return reconcile.Result{}, err
		}
	} else if run.Cache.URL == "" {
		return reconcile.Result{}, errors.New("a hosted manager reads through rewire: set `cache: true` in the reconciler's `http`")
	}
	defer func() {
		if cause := recover(); cause != nil {
			log.FromContext(ctx).Error(nil, "Observed a panic", "panic", fmt.Sprint(cause), "stacktrace", string(debug.Stack()))
			err = fmt.Errorf("panic: %v [recovered]", cause)
		}
	}()
	return h.reconciler.Reconcile(ctx, reconcile.Request{NamespacedName: key})
}

func verdict(result reconcile.Result, err error) reply {
	switch {
	case err != nil:
		// An empty message would be left out, and read as success. A long one would make the reply unreadable.
		message := fmt.Sprintf("%.4096s", cmp.Or(err.Error(), "an error with no message"))
		return reply{Error: message, Terminal: errors.Is(err, reconcile.TerminalError(nil))}
	case result.RequeueAfter > 0:
		return reply{RequeueAfter: result.RequeueAfter.String()}
	case result.Requeue:
		return reply{Error: "the reconciler asked for a requeue"}
	}
	return reply{}
}
