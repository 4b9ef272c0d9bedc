//! The process that compiles a plugin: its limits, and its life.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use rewire_harness::{Process, Scratch};
use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::plugins::{bundled, hard_to_compile, rebuilt, with_function};
use rewire_tests::{
    Cluster, Finished, Host, Launch, NO_SERVERS, Scene, assert_says, eventually, merged, names, rewire,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

/// With these, nothing but the test ends a compiler.
const NO_LIMITS: [&str; 2] = ["--compile-time-limit=1h", "--compile-memory-limit=1Ti"];

fn config(scene: &Scene, source: impl AsRef<Path>) -> Value {
    let config = scene.config([json!({"for": scene.watch_with(CONFIG_MAP, json!({"mapper": "mine"}))})]);
    merged(config, json!({"plugins": {"mine": {"source": source.as_ref()}}}))
}

/// A host whose mapper is the file `mine.wasm`.
fn launch(scene: &Scene) -> Launch {
    let launch = scene.launch_with(&config(scene, "mine.wasm"));
    launch.folder().write("mine.wasm", bundled("self")).unwrap();
    launch
}

/// A process's state, and its parent's id.
fn state_of(process: Pid) -> Option<(String, usize)> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.to_owned(), fields.next()?.parse().ok()?))
}

/// Those that have ended and were not waited for count too.
fn children(host: &Host) -> Vec<Pid> {
    let id = host.usage("Pid");
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let processes = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    processes.filter(|process| state_of(*process).is_some_and(|(_, parent)| parent == id)).collect()
}

/// Swaps in a plugin that is hard to compile, and gives the compiler once it is at work.
fn start_compiling(host: &Host) -> Pid {
    host.replace("mine.wasm", hard_to_compile());
    let has_threads = |child: &Pid| fs::read_dir(format!("/proc/{child}/task")).is_ok_and(|tasks| tasks.count() > 1);
    eventually(|| children(host).into_iter().find(has_threads).ok_or_else(|| "the host has no compiler".to_owned()))
}

fn wait_rejected(host: &Host) -> String {
    host.wait_status("/config/rejected/reason", Value::is_string).as_str().unwrap().to_owned()
}

#[test]
fn a_plugin_that_is_hard_to_compile_costs_the_host_no_memory_and_no_event_and_is_rejected() {
    let scene = Scene::shared();
    let host = launch(&scene).args(["--compile-memory-limit=300Mi"]).ready();
    scene.settle(CONFIG_MAP);
    let before = host.peak_memory();

    // The compiler is held, so that the event surely comes while it is there.
    let compiler = start_compiling(&host);
    kill_process(compiler, Signal::STOP).unwrap();
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
    assert_says(host.status()["config"]["pending"].as_str().unwrap(), &["compiled"]);
    kill_process(compiler, Signal::CONT).unwrap();

    assert_says(&wait_rejected(&host), &["mine.wasm", "memory limit of 300 MiB", "--compile-memory-limit"]);
    let added = host.peak_memory().saturating_sub(before);
    println!("the host's peak memory rose by {added} bytes");
    assert!(added < 20 << 20, "the host's peak memory rose by {added} bytes");
    assert_eq!(children(&host), []);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
}

#[test]
fn a_reload_that_takes_too_long_to_compile_is_rejected() {
    let scene = Scene::shared();
    // The first start leaves the good version's code on disk, so that the second need not compile it in time.
    drop(launch(&scene).ready());
    let host = launch(&scene).env("REWIRE_COMPILE_TIME_LIMIT", "500ms").ready();
    let reason = host.offer("mine.wasm", hard_to_compile()).unwrap_err();
    assert_says(&reason, &["mine.wasm", "time limit of 500ms", "--compile-time-limit"]);
    assert_eq!(children(&host), []);
}

#[test]
fn a_newer_version_ends_the_compiler_of_the_one_before() {
    let scene = Scene::shared();
    let host = launch(&scene).args(NO_LIMITS).ready();
    kill_process(start_compiling(&host), Signal::STOP).unwrap();
    host.offer("mine.wasm", rebuilt(&bundled("self"), 1)).unwrap();
    assert_eq!(children(&host), []);
    assert_eq!(host.status()["config"]["rejections"], 0);
}

