package rewiretest

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"kube-rewire/sdk/internal/plugin"
	"kube-rewire/sdk/rewire"
)

func says(err error, words string) bool { return err != nil && strings.Contains(err.Error(), words) }

// ask runs code as a predicate.
func ask(t *testing.T, host *Host, event Event, code rewire.PredicateFunc) (bool, error) {
	t.Helper()
	loaded, err := host.Predicate(code, "")
	if err != nil {
		t.Fatal(err)
	}
	return loaded.Filter(event)
}

type common struct {
	Every rewire.Duration `json:"every"`
}

type scans struct {
	Since rewire.FieldPath `json:"since" rewire:"required" doc:"Where the time is"`
	common
	Only    rewire.Selector `json:"only,omitempty"`
	Limits  struct{ Most int }
	Ignored int `json:"-"`
}

func (scans) Filter(*rewire.Event) (bool, error)   { return true, nil }
func (scans) Validate(grants *rewire.Grants) error { return grants.Require("v1", "Pod") }

func (s scans) Describe() rewire.Description {
	reads := map[rewire.Kind][]string{{APIVersion: "v1", Kind: "Pod"}: {"/spec"}}
	return rewire.Description{Purpose: "Scans", LooksAt: []string{string(s.Since)}, Reads: reads}
}

func TestSettingsAreCheckedAndKeepTheirDefaults(t *testing.T) {
	host := NewHost().Grant("v1", "Pod")
	for settings, words := range map[string]string{
		`[]`:                             "must be a map",
		`{}`:                             `"since" is missing`,
		`{"Since": "/a"}`:                `unknown setting "Since"; the plugin has Limits, every, only, since`,
		`{"since": "a"}`:                 "setting since: \"a\" is not a path",
		`{"since": "/*"}`:                "a * is not allowed",
		`{"since": "/~"}`:                "write ~ as ~0",
		`{"since": "/a", "every": "1"}`:  "setting every: time: missing unit",
		`{"since": "/a", "only": "a b"}`: "setting only: bad label selector at character 3",
		`{"since": "/a", "Limits": {"Least": 1}}`: `setting Limits: json: unknown field "Least"`,
	} {
		if _, err := host.Predicate(&scans{}, settings); !says(err, words) {
			t.Error(settings, err)
		}
	}
	given := &scans{common: common{rewire.Duration{Duration: time.Hour}}}
	if _, err := host.Predicate(given, `{"since": "/a"}`); err != nil || given.Since != "/a" || given.Every.Hours() != 1 {
		t.Error(given, err)
	}
	if _, err := host.Predicate(scans{}, `{"since": "/a"}`); !says(err, "register a pointer") {
		t.Error(err)
	}
	if _, err := NewHost().Predicate(&scans{}, `{"since": "/a"}`); !says(err, "add {apiVersion: v1, kind: Pod}") {
		t.Error(err)
	}
}

func TestADescriptionHasTheSettingsInOrderAndThePathsThatAreKnown(t *testing.T) {
	const start = `{"purpose":"Scans","settings":{"type":"object","properties":{` +
		`"since":{"type":"string","description":"Where the time is"},"every":{"type":"string"},"only":{"type":"string"},` +
		`"Limits":{"type":"object"}},"required":["since"]},"paths":[`
	const end = `{"path":"/spec","of":{"apiVersion":"v1","kind":"Pod"}}]}`
	for settings, want := range map[string]string{"": start + end, `{"since": "/a"}`: start + `{"path":"/a"},` + end} {
		if got := string(plugin.Describe([]byte(settings), &scans{})); got != want {
			t.Error(got)
		}
	}
}

