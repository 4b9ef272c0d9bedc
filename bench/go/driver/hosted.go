package main

// A contender of two processes: rewire, and the Go operator that it hosts.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"
)

// reconcileAt fills in the address of a wiring's HTTP reconciler.
func reconcileAt(address string) func(wiring, folder string) (string, error) {
	return func(wiring, _ string) (string, error) { return strings.Replace(wiring, "RECONCILER", address, 1), nil }
}

// startOperator starts the operator ahead of rewire, so that no run fails for want of it.
func (b *bench) startOperator(ctx context.Context, c *contender, address string, environment []string, output *os.File) (err error) {
	command := exec.Command(*b.programs[operatorProgram], c.load.Wiring, address)
	command.Env = environment
	command.Stdout = output
	if c.operator, err = spawn(ctx, command, c.folder); err != nil {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if connection, err := net.Dial("tcp", address); err == nil {
			return connection.Close()
		}
		if err := sleep(c.operator.ctx, 10*time.Millisecond); err != nil {
			return fmt.Errorf("the operator did not start: %w", err)
		}
	}
	return errors.New("the operator did not listen")
}

// cpu is that of both processes.
func (c *contender) cpu() (time.Duration, error) {
	own, err := c.process.cpu()
	if err != nil || c.operator == nil {
		return own, err
	}
	hosted, err := c.operator.cpu()
	return own + hosted, err
}

// settle waits for both processes, and adds up what they used.
func (c *contender) settle() (usage, error) {
	if c.operator == nil {
		return c.process.settle()
	}
	hosted, failed := c.operator.settle()
	own, err := c.process.settle()
	return usage{own.cpu + hosted.cpu, own.peak + hosted.peak, own.resident + hosted.resident, own.code + hosted.code}, cmp.Or(failed, err)
}

func (c *contender) stop() {
	for _, p := range []*process{c.process, c.operator} {
		if p != nil {
			p.stop()
		}
	}
}