#[test]
fn the_compiler_ends_with_its_host_however_that_ends() {
    for (signal, code) in [(Signal::TERM, Some(0)), (Signal::KILL, None)] {
        let scene = Scene::shared();
        let host = launch(&scene).args(NO_LIMITS).ready();
        let compiler = start_compiling(&host);
        host.signal(signal);
        assert_eq!(host.wait_exit(), code);
        // Left alone it would end too, but only after it has taken more than this.
        eventually(|| {
            let Ok(pages) = fs::read_to_string(format!("/proc/{compiler}/statm")) else { return Ok(()) };
            let resident = pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap() * rustix::param::page_size();
            assert!(resident < 1 << 30, "the compiler goes on without its host");
            if resident == 0 { Ok(()) } else { Err("the compiler runs".to_owned()) }
        });
    }
}

#[test]
fn a_compiler_that_is_killed_rejects_its_reload_and_no_later_one() {
    let scene = Scene::shared();
    let host = launch(&scene).args(NO_LIMITS).ready();
    kill_process(start_compiling(&host), Signal::KILL).unwrap();
    assert_says(&wait_rejected(&host), &["mine.wasm", "the process that compiled it ended", "SIGKILL"]);
    host.offer("mine.wasm", rebuilt(&bundled("self"), 1)).unwrap();
}

#[test]
fn compiling_needs_no_folder_and_outlasts_the_binary_on_disk() {
    let scene = Scene::shared();
    let original = PathBuf::from(rewire().get_program());
    let folder = tempfile::tempdir_in(original.parent().unwrap()).unwrap();
    let binary = folder.path().join("rewire");
    fs::hard_link(&original, &binary).unwrap();
    // Not even root can make a folder below a file.
    let nowhere = binary.join("folder");
    let launch = launch(&scene).program(&binary).args(["--compile-memory-limit=200Mi"]);
    let host = ["REWIRE_CACHE_DIR", "TMPDIR", "HOME"].iter().fold(launch, |it, name| it.env(name, &nowhere)).ready();

    fs::remove_file(&binary).unwrap();
    fs::write(&binary, "another version").unwrap();
    host.offer("mine.wasm", rebuilt(&bundled("self"), 1)).unwrap();
    assert_says(&host.offer("mine.wasm", hard_to_compile()).unwrap_err(), &["memory limit of 200 MiB"]);
    assert_eq!(names(&scene.settle(CONFIG_MAP)), [""; 0]);
}

#[test]
fn every_command_that_compiles_keeps_to_the_limits() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    folder.write("mine.wasm", hard_to_compile()).unwrap();
    folder.write("rewire.yaml", config(&scene, "mine.wasm").to_string()).unwrap();
    folder.write("input.jsonl", "").unwrap();
    let run = |arguments: &[&str], limit: &str| {
        let mut command = rewire();
        command.current_dir(folder.path()).env("REWIRE_CACHE_DIR", folder.path());
        Finished::run(command.env("KUBECONFIG", Cluster::shared().plane.kubeconfig()).args(arguments).arg(limit))
    };
    let commands: [&[&str]; 5] = [
        &[&["run", "-c", "rewire.yaml"][..], &NO_SERVERS].concat(),
        &["replay", "-c", "rewire.yaml", "input.jsonl"],
        &["check", "-c", "rewire.yaml"],
        &["inspect", "mine.wasm"],
        &["push", "mine.wasm", "oci://127.0.0.1:1/mine:1"],
    ];
    for command in commands {
        run(command, "--compile-time-limit=100ms").assert_refused(&["mine.wasm", "time limit of 100ms"]);
        run(command, "--compile-memory-limit=32Mi").assert_refused(&["mine.wasm", "memory limit of 32 MiB"]);
    }
    assert_says(&run(&["plugins"], "--compile-memory-limit=1Mi").stderr, &["memory limit of 1 MiB"]);
    run(&["plugins"], "--compile-memory-limit=2GB").assert_refused(&["--compile-memory-limit", "did you mean 2Gi"]);
}

