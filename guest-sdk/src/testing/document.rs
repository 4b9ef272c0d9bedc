//! The contract's `object`, over a decoded value.

use std::sync::Arc;

use serde_json::{Number, Value};

use super::call;
use crate::syntax::path::{self, Stars};

#[derive(Clone, Debug)]
pub(crate) struct Document(Arc<Value>);

impl Document {
    pub(super) fn new(value: Value) -> Self {
        Self(Arc::new(value))
    }

    pub(crate) fn api_version(&self) -> String {
        text(&self.0["apiVersion"]).unwrap_or_default()
    }

    pub(crate) fn kind(&self) -> String {
        text(&self.0["kind"]).unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> Option<String> {
        text(self.metadata("namespace")).filter(|namespace| !namespace.is_empty())
    }

    pub(crate) fn name(&self) -> String {
        text(self.metadata("name")).unwrap_or_default()
    }

    pub(crate) fn uid(&self) -> String {
        text(self.metadata("uid")).unwrap_or_default()
    }

    pub(crate) fn resource_version(&self) -> String {
        text(self.metadata("resourceVersion")).unwrap_or_default()
    }

    pub(crate) fn generation(&self) -> Option<i64> {
        self.metadata("generation").as_i64()
    }

    pub(crate) fn deleting(&self) -> bool {
        !self.metadata("deletionTimestamp").is_null()
    }

    pub(crate) fn label(&self, key: &str) -> Option<String> {
        text(&self.metadata("labels")[key])
    }

    pub(crate) fn annotation(&self, key: &str) -> Option<String> {
        text(&self.metadata("annotations")[key])
    }

    pub(crate) fn field(&self, path: &str) -> Option<Vec<u8>> {
        self.at(path).map(|value| value.to_string().into_bytes())
    }

    pub(crate) fn strings(&self, path: &str) -> Vec<String> {
        if let Err(fault) = path::check(path, Stars::Allowed) {
            call::fail(fault);
        }
        self.values(path).into_iter().filter_map(text).collect()
    }

    /// Every value at a well-formed path.
    pub(super) fn values(&self, path: &str) -> Vec<&Value> {
        path::values(&self.0, path)
    }

    /// Whether `other` has another value at `path`.
    pub(super) fn differs(&self, other: &Self, path: &str) -> bool {
        !same(self.at(path).unwrap_or(&Value::Null), other.at(path).unwrap_or(&Value::Null))
    }

    fn at(&self, path: &str) -> Option<&Value> {
        path::check(path, Stars::Refused).map_err(call::fail).ok()?;
        self.0.pointer(path)
    }

    fn metadata(&self, key: &str) -> &Value {
        &self.0["metadata"][key]
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => same_number(a, b),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Integers compare exactly, since a float cannot tell large neighbours apart.
fn same_number(a: &Number, b: &Number) -> bool {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => a == b,
        _ => a.as_f64() == b.as_f64(),
    }
}
