package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"rewire.test/bench/load"
	"rewire.test/bench/report"
)

// cluster is how a contender reaches a server.
type cluster struct {
	URL, Token string
	// The file of the certificate to trust.
	Authority string
}

// entry is what a contender is started with.
type entry struct {
	name string
	load *load.Load
	// Where the floor's watch starts.
	version string
	// The address of its metrics, if the driver reads them.
	metrics string
	// A peer's program, if that is not the usual one.
	program string

	// The rest is for rewire, and optional.

	// Edits the wiring, and may put files beside it.
	configure   func(wiring, folder string) (string, error)
	controllers []string
	coldCache   bool
	flags       []string
	// The cores that it may run on, as taskset takes them. Empty for all.
	cores string
	// If set, it follows the memory of the process together with its children. That slows the process.
	treePeak *atomic.Int64
	// For a reconciler that does not print.
	ledger *ledger
	// Whether the reconciler is the Go operator, whose process counts too.
	hosted bool
}

// contender is a running program.
type contender struct {
	*process
	entry
	// Nil unless it is hosted.
	operator      *process
	folder, admin string
	// Whether lines are read as they come. Otherwise they gather, so that printing one wakes no reader.
	timed atomic.Bool
}

// start runs a contender, which then owes a reconcile of each object.
func (b *bench) start(ctx context.Context, at cluster, e entry) (c *contender, err error) {
	c = &contender{entry: e}
	if c.folder, err = os.MkdirTemp(b.scratch, e.name); err != nil {
		return nil, err
	}
	if c.controllers == nil {
		c.controllers = []string{"bench"}
	}
	c.ledger = cmp.Or(c.ledger, newLedger(c.controllers...))
	var operatorAddress string
	if e.hosted {
		if operatorAddress, err = freeAddress(); err != nil {
			return nil, err
		}
		c.configure = reconcileAt(operatorAddress)
	}
	command, err := b.command(at, c)
	if err != nil {
		return nil, err
	}
	if e.name != report.Floor {
		c.ledger.expect(e.load.Keys())
		// os.Pipe would hand the reading end to Go's poller, which each line would then wake.
		var pipe [2]int
		if err := syscall.Pipe2(pipe[:], syscall.O_CLOEXEC); err != nil {
			return nil, err
		}
		output := os.NewFile(uintptr(pipe[1]), "stdout")
		defer output.Close()
		command.Stdout = output
		go c.read(os.NewFile(uintptr(pipe[0]), "stdout"))
		if e.hosted {
			if err := b.startOperator(ctx, c, operatorAddress, command.Env, output); err != nil {
				c.stop()
				return nil, err
			}
			// rewire ends with its operator.
			ctx = c.operator.ctx
		}
	}
	if c.process, err = spawn(ctx, command, c.folder); err == nil && e.treePeak != nil {
		go c.process.followTree(e.treePeak)
	}
	return c, err
}

func (at cluster) writeKubeconfig(folder string) (string, error) {
	kubeconfig := filepath.Join(folder, "kubeconfig")
	text := fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "bench",
 "clusters": [{"name": "bench", "cluster": {"server": %q, "certificate-authority": %q}}],
 "users": [{"name": "bench", "user": {"token": %q}}],
 "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}]}`, at.URL, at.Authority, at.Token)
	return kubeconfig, os.WriteFile(kubeconfig, text, 0o600)
}

func (b *bench) command(at cluster, c *contender) (*exec.Cmd, error) {
	kubeconfig, err := at.writeKubeconfig(c.folder)
	if err != nil {
		return nil, err
	}
	environment := append(b.environment(), "KUBECONFIG="+kubeconfig)
	var command *exec.Cmd
	switch c.name {
	case report.Floor:
		url := at.URL + c.load.Watched.Path() + "?watch=true&resourceVersion=" + c.version
		command = exec.Command("curl", "--disable", "-sN", "--http1.1", "--show-error", "--fail",
			"--cacert", at.Authority, "--header", "Authorization: Bearer "+at.Token, url)
	case report.Rewire:
		config, err := b.configure(c.entry, c.folder)
		if err != nil {
			return nil, err
		}
		if c.admin, err = freeAddress(); err != nil {
			return nil, err
		}
		command = exec.Command(*b.programs[c.name], "run", "--config", config, "--admin-bind-address", c.admin,
			"--metrics-bind-address", cmp.Or(c.metrics, "127.0.0.1:0"), "--health-probe-bind-address", "127.0.0.1:0")
		command.Args = append(command.Args, c.flags...)
		if c.cores != "" {
			command = exec.Command("taskset", append([]string{"--cpu-list", c.cores}, command.Args...)...)
		}
	default:
		command = exec.Command(*b.programs[cmp.Or(c.program, c.name)], c.load.Wiring)
		if c.metrics != "" {
			command.Args = append(command.Args, c.metrics)
		}
		environment = append(environment, fmt.Sprint("KUBE_FEATURE_WatchListClient=", c.name == report.Streaming))
	}
	command.Env = environment
	return command, nil
}

// configure writes rewire's configuration, and fills or empties its cache of compiled plugins.
func (b *bench) configure(e entry, folder string) (path string, err error) {
	text, err := os.ReadFile(filepath.Join(b.repository, "bench/wirings", e.load.Wiring+".yaml"))
	wiring := string(text)
	if err == nil && e.configure != nil {
		wiring, err = e.configure(wiring, folder)
	}
	path = filepath.Join(folder, "rewire.yaml")
	if err := errors.Join(err, os.WriteFile(path, []byte(wiring), 0o600)); err != nil {
		return "", err
	}
	if e.coldCache {
		return path, os.RemoveAll(filepath.Join(b.scratch, "cache"))
	}
	check := exec.Command(*b.programs[report.Rewire], "check", "--config", path)
	check.Env = b.environment()
	if output, err := check.CombinedOutput(); err != nil {
		return "", fmt.Errorf("rewire check failed: %w\n%s", err, output)
	}
	return path, nil
}

func freeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func (c *contender) read(output *os.File) {
	defer output.Close()
	buffer, kept := make([]byte, 1<<20), 0
	_, _ = unix.FcntlInt(output.Fd(), unix.F_SETPIPE_SZ, len(buffer))
	for {
		count, err := output.Read(buffer[kept:])
		if count == 0 || err != nil {
			return
		}
		now, text := time.Now(), buffer[:kept+count]
		end := bytes.LastIndexByte(text, '\n') + 1
		for line := range bytes.Lines(text[:end]) {
			c.ledger.record(line, now)
		}
		kept = copy(buffer, text[end:])
		if !c.timed.Load() {
			time.Sleep(time.Millisecond)
		}
	}
}

// outcome is a contender's state at the end of a phase.
type outcome struct {
	usage
	phase
}

// finish waits for all that the contender owes, and for the work that trails it.
func (c *contender) finish() (o outcome, err error) {
	if err := c.ledger.await(c.ctx); err != nil {
		return o, err
	}
	if o.usage, err = c.settle(); err != nil {
		return o, err
	}
	o.phase, err = c.ledger.reset()
	return o, err
}

// drained waits until the floor has written this many bytes, which is all that shows of its work.
func (c *contender) drained(size int) error {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if written, _ := procField(c.file("io"), "wchar"); written >= float64(size) {
			return nil
		}
		if err := sleep(c.ctx, time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("it did not read the watch's %d bytes", size)
}
