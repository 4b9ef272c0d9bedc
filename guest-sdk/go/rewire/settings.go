package rewire

import (
	"time"

	"kube-rewire/sdk/internal/syntax"
)

// Each of these types checks its text, so that a mistake rejects the configuration and does not wait for an event.

// FieldPath is a setting that holds the path of one field, such as /spec/replicas.
type FieldPath string

// UnmarshalText refuses a malformed path, and one that holds a *.
func (p *FieldPath) UnmarshalText(text []byte) error {
	*p = FieldPath(text)
	_, err := syntax.Path(string(text), false)
	return err
}

// WildPath is a setting that holds a path in which * may stand for every element or member, such as /subjects/*/name.
type WildPath string

// UnmarshalText refuses a malformed path.
func (p *WildPath) UnmarshalText(text []byte) error {
	*p = WildPath(text)
	_, err := syntax.Path(string(text), true)
	return err
}

// Duration is a setting such as 90s or 1h30m.
type Duration struct{ time.Duration }

// UnmarshalText reads what [time.ParseDuration] does.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	d.Duration, err = time.ParseDuration(string(text))
	return err
}

// Selector is a setting that holds a label selector, such as "tier in (web,api)". The zero one matches everything.
type Selector struct {
	text   string
	parsed syntax.Selector
}

// UnmarshalText reads kubectl's syntax.
func (s *Selector) UnmarshalText(text []byte) (err error) {
	s.text = string(text)
	s.parsed, err = syntax.ParseSelector(s.text)
	return err
}

// Matches says whether the object's labels meet every requirement.
func (s Selector) Matches(object *Object) bool { return s.parsed.Matches(object.Label) }

// String is the selector as it was written, for a [Query].
func (s Selector) String() string { return s.text }
