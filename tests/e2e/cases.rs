//! Each folder of `tests/cases`, and of `tests/cases/cookbook`, is a configuration, a recording, and the output that
//! `replay` must give.
//!
//! Only the keys that an expected line has are compared, and `why` is a comment. The lines of one watch are compared
//! in order, and the requests of one line in any order.

use std::collections::BTreeMap;
use std::fs;

use rewire_harness::repository;
use rewire_tests::{Finished, rewire};
use serde_json::Value;

fn by_watch(lines: Vec<Value>) -> BTreeMap<String, Vec<Value>> {
    let mut watches = BTreeMap::<_, Vec<_>>::new();
    for line in lines {
        watches.entry(format!("{}/{}", line["controller"], line["watch"])).or_default().push(line);
    }
    watches
}

fn agrees(want: &Value, got: &Value) -> bool {
    match (want, got) {
        (Value::Object(want), Value::Object(_)) => {
            want.iter().all(|(key, want)| key == "why" || agrees(want, &got[key]))
        }
        (Value::Array(want), Value::Array(got)) => {
            want.len() == got.len() && want.iter().all(|want| got.iter().any(|got| agrees(want, got)))
        }
        _ => want == got,
    }
}

fn check(case: &str) {
    let folder = repository().join("tests/cases").join(case);
    let run = Finished::run(rewire().current_dir(&folder).args([
        "replay",
        "-c",
        "rewire.yaml",
        "-o",
        "json",
        "events.jsonl",
    ]));
    assert_eq!(run.code, Some(0), "{}", run.stderr);

    let expected = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
    let want = by_watch(expected.lines().map(|line| serde_json::from_str(line).unwrap()).collect());
    let got = by_watch(run.json());
    assert_eq!(Vec::from_iter(got.keys()), Vec::from_iter(want.keys()), "the watches of {case}");
    for (watch, want) in &want {
        for (number, (want, got)) in want.iter().zip(&got[watch]).enumerate() {
            assert!(agrees(want, got), "{case}: {watch}, event {}\nwant {want}\ngot  {got}", number + 1);
        }
        assert_eq!(got[watch].len(), want.len(), "the number of events of {watch} in {case}");
    }
}

#[test]
fn owners_and_references_are_followed() {
    check("owners-and-references");
}

#[test]
fn a_decision_wakes_the_sets_bound_to_its_placement() {
    check("placement-decision");
}

#[test]
fn a_set_wakes_the_policies_that_joined_or_left() {
    check("policyset-diff");
}

#[test]
fn a_predicate_sees_only_its_own_watch() {
    check("predicate-scope");
}

#[test]
fn scans_come_due_by_predicate_and_by_timer() {
    check("rescan");
}

/// The YAML of each section of the cookbook, by the section's anchor.
fn recipes() -> BTreeMap<String, String> {
    let page = fs::read_to_string(repository().join("docs/cookbook.md")).unwrap();
    let recipe = |section: &str| {
        let title = section.lines().next().unwrap();
        let blocks: Vec<_> = section.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
        (title.to_lowercase().replace(' ', "-"), blocks.concat())
    };
    page.split("\n## ").skip(1).map(recipe).collect()
}

#[test]
fn the_cookbook_shows_exactly_the_configurations_of_its_cases() {
    let case = |folder: fs::DirEntry| {
        (folder.file_name().into_string().unwrap(), fs::read_to_string(folder.path().join("rewire.yaml")).unwrap())
    };
    let folders = fs::read_dir(repository().join("tests/cases/cookbook")).unwrap();
    assert_eq!(recipes(), folders.map(Result::unwrap).map(case).collect());
}

#[test]
fn each_recipe_of_the_cookbook_wakes_what_it_should_and_draws_no_warning() {
    for recipe in recipes().keys() {
        check(&format!("cookbook/{recipe}"));
        let folder = repository().join("tests/cases/cookbook").join(recipe);
        let checked = Finished::run(rewire().current_dir(folder).args(["check", "-crewire.yaml", "-ojson"]));
        assert_eq!(checked.json()[0]["warnings"], Value::Array(Vec::new()), "{recipe}");
    }
}

#[test]
fn the_demo_story_replays_as_a_table() {
    let folder = repository().join("examples/demo");
    let run = Finished::run(rewire().current_dir(folder).args(["replay", "-c", "rewire.yaml", "story.jsonl"]));
    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let has_row = |words: &[&str]| run.stdout.lines().any(|row| words.iter().all(|word| row.contains(word)));
    assert!(has_row(&["update", "baseline", "disk-encryption", "image-signing"]), "{}", run.stdout);
    assert!(has_row(&["update", "baseline", "generation-changed"]), "{}", run.stdout);
}
