// A mapper that tries the corners of the SDK, as its setting says. It gives what it finds as the names of its requests.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"time"

	"kube-rewire/sdk/mapperplugin"
	"kube-rewire/sdk/rewire"
)

type unruly struct {
	Does string `json:"does" rewire:"required"`
	// Only its size matters.
	Padding string `json:"padding"`

	keptObject *rewire.Object
	keptEvent  *rewire.Event
	// A goroutine of the last call waits for this.
	resume  chan struct{}
	answer  chan string
	lastNow time.Time
}

func (u *unruly) Validate(grants *rewire.Grants) error {
	if u.Does == "read" {
		return grants.Require("v1", "ConfigMap")
	}
	return nil
}

func (u *unruly) Requests(event *rewire.Event) ([]rewire.Request, error) {
	object := event.Object()
	if u.Does == "schedule" {
		return []rewire.Request{{Namespace: "b", Name: "later", After: 1500 * time.Microsecond, Priority: new(int32(-7))}}, nil
	}
	name, err := u.find(event)
	if name == "" {
		name = object.Name()
	}
	return object.Siblings(name), err
}

func (u *unruly) find(event *rewire.Event) (string, error) {
	object := event.Object()
	switch u.Does {
	case "keep-object":
		kept := u.keptObject
		if u.keptObject = object; kept != nil {
			return kept.Name(), nil
		}
	case "keep-event":
		kept := u.keptEvent
		if u.keptEvent = event; kept != nil {
			return string(kept.Kind()), nil
		}
	case "outlive":
		if u.resume != nil {
			close(u.resume)
			return <-u.answer, nil
		}
		u.resume, u.answer = make(chan struct{}), make(chan string)
		go func() {
			<-u.resume
			u.answer <- object.Name()
		}()
	case "prefix":
		return "go-" + object.Name(), nil
	case "arguments":
		return fmt.Sprint(os.Args, os.Environ()), nil
	case "panic":
		panic("my own words")
	case "log":
		slog.With("from", "go").Warn("my own words", "name", object.Name())
	case "sleep":
		// Sub uses the monotonic clock.
		if !u.lastNow.IsZero() && time.Now().Sub(u.lastNow) < 0 {
			return "", errors.New("the clock went back")
		}
		time.Sleep(time.Minute)
		u.lastNow = time.Now()
		return fmt.Sprint("slept-", (u.lastNow.Unix()-event.Now().Unix())/60), nil
	case "churn":
		return churn(object)
	case "probe":
		return probe(event), nil
	case "read":
		return read(event)
	}
	return "", nil
}

// churn fetches answers that are too large for the SDK's scratch room, in several goroutines, while the collector runs.
func churn(object *rewire.Object) (string, error) {
	sizes := make(chan int)
	for range 4 {
		go func() {
			whole, words := object.JSON("/words"), object.Strings("/words/*")
			runtime.Gosched()
			if string(whole) != `["`+strings.Join(words, `","`)+`"]` {
				words = nil
			}
			sizes <- len(words)
		}()
	}
	return fmt.Sprint(<-sizes + <-sizes + <-sizes + <-sizes), nil
}

func probe(event *rewire.Event) string {
	object := event.Object()
	label, hasLabel := object.Label("tier")
	note, hasNote := object.Annotation("note")
	return strings.TrimSpace(fmt.Sprintln(
		event.Kind(), event.IsInitialList(), event.IsResync(), event.Old() != nil, event.Changed("/data"), event.Now().Unix(),
		object.APIVersion(), object.Kind(), object.Namespace(), object.UID(), object.ResourceVersion(), object.Generation(),
		object.IsDeleting(), label, hasLabel, note, hasNote, string(object.JSON("/data")), object.JSON("/none") == nil,
	))
}

func read(event *rewire.Event) (string, error) {
	cache := event.Cache()
	query := rewire.Query{APIVersion: "v1", Kind: "ConfigMap", Namespace: "a", Labels: "tier", Fields: map[string]string{"/data/*": "x"}}
	found, err1 := cache.Find(query)
	got, err2 := cache.Get("v1", "ConfigMap", "a", event.Object().Name())
	none, err3 := cache.Get("v1", "ConfigMap", "a", "none")
	_, refused := cache.Get("v1", "Secret", "a", "none")
	query.Labels = "!!"
	_, invalid := cache.Find(query)
	answers := fmt.Sprint(len(found), found[0].Name() == "one", got.Name() == event.Object().Name(), none == nil,
		errors.Is(refused, rewire.ErrNotGranted), strings.Contains(invalid.Error(), "selector"))
	return answers, errors.Join(err1, err2, err3)
}

func init() { mapperplugin.Register(&unruly{}) }

func main() {}
