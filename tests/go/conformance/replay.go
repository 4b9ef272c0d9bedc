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
)

type line struct {
	outcome
	Controller string
	Event      string
}

// replay calls check with rewire's outcome for each event and watch.
func replay(rewire string, watches []watch, events []event, check func(index int, w watch, got outcome) error) error {
	seen := 0
	err := replayLines(rewire, watches, events, func(got line) error {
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

func replayLines(rewire string, watches []watch, events []event, each func(line) error) error {
	folder, err := os.MkdirTemp("", "rewire-conformance-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	var controllers []fields
	for _, w := range watches {
		controllers = append(controllers, fields{"name": w.name, "for": w.mapper.target, "watches": []fields{{
			"apiVersion": "example.com/v1", "kind": "Widget", "predicates": []any{w.filter.config}, "mapper": w.mapper.config,
		}}})
	}
	config := filepath.Join(folder, "rewire.json")
	if err := os.WriteFile(config, must(json.Marshal(fields{"version": 1, "controllers": controllers})), 0o600); err != nil {
		return err
	}
	var input bytes.Buffer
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