func TestTheCacheFindsByNamespaceLabelsAndFields(t *testing.T) {
	host := NewHost().Only("v1", "Pod", "a", "b").Grant("v1", "Pod",
		`{"metadata": {"namespace": "b", "name": "z", "labels": {"tier": "web"}}, "uses": ["k"]}`,
		`{"metadata": {"namespace": "a", "name": "x", "labels": {"tier": "web", "size": "3"}}, "uses": ["j", "k"]}`,
		`{"metadata": {"namespace": "a", "name": "y"}}`,
		`{"metadata": {"namespace": "c", "name": "hidden"}}`,
	)
	find := func(query rewire.Query) (names string, err error) {
		query.APIVersion, query.Kind = "v1", "Pod"
		_, err = ask(t, host, Create(`{}`), func(event *rewire.Event) (bool, error) {
			found, err := event.Cache().Find(query)
			for _, object := range found {
				names += object.Name()
			}
			return true, err
		})
		return names, err
	}
	for labels, want := range map[string]string{
		"": "xyz", "tier": "xz", "!tier": "y", "tier==web, size>2": "x", "size<3": "", "tier!=web": "y", "tier in (db, web)": "xz", "tier notin (web)": "y",
	} {
		if got, err := find(rewire.Query{Labels: labels}); err != nil || got != want {
			t.Error(labels, got, err)
		}
	}
	for _, labels := range []string{"!", "a,", "a in b", "a in (b", "a=-", "A_/b", "a>b"} {
		if _, err := find(rewire.Query{Labels: labels}); !says(err, "bad label selector") {
			t.Error(labels, err)
		}
	}
	if got, err := find(rewire.Query{Namespace: "a", Fields: map[string]string{"/uses/*": "k"}}); err != nil || got != "x" {
		t.Error(got, err)
	}
	if _, err := find(rewire.Query{Namespace: "c"}); !errors.Is(err, rewire.ErrNotGranted) {
		t.Error(err)
	}
	host.Failing("v1", "Pod", rewire.ErrUnavailable)
	if _, err := find(rewire.Query{}); !errors.Is(err, rewire.ErrUnavailable) {
		t.Error(err)
	}
}

func TestChangedComparesValues(t *testing.T) {
	update := Update(`{"a": {"x": 1, "y": 2}, "b": null, "d": [1]}`, `{"a": {"y": 2, "x": 1.0}, "c": {}, "d": [2]}`)
	for path, want := range map[string]bool{"/a": false, "/b": false, "/c": true, "/d/0": true} {
		if got, err := ask(t, NewHost(), update, func(e *rewire.Event) (bool, error) { return e.Changed(path), nil }); err != nil || got != want {
			t.Error(path, got, err)
		}
	}
}

func TestAnObjectIsDeadAfterItsCall(t *testing.T) {
	var kept *rewire.Object
	keep := func(event *rewire.Event) (bool, error) {
		if kept == nil {
			kept = event.Object()
		}
		return kept.Name() == "a", nil
	}
	if passes, err := ask(t, NewHost(), Create(`{"metadata": {"name": "a"}}`), keep); !passes || err != nil {
		t.Error(passes, err)
	}
	if _, err := ask(t, NewHost(), Create(`{"metadata": {"name": "b"}}`), keep); !says(err, "after the call that gave it") || !says(err, "panicked at ") {
		t.Error(err)
	}
}

func TestAMapperGetsItsReadersAndCannotGiveAnInvalidKey(t *testing.T) {
	mapper, err := NewHost().Mapper(rewire.MapperFunc(func(e *rewire.Event) ([]rewire.Request, error) { return rewire.Readers(e), nil }), "")
	if err != nil {
		t.Fatal(err)
	}
	event := Generic(`{}`)
	event.Readers = []rewire.Request{{Namespace: "b", Name: "x"}, {Name: "a"}, {Name: "a"}}
	if keys, err := mapper.Keys(event); err != nil || !slices.Equal(keys, []string{"a", "b/x"}) {
		t.Error(keys, err)
	}
	event.Readers = []rewire.Request{{Name: "a/b"}}
	if _, err := mapper.Keys(event); !says(err, "invalid request") {
		t.Error(err)
	}
}
