package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is a child whose own CPU time and memory are counted. It never outlives the driver.
type process struct {
	// Done, with the cause, once the process has ended or should.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	command *exec.Cmd
	started time.Time
	ended   chan struct{}
}

// spawn starts a command, with its standard error in a file of the folder.
func spawn(ctx context.Context, command *exec.Cmd, folder string) (*process, error) {
	logs, err := os.CreateTemp(folder, "stderr")
	if err != nil {
		return nil, err
	}
	defer logs.Close()
	command.Stderr, command.SysProcAttr = logs, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	p := &process{command: command, started: time.Now(), ended: make(chan struct{})}
	if err := command.Start(); err != nil {
		return nil, err
	}
	p.ctx, p.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(p.ctx, func() { _ = command.Process.Kill() })
	go func() {
		defer close(p.ended)
		_ = command.Wait()
		text, _ := os.ReadFile(logs.Name())
		p.cancel(fmt.Errorf("it ended with %s\n%s", command.ProcessState, text[max(0, len(text)-2000):]))
	}()
	return p, nil
}

func (p *process) stop() {
	p.cancel(nil)
	<-p.ended
}

func (p *process) file(name string) string {
	return fmt.Sprintf("/proc/%d/%s", p.command.Process.Pid, name)
}

// usage is what a process has used so far.
type usage struct {
	// User and system time of all threads.
	cpu time.Duration
	// Resident bytes. Those of code are pages of the program's and its libraries' files.
	peak, resident, code float64
}

func (p *process) cpu() (time.Duration, error) {
	// The kernel's id for a process's CPU clock, as clock_getcpuclockid gives it. It counts nanoseconds, not ticks.
	var now unix.Timespec
	err := unix.ClockGettime(int32(^p.command.Process.Pid<<3|2), &now)
	return time.Duration(now.Nano()), err
}

func (p *process) usage() (usage, error) {
	cpu, _ := p.cpu()
	peak, _ := procField(p.file("status"), "VmHWM")
	code, _ := procField(p.file("status"), "RssFile")
	// This is read last, so it fails if the process was gone for any of them.
	resident, err := procField(p.file("status"), "VmRSS")
	return usage{cpu, peak * 1024, resident * 1024, code * 1024}, err
}

// settle waits until the process has nothing left to do, so that work which trails a load is counted with it.
func (p *process) settle() (usage, error) {
	const interval, trickle = 50 * time.Millisecond, 2 * time.Millisecond
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		before, _ := p.cpu()
		if err := sleep(p.ctx, interval); err != nil {
			return usage{}, err
		}
		if after, err := p.usage(); err == nil && after.cpu-before < trickle && !p.runnable() {
			return after, nil
		}
	}
	return usage{}, fmt.Errorf("it was still busy %s after its load", patience)
}

// runnable tells a process that waits for a core from one that is idle.
func (p *process) runnable() bool {
	threads, _ := filepath.Glob(p.file("task/*/stat"))
	for _, thread := range threads {
		if stat, _ := os.ReadFile(thread); bytes.Contains(stat, []byte(") R ")) {
			return true
		}
	}
	return false
}

// followTree keeps in peak the most bytes that the process and its children have held at once. A page that they share
// counts once.
func (p *process) followTree(peak *atomic.Int64) {
	for sleep(p.ctx, time.Millisecond) == nil {
		total, _ := procField(p.file("smaps_rollup"), "Pss")
		all, _ := filepath.Glob("/proc/[0-9]*")
		for _, other := range all {
			if parent, _ := procField(other+"/status", "PPid"); int(parent) == p.command.Process.Pid {
				own, _ := procField(other+"/smaps_rollup", "Pss")
				total += own
			}
		}
		peak.Store(max(peak.Load(), int64(total)*1024))
	}
}

// procField reads the number after "name:" in a file of /proc.
func procField(path, name string) (float64, error) {
	text, err := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name+":" {
			return strconv.ParseFloat(words[1], 64)
		}
	}
	if err == nil {
		err = fmt.Errorf("%s has no %s", path, name)
	}
	return 0, err
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// profile starts the command of --attach on a process, and gives the function that ends it.
func (b *bench) profile(p *process) (end func()) {
	if b.attach == "" {
		return func() {}
	}
	command := exec.Command("sh", "-c", "exec "+b.attach)
	command.Env = append(os.Environ(), fmt.Sprint("PID=", p.command.Process.Pid))
	command.Stdout, command.Stderr = os.Stderr, os.Stderr
	if err := command.Start(); err != nil {
		p.cancel(err)
		return func() {}
	}
	// The contender stands still while the tool attaches, so none of its work is missed.
	_ = p.command.Process.Signal(syscall.SIGSTOP)
	time.Sleep(time.Second)
	_ = p.command.Process.Signal(syscall.SIGCONT)
	return func() {
		_ = command.Process.Signal(os.Interrupt)
		_ = command.Wait()
	}
}
