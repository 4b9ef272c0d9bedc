//! Nothing that the harness starts is left behind.

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rewire_harness::{Process, Scratch};

/// A shell with a child of its own. Both hold the standard output, so its end means that both are gone.
fn family() -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", "sleep 60 && echo survived & echo started; wait"]);
    command
}

#[test]
fn dropping_a_process_ends_its_children_too() {
    let mut process = Process::spawn(family().stdout(Stdio::piped())).unwrap();
    let mut lines = BufReader::new(process.take_stdout().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().as_deref(), Some("started"));
    drop(process);
    assert_eq!(lines.next(), None);
}

#[test]
fn a_killed_owner_leaves_no_process_and_no_folder() {
    const ROLE: &str = "REWIRE_TEST_IS_OWNER";
    if env::var_os(ROLE).is_some() {
        let scratch = Scratch::new().unwrap();
        let _process = Process::spawn(&mut family()).unwrap();
        println!("\nfolder {}", scratch.path().display());
        let _ = std::io::stdin().read(&mut [0]);
        return;
    }

    let mut owner = Command::new(env::current_exe().unwrap())
        .args(["--exact", "a_killed_owner_leaves_no_process_and_no_folder", "--nocapture"])
        .env(ROLE, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(owner.stdout.take().unwrap()).lines().map(Result::unwrap);
    let folder = lines.find_map(|line| line.strip_prefix("folder ").map(PathBuf::from)).unwrap();
    assert!(folder.is_dir());

    owner.kill().unwrap();
    owner.wait().unwrap();

    assert!(lines.all(|line| line != "survived"));
    let deadline = Instant::now() + Duration::from_secs(60);
    while folder.exists() {
        assert!(Instant::now() < deadline, "{} is still there", folder.display());
        thread::sleep(Duration::from_millis(10));
    }
}
