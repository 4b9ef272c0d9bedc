//! Tests that take long at their full size. They run short, unless `cargo xtask soak` runs them.

use std::time::{Duration, Instant};

use rewire_tests::kinds::CONFIG_MAP;
use rewire_tests::proxy::{Fault, Request};
use rewire_tests::{Cluster, Proxy, Scene, names, sized};
use serde_json::json;

#[test]
fn while_the_server_answers_500_backoff_grows_with_jitter_and_then_all_converges() {
    const INFORMERS: usize = 8;
    // With half-length delays, the pauses between nine tries still add up to a minute.
    let tries = sized(5, 9);
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let selector = |number: usize| format!("!unused-{number}");
    let controllers = (0..INFORMERS).map(|number| {
        let watch = scene.watch_with(CONFIG_MAP, json!({"labelSelector": selector(number)}));
        json!({"name": format!("c{number}"), "for": watch})
    });
    let _host = scene.launch(controllers).kubeconfig(proxy.kubeconfig()).ready();
    proxy.wait_open_watches(CONFIG_MAP, INFORMERS);

    let start = Instant::now();
    let failing = proxy.inject(Fault::Status(500), |_| true);
    proxy.cut_watches(CONFIG_MAP);
    scene.create(CONFIG_MAP, "meanwhile", json!({}));
    let mut last_pauses = Vec::<Duration>::new();
    for number in 0..INFORMERS {
        let is_retry =
            |request: &Request| request.at > start && request.query.get("labelSelector") == Some(&selector(number));
        // One wait for each try, since all of them together take longer than a wait may.
        (1..tries).for_each(|count| drop(proxy.wait_requests(count, is_retry)));
        let requests = proxy.wait_requests(tries, is_retry);
        let pauses: Vec<_> = requests[..tries].windows(2).map(|pair| pair[1].at - pair[0].at).collect();
        for (doublings, pause) in pauses.iter().enumerate() {
            let nominal = Duration::from_millis(500 << doublings).min(Duration::from_secs(30));
            assert!(*pause >= nominal / 2, "the pauses do not grow: {pauses:?}");
        }
        last_pauses.extend(pauses.last());
    }
    let spread = *last_pauses.iter().max().unwrap() - *last_pauses.iter().min().unwrap();
    assert!(spread > Duration::from_millis(50), "the informers retry in step: {last_pauses:?}");

    drop(failing);
    assert_eq!(names(&scene.reconciler.take(INFORMERS)), ["meanwhile"; INFORMERS]);
}

#[cfg(target_os = "linux")]
#[test]
fn five_relists_keep_peak_memory_near_the_cache() {
    const OBJECT_BYTES: usize = 10_000;
    let (scene, proxy) = (Scene::shared(), Proxy::to(Cluster::shared()));
    let objects = rewire_tests::objects::numbered("object", sized(2_000, 20_000));
    let cache = objects.len() * OBJECT_BYTES;
    // The same number of pages at both sizes.
    proxy.set_page_size(objects.len() / 40);
    let deletes = json!({"predicates": [{"plugin": "event-kind", "settings": {"kinds": ["delete"]}}]});
    let controller = json!({"for": scene.watch_with(CONFIG_MAP, deletes)});
    let start = || scene.launch([controller.clone()]).kubeconfig(proxy.kubeconfig()).ready();

    // The first start may have to compile the plugins, which takes memory that later ones do not need.
    drop(start());
    let empty = start().peak_memory();
    scene.create_all(CONFIG_MAP, &objects, &json!({"data": {"filling": "x".repeat(OBJECT_BYTES)}}));
    let host = start();
    for name in &objects[..5] {
        // A watch that delivers resets the backoff, which would else reach 30 s.
        let nudge = scene.fresh_name("nudge");
        scene.create(CONFIG_MAP, &nudge, json!({}));
        scene.delete(CONFIG_MAP, &nudge);
        assert_eq!(names(&scene.reconciler.take(1)), [&nudge]);
        // Only a list that is complete finds a delete.
        let _gone = proxy.lose_history(CONFIG_MAP, Fault::InStream(410), || scene.delete(CONFIG_MAP, name));
        assert_eq!(names(&scene.reconciler.take(1)), [name]);
    }

    let added = host.peak_memory().saturating_sub(empty);
    println!("{} objects hold {cache} bytes; the host's peak grew by {added}", objects.len());
    assert!(added <= cache * 3 / 2, "a cache of {cache} bytes took {added}");
}
