package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// setup is what a replay runs.
type setup struct {
	watches []watch
	// The configuration's entries, if any.
	plugins fields
	// ConfigMaps that every watch may read.
	cached []client.Object
}

func only(watches ...watch) setup { return setup{watches: watches, plugins: fields{}} }

type line struct {
	outcome
	Controller string
	Event      string
}

// replay calls check with rewire's outcome for each event and watch.
func replay(rewire string, s setup, events []event, check func(index int, w watch, got outcome) error) error {
	watches := s.watches
	seen := 0
	err := replayLines(rewire, s, events, func(got line) error {
		index, w := seen/len(watches), watches[seen%len(watches)]
		if seen++; index >= len(events) || got.Controller != w.name {
			return fmt.Errorf("line %d is out of place: %+v", seen, got)
		}
		return check(index, w, got.outcome)
	})
	if want := len(events) * len(watches); err == nil && seen != want {
		return fmt.Errorf("rewire gave %d lines, and not %d", seen, want)
	}
	return err
}

func replayLines(rewire string, s setup, events []event, each func(line) error) error {
	folder, err := os.MkdirTemp("", "rewire-conformance-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	var controllers []fields
	reads := []fields{}
	if s.cached != nil {
		reads = append(reads, fields{"apiVersion": "v1", "kind": "ConfigMap"})
	}
	for _, w := range s.watches {
		controllers = append(controllers, fields{"name": w.name, "for": w.mapper.target, "watches": []fields{{
			"apiVersion": "example.com/v1", "kind": "Widget", "predicates": []any{w.filter.config}, "mapper": w.mapper.config, "reads": reads,
		}}})
	}
	config := filepath.Join(folder, "rewire.json")
	if err := os.WriteFile(config, must(json.Marshal(fields{"version": 1, "plugins": s.plugins, "controllers": controllers})), 0o600); err != nil {
		return err
	}
	var input bytes.Buffer
	for _, object := range s.cached {
		input.Write(append(must(json.Marshal(object)), '\n'))
	}
	for _, e := range events {
		input.Write(append(must(json.Marshal(e.input())), '\n'))
	}

	var log bytes.Buffer
	command := exec.Command(rewire, "replay", "--config", config, "--output", "json", "-")
	command.Stdin, command.Stderr = &input, &log
	output := json.NewDecoder(must(command.StdoutPipe()))
	if err := command.Start(); err != nil {
		return err
	}
	for err == nil {
		var got line
		if err = output.Decode(&got); err == nil {
			err = each(got)
		}
	}
	if !errors.Is(err, io.EOF) {
		_ = command.Process.Kill()
		_ = command.Wait()
		return err
	}
	if err := command.Wait(); err != nil {
		return fmt.Errorf("rewire replay: %w\n%s", err, &log)
	}
	return nil
}
