package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"rewire.test/bench/report"
)

// build finds each picked contender's program, and builds those that no option names.
func (b *bench) build(ctx context.Context) error {
	b.programs[report.Streaming] = b.programs[report.ControllerRuntime]
	names := b.among(report.Rewire, report.ControllerRuntime, report.Streaming, report.KubeRS)
	if b.hasOperator() {
		names = append(names, operatorProgram)
	}
	for _, name := range names {
		path := b.programs[name]
		if *path == "" {
			log.Print("building ", name)
			command := exec.CommandContext(ctx, b.xtask, "bench", "provide", name)
			if name != report.Rewire && name != report.KubeRS {
				source := "peer"
				if name == operatorProgram {
					source = "operator"
				} else if b.mirroring {
					source = "mirror"
				}
				*path, _ = filepath.Abs(filepath.Join(b.repository, "target/bench", source))
				command = exec.CommandContext(ctx, "go", "build", "-C", filepath.Join(b.repository, "bench/go"), "-o", *path, "./"+source)
			}
			command.Stderr = os.Stderr
			output, err := command.Output()
			if err != nil {
				return fmt.Errorf("cannot build %s: %w", name, err)
			}
			*path += strings.TrimSpace(string(output))
		}
		if _, err := exec.LookPath(*path); err != nil {
			return fmt.Errorf("cannot run %s: %w", name, err)
		}
	}
	if len(b.among(report.Floor)) > 0 {
		if _, err := exec.LookPath("curl"); err != nil {
			return fmt.Errorf("the floor needs curl; install it, or leave it out of --contenders: %w", err)
		}
	}
	return nil
}

// environment leaves out what would tune a contender, or send it through a proxy.
func (b *bench) environment() []string {
	tuning := regexp.MustCompile(`^(GO|KUBE|OTEL_|REWIRE_|RUST_LOG|TOKIO_|(?i:\w+_proxy=))`)
	return append(slices.DeleteFunc(os.Environ(), tuning.MatchString), "REWIRE_CACHE_DIR="+filepath.Join(b.scratch, "cache"))
}

// setting says in sentences what was measured, and on what.
func (b *bench) setting() []string {
	find := func(text, pattern string) string {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
			return match[1]
		}
		return "unknown"
	}
	read := func(path ...string) string { text, _ := os.ReadFile(filepath.Join(path...)); return string(text) }
	ask := func(program string) string {
		text, _ := exec.Command(program, "--version").Output()
		return string(text)
	}

	var versions []string
	for _, name := range b.among(report.Rewire, report.ControllerRuntime, report.KubeRS, report.Floor) {
		switch name {
		case report.Rewire:
			versions = append(versions, strings.TrimSpace(ask(*b.programs[name])))
		case report.KubeRS:
			kube := find(read(b.repository, "bench/kube-rs/Cargo.lock"), `name = "kube"\nversion = "(.*)"`)
			versions = append(versions, "kube "+kube+" with Rust "+find(ask("rustc"), `rustc (\S+)`))
		case report.Floor:
			versions = append(versions, "curl "+find(ask("curl"), `curl (\S+)`))
		default:
			if built, err := buildinfo.ReadFile(*b.programs[name]); err == nil {
				versions = append(versions, name+" "+find(built.String(), `controller-runtime\tv(\S+)`)+" with Go "+find(built.GoVersion, `go(\S+)`))
			}
		}
	}
	memory, _ := procField("/proc/meminfo", "MemTotal")
	return []string{
		fmt.Sprintf("Measured on %s, on %d cores of %s with %.0f GiB, under Linux %s.", time.Now().Format(time.DateOnly),
			runtime.NumCPU(), find(read("/proc/cpuinfo"), `model name\s*: (.*)`), memory/(1<<20),
			find(read("/proc/sys/kernel/osrelease"), `^(\d+\.\d+)`)),
		"Versions: " + strings.Join(versions, "; ") + ".",
	}
}
