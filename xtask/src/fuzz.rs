//! `fuzz`: runs every fuzz target at once under libFuzzer, on the stable toolchain. It needs a C++ compiler.

use std::fs::{self, File};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rewire_harness::{Process, repository};

use crate::cargo;

const INSTRUMENTATION: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares -Copt-level=2";

pub fn run(seconds: &str) -> Result<()> {
    let seconds: u32 = seconds.parse().ok().filter(|seconds| *seconds > 0).context("expected a number of seconds")?;
    let (work, seeds) = (repository().join("target/fuzz"), repository().join("fuzz/corpus"));
    // With a target named, build scripts stay uninstrumented.
    let host = String::from_utf8(Command::new("rustc").args(["--print", "host-tuple"]).output()?.stdout)?;
    let mut build = cargo::command(repository());
    build.args(["build", "--locked", "--package=rewire-fuzz", "--features=libfuzzer", "--target", host.trim()]);
    cargo::run(build.arg("--target-dir").arg(&work).env("RUSTFLAGS", INSTRUMENTATION))?;

    let mut running = Vec::new();
    for entry in fs::read_dir(&seeds)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let (grown, log) = (work.join(&name), work.join(format!("{name}.log")));
        fs::create_dir_all(&grown)?;
        let mut fuzz = Command::new(work.join(host.trim()).join("debug/fuzz"));
        fuzz.arg(grown).arg(seeds.join(&name)).env("REWIRE_FUZZ_TARGET", &name).stderr(File::create(&log)?);
        // What it finds lands among the seeds, where the tests run it.
        fuzz.arg(format!("-artifact_prefix={}/", seeds.join(&name).display()));
        fuzz.args([&format!("-max_total_time={seconds}"), "-timeout=60", "-rss_limit_mb=1024"]);
        running.push((name, log, Process::spawn(&mut fuzz)?));
    }
    let mut failed = 0;
    for (name, log, mut process) in running {
        while process.exit_status()?.is_none() {
            std::thread::sleep(Duration::from_millis(200));
        }
        let passed = process.exit_status()?.is_some_and(|status| status.success());
        let summary = fs::read_to_string(&log)?.lines().last().unwrap_or_default().to_owned();
        println!("{name}: {}", if passed { summary } else { format!("FAILED; see {}", log.display()) });
        failed += usize::from(!passed);
    }
    ensure!(failed == 0, "{failed} targets failed");
    Ok(())
}
