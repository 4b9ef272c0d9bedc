//! The compiler's process. It takes over before `main`, so any program that links this crate can be one, unchanged.

use std::ffi::c_int;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::parent_id;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

use super::codegen;
use super::protocol::{JOB_VARIABLE, Job, PROCESS_NAME, Reply};

/// How often the child looks at its memory, and at whether the host is still there.
const POLL: Duration = Duration::from_millis(5);
const STACK: usize = 8 << 20;

/// The address of [`before_main`], once it has run.
static HOOK_ADDRESS: OnceLock<usize> = OnceLock::new();

// The number puts it after the standard library's constructors, and before the program's.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
#[used]
#[unsafe(link_section = ".init_array.00200")]
static HOOK: extern "C" fn() = before_main;

#[allow(unsafe_code)]
unsafe extern "C" {
    /// Ends the process without the program's destructors, whose constructors have not run.
    safe fn _exit(code: c_int) -> !;
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
extern "C" fn before_main() {
    let Ok(job) = env::var(JOB_VARIABLE) else {
        HOOK_ADDRESS.get_or_init(|| (before_main as *const ()).addr());
        return;
    };
    let outcome = serve(&job).inspect_err(|error| _ = writeln!(io::stderr(), "{error:#}"));
    _exit(outcome.is_err().into())
}

/// Whether this process's executable would start as a compiler. It would not if this code is in a shared library.
pub fn is_in_executable() -> io::Result<bool> {
    let Some(hook) = HOOK_ADDRESS.get() else { return Ok(false) };
    let holds_hook = |mapping: &str| {
        let (start, end) = mapping.split(' ').next()?.split_once('-')?;
        Some((usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?).contains(hook))
    };
    // The link and the mapping both gain this suffix when the file is replaced, which may happen between the reads.
    let path = |text: &str| text.trim_end_matches(" (deleted)").to_owned();
    let executable = path(&fs::read_link("/proc/self/exe")?.to_string_lossy());
    let mappings = fs::read("/proc/self/maps")?;
    let mappings = String::from_utf8_lossy(&mappings);
    Ok(mappings.lines().any(|mapping| holds_hook(mapping) == Some(true) && path(mapping).ends_with(&executable)))
}

fn serve(job: &str) -> wasmtime::Result<()> {
    let job: Job = serde_json::from_str(job)?;
    _ = fs::write("/proc/self/comm", PROCESS_NAME);
    // If the machine runs out of memory first, the kernel is to end this process and not the host.
    _ = fs::write("/proc/self/oom_score_adj", "1000");
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut bytes = Vec::new();
    socket.read_to_end(&mut bytes)?;

    let engine = job.memories.engine()?;
    let (sender, compiled) = mpsc::channel();
    thread::Builder::new().stack_size(STACK).spawn(move || _ = sender.send(codegen::compile(&engine, &bytes)))?;
    let (reply, code) = loop {
        let outcome = compiled.recv_timeout(POLL);
        wasmtime::ensure!(parent_id() == job.host, "the host has ended");
        match outcome {
            _ if peak_memory()? > job.memory_limit => break (Reply::PassedMemoryLimit, Vec::new()),
            Ok(Ok(code)) => break (Reply::Code(code.len()), code),
            Ok(Err(refusal)) => break (Reply::Refused(refusal), Vec::new()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => wasmtime::bail!("it panicked"),
        }
    };
    writeln!(socket, "{}", serde_json::to_string(&reply)?)?;
    Ok(socket.write_all(&code)?)
}

/// Resident bytes, which is what a container's limit counts. Where the kernel keeps no peak, it gives the present size.
fn peak_memory() -> wasmtime::Result<u64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let kibibytes = |name| status.split_once(name)?.1.split_whitespace().next()?.parse::<u64>().ok();
    let peak = kibibytes("VmHWM:").or_else(|| kibibytes("VmRSS:"));
    Ok(peak.ok_or_else(|| wasmtime::format_err!("/proc/self/status does not give its memory"))? << 10)
}
