package adapter

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func serving(reconciler reconcile.Func) *handler {
	return &handler{reconciler: reconciler, catchUp: func(context.Context, []observed) error { return nil }}
}

func send(h http.Handler, method, kind, body string) (int, string) {
	request, recorder := httptest.NewRequest(method, "/", strings.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", kind)
	h.ServeHTTP(recorder, request)
	return recorder.Code, strings.TrimSpace(recorder.Body.String())
}

func post(h http.Handler, name string) string {
	_, body := send(h, http.MethodPost, "application/json", `{"namespace": null, "name": "`+name+`", "object": {}}`)
	return body
}

func TestEachOutcomeBecomesItsReply(t *testing.T) {
	later := reconcile.Result{RequeueAfter: 90 * time.Second}
	for _, c := range []struct {
		result reconcile.Result
		err    error
		want   string
	}{
		{want: `{}`},
		{result: later, want: `{"requeueAfter":"1m30s"}`},
		{result: reconcile.Result{RequeueAfter: -1}, want: `{}`},
		{result: reconcile.Result{Requeue: true}, want: `{"error":"the reconciler asked for a requeue"}`},
		{result: later, err: errors.New("no"), want: `{"error":"no"}`},
		{err: errors.New(""), want: `{"error":"an error with no message"}`},
		{err: errors.New(strings.Repeat("x", 2<<20)), want: `{"error":"` + strings.Repeat("x", 4096) + `"}`},
		{err: fmt.Errorf("a: %w", reconcile.TerminalError(errors.New("b"))), want: `{"error":"a: terminal error: b","terminal":true}`},
	} {
		h := serving(func(context.Context, reconcile.Request) (reconcile.Result, error) { return c.result, c.err })
		if got := post(h, "a"); got != c.want {
			t.Errorf("got %.200s, want %.200s", got, c.want)
		}
	}
}

func TestAKeyNeverRunsTwiceAtATimeAndIsFreeAfterAPanic(t *testing.T) {
	var h *handler
	h = serving(func(_ context.Context, request reconcile.Request) (reconcile.Result, error) {
		if request.Name == "a" {
			panic(post(h, "a") + post(h, "b"))
		}
		return reconcile.Result{}, nil
	})
	for range 2 {
		if got := post(h, "a"); !strings.HasSuffix(got, `has not ended\"}{} [recovered]"}`) {
			t.Error(got)
		}
	}
}

func TestWhatIsNotARequestOfRewireRunsNothing(t *testing.T) {
	h := serving(func(context.Context, reconcile.Request) (reconcile.Result, error) {
		t.Error("it ran")
		return reconcile.Result{}, nil
	})
	for _, c := range []struct {
		method, kind, body string
		want               int
	}{
		{http.MethodGet, "application/json", `{"name": "a"}`, 405},
		{http.MethodPost, "text/plain", `{"name": "a"}`, 415},
		{http.MethodPost, "application/json", `{"name": `, 400},
		{http.MethodPost, "application/json", `{}`, 400},
		{http.MethodPost, "application/json", `{"name": "a"}` + strings.Repeat(" ", maxBody), 400},
	} {
		if got, _ := send(h, c.method, c.kind, c.body); got != c.want {
			t.Errorf("%s %s %.20s: got %d, want %d", c.method, c.kind, c.body, got, c.want)
		}
	}
}
