package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"kube-rewire/sdk/internal/host"
	"kube-rewire/sdk/rewire"
)

// Reconcile asks a reconciler about the call's object, and gives its answer as the contract's JSON.
func Reconcile(call host.Call, reconciler rewire.Reconciler) ([]byte, error) {
	return Call(call, func(event *rewire.Event) ([]byte, error) {
		desired, err := reconciler.Reconcile(event.Object(), event.Cache(), event.Now().UTC())
		if err != nil {
			return nil, err
		}
		return encode(desired)
	})
}

// TerminalReply is the answer for an error that the host must not retry.
func TerminalReply(err error) []byte {
	return fmt.Appendf(nil, `{"error":%s,"terminal":true}`, marshal(err.Error()))
}

// encode joins the parts itself, because encoding/json would scan each of them again.
func encode(desired rewire.Desired) ([]byte, error) {
	var members [][]byte
	if children := host.Children(desired.Children).All(); children != nil {
		texts := make([][]byte, len(children))
		for index, child := range children {
			var err error
			if texts[index], err = encodeChild(child); err != nil {
				return nil, fmt.Errorf("children[%d] %w", index, err)
			}
		}
		members = append(members, fmt.Appendf(nil, `"children":[%s]`, bytes.Join(texts, []byte(","))))
	}
	switch status, err := json.Marshal(desired.Status); {
	case err != nil:
		return nil, fmt.Errorf("the status is not JSON: %w", err)
	case status[0] == '{':
		members = append(members, fmt.Appendf(nil, `"status":%s`, status))
	case string(status) != "null":
		return nil, fmt.Errorf("the status is a %T, which is not a JSON object", desired.Status)
	}
	if delay := desired.RequeueAfter; delay > 0 {
		// Rounded up, so that a timer never fires early.
		members = append(members, fmt.Appendf(nil, `"requeueAfter":"%dms"`, int64((delay-1)/time.Millisecond)+1))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
}

// encodeChild quotes no value but the name in an error, since the child may be a Secret.
func encodeChild(child any) ([]byte, error) {
	text, err := json.Marshal(child)
	switch {
	case err != nil:
		return nil, fmt.Errorf("is not JSON: %w", err)
	case text[0] == '[':
		return nil, errors.New("is a list; pass a slice as Exactly(children...)")
	case text[0] != '{':
		return nil, errors.New("is not a JSON object")
	}
	var identity struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
	}
	// A member of another type stays empty, and so counts as missing.
	_ = json.Unmarshal(text, &identity)
	switch {
	case identity.Metadata.Name == "":
		return nil, errors.New("has no metadata.name")
	case identity.APIVersion == "" || identity.Kind == "":
		return nil, fmt.Errorf("(%q) needs an apiVersion and a kind; in a type of k8s.io/api, set its TypeMeta", identity.Metadata.Name)
	}
	return text, nil
}
