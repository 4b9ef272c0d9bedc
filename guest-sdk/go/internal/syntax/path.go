// Package syntax parses paths and label selectors, by the host's rules.
package syntax

import (
	"fmt"
	"slices"
	"strings"
)

// Path splits an RFC 6901 pointer into its unescaped segments.
func Path(path string, allowStars bool) ([]string, error) {
	segments := strings.Split(path, "/")
	var problem string
	switch {
	case segments[0] != "":
		problem = "it must start with a slash"
	case strings.Count(path, "~") != strings.Count(path, "~0")+strings.Count(path, "~1"):
		problem = "write ~ as ~0, and a slash in a key as ~1"
	case !allowStars && slices.Contains(segments, "*"):
		problem = "a * is not allowed here"
	default:
		for index, segment := range segments {
			segments[index] = strings.ReplaceAll(strings.ReplaceAll(segment, "~1", "/"), "~0", "~")
		}
		return segments[1:], nil
	}
	return nil, fmt.Errorf("%q is not a path such as /spec/replicas: %s", path, problem)
}
