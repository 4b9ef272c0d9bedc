//! Files and folders.

use std::fs;

use super::*;

/// Each item's place, or its error, less the folder.
fn outline(reader: &mut Reader, folder: &Path) -> Vec<String> {
    let lines = reader.map(|item| item.map_or_else(|error| error.to_string(), |item| item.at.to_string()));
    lines.map(|line| line.replace(&format!("{}/", folder.display()), "")).collect()
}

#[test]
fn a_folder_is_its_manifests_in_name_order() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["c.yml", "b/z.JSON", "a.yaml", "README.md", ".git/a.json", "b/.#a.yaml"] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, POD).unwrap();
    }
    let zipped = gzip(POD.as_bytes());
    fs::write(folder.path().join("d.jsonl.gz"), &zipped).unwrap();
    std::os::unix::fs::symlink(folder.path(), folder.path().join("b/circle")).unwrap();

    let mut reader = Reader::open([folder.path()]);
    let total = (3 * POD.len() + zipped.len()) as u64;
    assert_eq!((reader.bytes_read(), reader.bytes_total()), (0, Some(total)));
    assert_eq!(outline(&mut reader, folder.path()), ["a.yaml:1", "b/z.JSON:1", "c.yml:1", "d.jsonl.gz:1"]);
    assert_eq!(reader.bytes_read(), total);
}

#[test]
fn a_linked_folder_is_read_once() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("a")).unwrap();
    fs::write(folder.path().join("a/pod.json"), POD).unwrap();
    std::os::unix::fs::symlink("a", folder.path().join("latest")).unwrap();
    assert_eq!(outline(&mut Reader::open([folder.path()]), folder.path()), ["a/pod.json:1"]);
}

#[test]
fn after_an_error_the_next_file_is_read() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("cut"), "{}\n{\"a\":").unwrap();
    fs::write(folder.path().join("whole"), "{}").unwrap();
    fs::create_dir(folder.path().join("empty")).unwrap();
    let mut reader = Reader::open(["cut", "missing", "empty", "whole"].map(|name| folder.path().join(name)));
    let expected = [
        "cut:1",
        "cut:2: the input is cut short: it ends in the middle of a value",
        "missing: cannot read it: No such file or directory (os error 2)",
        "empty: the folder holds no .yaml, .yml, .json, .jsonl or .ndjson file",
        "whole:1",
    ];
    assert_eq!(outline(&mut reader, folder.path()), expected);
}

#[test]
fn standard_input_has_no_known_size() {
    assert_eq!(Reader::open(["-"]).bytes_total(), None);
}
