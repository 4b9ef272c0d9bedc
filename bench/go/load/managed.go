package load

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// listKeys has the member that tells the items of a list apart. Other lists are atomic.
var listKeys = map[string]string{
	"conditions": "type", "containers": "name", "env": "name", "ownerReferences": "uid", "podIPs": "ip",
	"ports": "containerPort", "volumeMounts": "mountPath", "volumes": "name",
}

// managedFields gives the status to one manager and the rest to another.
func managedFields(kind Kind, content any) []metav1.ManagedFieldsEntry {
	entry := func(manager, subresource string, owned members) metav1.ManagedFieldsEntry {
		set := fieldSet("", owned)
		delete(set, ".")
		return fromJSON[metav1.ManagedFieldsEntry](toJSON(members{
			"manager": manager, "operation": "Update", "apiVersion": kind.APIVersion(), "time": created,
			"fieldsType": "FieldsV1", "fieldsV1": set, "subresource": subresource,
		}))
	}
	rest := fromJSON[members](toJSON(content))
	status := rest["status"]
	for _, name := range []string{"apiVersion", "kind", "status"} {
		delete(rest, name)
	}
	entries := []metav1.ManagedFieldsEntry{entry("deployer", "", rest)}
	if status != nil {
		entries = append(entries, entry("reporter", "status", members{"status": status}))
	}
	return entries
}

func fieldSet(name string, value any) members {
	set := members{}
	switch value := value.(type) {
	case members:
		for name, member := range value {
			set["f:"+name] = fieldSet(name, member)
		}
	case []any:
		if key := listKeys[name]; key != "" {
			for _, item := range value {
				set[fmt.Sprintf("k:%s", toJSON(members{key: item.(members)[key]}))] = fieldSet("", item)
			}
		}
	}
	if len(set) > 0 {
		set["."] = members{}
	}
	return set
}
