//! The archive, made of this build's binary and used as by somebody with no checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use rewire_harness::{Scratch, repository};

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_archive_has_its_checksum_and_a_binary_that_needs_nothing_else() {
    let (xtask, folder) = (Path::new(env!("CARGO_BIN_EXE_xtask")), Scratch::new().unwrap());
    let archive = output(Command::new(xtask).arg("dist").arg(xtask.with_file_name("rewire")).arg(folder.path()));
    let archive = archive.trim_end();
    output(Command::new("sha256sum").args(["--check", &format!("{archive}.sha256")]).current_dir(folder.path()));
    output(Command::new("tar").args(["-xzf", archive]).current_dir(folder.path()));

    let root = Path::new(archive.strip_suffix(".tar.gz").unwrap());
    let read = |file: &str| fs::read_to_string(root.join(file)).unwrap();
    let rewire =
        |arguments: &[&str]| output(Command::new(root.join("rewire")).env_clear().current_dir(root).args(arguments));
    let contract = read("wit/plugin.wit");
    let (_, contract) =
        contract.lines().find_map(|line| line.strip_prefix("package ")?.strip_suffix(';')?.split_once('@')).unwrap();
    let version = rewire(&["--version"]);
    assert!(version.starts_with(concat!("rewire ", env!("CARGO_PKG_VERSION"), " (commit ")), "{version}");
    assert!(version.ends_with(&format!(", contract {contract})\n")), "{version}");
    assert!(
        serde_json::from_str::<serde_json::Value>(&read("rewire.schema.json")).unwrap()["properties"]["controllers"]
            .is_object()
    );
    let complete = "source completions/rewire.bash; COMP_WORDS=(rewire rep); COMP_CWORD=1; _rewire rewire rep rewire; echo $COMPREPLY";
    assert_eq!(output(Command::new("bash").args(["-c", complete]).current_dir(root)), "replay\n");

    for file in ["rewire.yaml", "story.jsonl"] {
        fs::copy(repository().join("examples/demo").join(file), root.join(file)).unwrap();
    }
    assert!(rewire(&["replay", "-c", "rewire.yaml", "-o", "json", "story.jsonl"]).contains(r#""passed":true"#));
}

#[test]
fn the_chart_has_the_version_of_the_crates() {
    let chart = fs::read_to_string(repository().join("deploy/chart/Chart.yaml")).unwrap();
    assert!(chart.contains(concat!("\nappVersion: ", env!("CARGO_PKG_VERSION"), "\n")), "{chart}");
}
