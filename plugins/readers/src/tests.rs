use kube_rewire_sdk::testing::{Host, TestEvent, json};

use super::*;

#[test]
fn the_keys_are_the_readers_and_not_the_object() {
    let plugin = Host::new().mapper::<Readers>(json!({})).unwrap();
    let event = TestEvent::create(json!({"metadata": {"namespace": "a", "name": "conf"}}));
    assert_eq!(plugin.keys(&event).unwrap(), [""; 0]);
    assert_eq!(plugin.keys(&event.read_by([Request::namespaced("a", "shop")])).unwrap(), ["a/shop"]);
}
