//! The five commands of docs/children.md, from an empty folder to a live controller.

use std::fs;

use rewire_harness::Scratch;
use rewire_tests::{Cluster, assert_says};
use serde_json::{Value, json};

use super::{Family, wait_maps};
use crate::authors::{Section, run, test_and_build};

#[test]
fn the_guide_leads_from_an_empty_folder_to_a_live_controller() {
    let guide = Section::read("children.md", "From an empty folder to a live controller");
    let scratch = Scratch::new().unwrap();
    let plan = "rewire plan -c rewire.yaml objects.yaml";
    assert_says(guide.block("rewire new --reconciler mirror"), &[plan]);
    assert_says(&run(scratch.path(), &["new", "--reconciler", "mirror"]).stdout, &[plan]);
    let folder = scratch.path().join("mirror");
    test_and_build(&folder, "mirror", 300_000);
    let planned = run(&folder, &Vec::from_iter(plan.split(' ').skip(1)));
    assert_eq!((planned.code, planned.stdout.as_str()), (Some(1), guide.block("create ConfigMap")), "{planned:#?}");

    let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(folder.join("rewire.yaml")).unwrap()).unwrap();
    let source = &mut config["plugins"]["mirror"]["source"];
    *source = json!(folder.join(source.as_str().unwrap()));
    let family = Family::new();
    let _host = family.launch_config(&config).ready();
    let kubectl = |arguments: &[&str]| Cluster::collecting().plane.kubectl(arguments).unwrap();
    let [team_a, team_b] = ["team-a", "team-b"].map(|namespace| family.within(namespace));
    kubectl(&["apply", "-f", folder.join("objects.yaml").to_str().unwrap()]);
    wait_maps(&team_a, &["colours"]);
    wait_maps(&team_b, &["colours"]);
    kubectl(&["label", "namespace", "team-b", "mirror-"]);
    wait_maps(&team_b, &[""; 0]);
    kubectl(&["delete", "configmap", "colours", "--namespace=shared"]);
    wait_maps(&team_a, &[""; 0]);
}