#[test]
fn a_slow_compile_is_announced_on_standard_error_with_the_plugins_name() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    folder.write("mine.wasm", hard_to_compile()).unwrap();
    folder.write("rewire.yaml", config(&scene, "mine.wasm").to_string()).unwrap();
    folder.write("input.jsonl", "").unwrap();
    let commands: [(&[&str], &str); 3] = [
        (&["replay", "-c", "rewire.yaml", "input.jsonl"], "compiling the plugin \"mine\""),
        (&["check", "-c", "rewire.yaml"], "compiling the plugin \"mine\""),
        (&["inspect", "mine.wasm"], "compiling mine.wasm"),
    ];
    for (arguments, notice) in commands {
        let [stdout, stderr] = ["stdout", "stderr"].map(|name| folder.path().join(name));
        let mut command = rewire();
        command.current_dir(folder.path()).env_remove("RUST_LOG").args(arguments).args(NO_LIMITS);
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        let _running = Process::spawn(&mut command).unwrap();
        eventually(|| {
            let said = fs::read_to_string(&stderr).unwrap();
            if said.contains(notice) { Ok(()) } else { Err(said) }
        });
        assert_eq!(fs::read_to_string(&stdout).unwrap(), "");
    }

    let host = launch(&scene).env("RUST_LOG", "info").args(NO_LIMITS).ready();
    kill_process(start_compiling(&host), Signal::STOP).unwrap();
    host.wait_log(&["compiling the plugin", "mine"]);
    // A compiler that is held would not see its host end.
    host.offer("mine.wasm", rebuilt(&bundled("self"), 1)).unwrap();
}

#[test]
fn what_the_compiler_finds_wrong_reaches_the_user() {
    let folder = Scratch::new().unwrap();
    // The function gives nothing, and its type says that it gives a number.
    let plugin = folder.write("mine.wasm", with_function(&bundled("self"), &[0, 0x0b])).unwrap();
    Finished::run(rewire().arg("inspect").arg(plugin)).assert_refused(&["not a valid component", "type mismatch"]);
}

#[test]
fn a_program_that_embeds_the_host_has_the_limits_unless_it_opts_out() {
    let scene = Scene::shared();
    let folder = Scratch::new().unwrap();
    let config = folder.write("rewire.yaml", config(&scene, "bundled:self").to_string()).unwrap();
    let host = || {
        let kubeconfig = Cluster::shared().plane.kubeconfig();
        let paths = [("config", &*config), ("kubeconfig", &kubeconfig), ("cache-dir", folder.path())];
        let flags = paths.map(|(flag, path)| format!("--{flag}={}", path.display()));
        let flags = flags.iter().map(String::as_str).chain(NO_SERVERS).chain(["--compile-memory-limit=1Mi"]);
        kube_rewire::Host::from_flags(flags)
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let start = |host: kube_rewire::Host| {
        let handle = host.handle();
        let running = runtime.spawn(host.run());
        _ = runtime.block_on(handle.ready());
        handle.shutdown();
        runtime.block_on(running).unwrap()
    };
    assert_says(&start(host()).unwrap_err().to_string(), &["memory limit of 1 MiB"]);
    start(host().compile_in_process()).unwrap();
}

#[test]
fn a_host_that_is_not_its_process_s_executable_warns_and_compiles_by_itself() {
    let mappings = fs::read_to_string("/proc/self/maps").unwrap();
    let loader = mappings.split_whitespace().find(|word| word.contains("/ld-")).unwrap();
    let cache = Scratch::new().unwrap();
    let mut command = Command::new(loader);
    command.env_clear().env("REWIRE_CACHE_DIR", cache.path()).arg(rewire().get_program()).args(["inspect", "self"]);
    let run = Finished::run(&mut command);
    assert_eq!(run.code, Some(0), "{run:#?}");
    assert_says(&run.stderr, &["compiled with no limit"]);
}
