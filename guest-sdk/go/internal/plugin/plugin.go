// Package plugin configures, describes and calls plugins, in the same way for the real host and for the test kit.
package plugin

import (
	"fmt"
	"path"
	"runtime"
	"strings"

	"kube-rewire/sdk/internal/host"
	"kube-rewire/sdk/rewire"
)

// Configure sets the settings of a module's plugins, and validates each.
func Configure(call host.Call, settings []byte, plugins ...any) (err error) {
	defer catch(&err)
	if err := decode(settings, plugins); err != nil {
		return err
	}
	for _, plugin := range plugins {
		if validator, ok := plugin.(rewire.Validator); ok {
			if err := validator.Validate((*rewire.Grants)(host.NewRef(call))); err != nil {
				return err
			}
		}
	}
	return nil
}

// Call gives the call's event to a plugin's method.
func Call[T any](call host.Call, method func(*rewire.Event) (T, error)) (_ T, err error) {
	defer catch(&err)
	return method((*rewire.Event)(host.NewRef(call)))
}

// catch turns a panic into an error that names the line where it began, outside Go's runtime and this SDK.
func catch(err *error) {
	cause := recover()
	if cause == nil {
		return
	}
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	frame, more := frames.Next()
	for more && isOurs(frame.Function) {
		frame, more = frames.Next()
	}
	*err = fmt.Errorf("panicked at %s:%d: %v", path.Base(frame.File), frame.Line, cause)
}

func isOurs(function string) bool {
	for _, prefix := range []string{"runtime.", "internal/", "kube-rewire/sdk/internal/", "kube-rewire/sdk/rewire.", "kube-rewire/sdk/rewiretest."} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}
