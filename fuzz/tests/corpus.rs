//! The fuzzer's seeds, and every input with which it ever found a fault.

use std::fs;

#[test]
fn each_target_holds_on_its_corpus() {
    for (name, target) in rewire_fuzz::TARGETS {
        let files: Vec<_> = fs::read_dir(format!("{}/corpus/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap().collect();
        assert!(!files.is_empty(), "{name} has no corpus");
        for path in files.into_iter().map(|entry| entry.unwrap().path()) {
            println!("{}", path.display());
            target(&fs::read(path).unwrap());
        }
    }
}
