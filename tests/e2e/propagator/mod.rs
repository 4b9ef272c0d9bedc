//! `examples/policy-propagator` on both its wirings, against a computation from scratch.

mod audit;
mod running;
mod soak;
mod swaps;
mod wiring;
mod world;

use serde_json::Value;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
