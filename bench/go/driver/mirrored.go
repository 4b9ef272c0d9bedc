package main

// The cluster of a mirror controller: its parents, the changes to them, and the copies that must follow.

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// home is the namespace of the parents.
const home = "shared"

var teams = []string{"team-a", "team-b"}

// mirrored is a control plane, and what the driver has made of it.
type mirrored struct {
	*apiServer
	// The revision of each parent's data, by its number.
	parents map[int]int
	// Whether each namespace has the label.
	picked map[string]bool
	// How many writes of ConfigMaps were the driver's own.
	ownWrites int
}

type configMap struct {
	Metadata struct {
		Name   string            `json:"name"`
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Data map[string]string `json:"data"`
}

// parentAt has eight keys, and about 1 KB of data.
func parentAt(number, revision int) (parent configMap) {
	parent.Metadata.Name = fmt.Sprint("settings-", number)
	parent.Metadata.Labels = map[string]string{"mirror": "true"}
	parent.Data = map[string]string{"revision": fmt.Sprint(revision)}
	for key := range 7 {
		parent.Data[fmt.Sprintf("part-%d.properties", key)] = strings.Repeat(fmt.Sprintf("option.%d=%06d\n", key, number), 8)
	}
	return parent
}

func configMaps(namespace string) string { return "/api/v1/namespaces/" + namespace + "/configmaps" }

func newMirrored(ctx context.Context, api *apiServer, parents int) (*mirrored, error) {
	m := &mirrored{apiServer: api, parents: map[int]int{}, picked: map[string]bool{}}
	for _, namespace := range append([]string{home}, teams...) {
		if _, err := m.request(ctx, http.MethodPost, "/api/v1/namespaces", fmt.Appendf(nil, `{"metadata": {"name": %q}}`, namespace)); err != nil {
			return nil, err
		}
		if err := m.pick(ctx, namespace, namespace != home); err != nil {
			return nil, err
		}
	}
	return m, m.write(ctx, http.MethodPost, parents)
}

// pick says whether a namespace gets copies.
func (m *mirrored) pick(ctx context.Context, namespace string, picked bool) error {
	m.picked[namespace] = picked
	_, err := m.request(ctx, http.MethodPatch, "/api/v1/namespaces/"+namespace, fmt.Appendf(nil, `{"metadata": {"labels": {"mirror": "%t"}}}`, picked))
	return err
}

// write creates, edits or deletes the first parents.
func (m *mirrored) write(ctx context.Context, method string, count int) error {
	numbers := make([]int, count)
	for number := range numbers {
		numbers[number] = number
		m.parents[number]++
		if method == http.MethodDelete {
			delete(m.parents, number)
		}
	}
	m.ownWrites += count
	return inLanes(numbers, func(number int) int { return number }, func(number int) (err error) {
		parent, path := parentAt(number, m.parents[number]), configMaps(home)
		if method != http.MethodPost {
			path += "/" + parent.Metadata.Name
		}
		var body []byte
		if method != http.MethodDelete {
			if body, err = json.Marshal(parent); err != nil {
				return err
			}
		}
		_, err = m.request(ctx, method, path, body)
		return err
	})
}

// verify fails unless the parents' namespace and each picked one have every parent's data, and no others have any.
func (m *mirrored) verify(ctx context.Context) error {
	for namespace, picked := range m.picked {
		var list struct{ Items []configMap }
		if err := m.get(ctx, configMaps(namespace), &list); err != nil {
			return err
		}
		wanted := map[string]map[string]string{}
		if picked || namespace == home {
			for number, revision := range m.parents {
				parent := parentAt(number, revision)
				wanted[parent.Metadata.Name] = parent.Data
			}
		}
		if len(list.Items) != len(wanted) {
			return fmt.Errorf("%s has %d ConfigMaps, and should have %d", namespace, len(list.Items), len(wanted))
		}
		for _, item := range list.Items {
			if !maps.Equal(item.Data, wanted[item.Metadata.Name]) {
				return fmt.Errorf("%s/%s has the wrong data", namespace, item.Metadata.Name)
			}
		}
	}
	return nil
}

// sent is the server's own count, less the driver's writes.
func (m *mirrored) sent(ctx context.Context) (requests, error) {
	page, err := m.request(ctx, http.MethodGet, "/metrics", nil)
	sent := metrics(page).requests()
	sent.writes -= m.ownWrites
	return sent, err
}
