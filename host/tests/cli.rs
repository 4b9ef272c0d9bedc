//! The command line, where it needs neither a cluster nor a plugin.

use std::process::Command;

fn rewire(arguments: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_rewire")).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn every_command_has_help() {
    let (code, help) = rewire(&["--help"]);
    assert_eq!(code, Some(0));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names: Vec<&str> = commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(names.contains(&"run") && names.contains(&"replay"), "{help}");
    for name in names.into_iter().filter(|name| !["", "help"].contains(name)) {
        let (code, help) = rewire(&[name, "--help"]);
        assert!(code == Some(0) && help.contains(&format!("rewire {name}")), "{help}");
    }
}

#[test]
fn bad_usage_is_exit_code_2() {
    for arguments in
        [&["rnu"][..], &["run"], &["run", "-c", "x", "--admin-bind-address", "8082"], &["enqueue", "a", "b/c/d"]]
    {
        assert_eq!(rewire(arguments).0, Some(2), "{arguments:?}");
    }
}
