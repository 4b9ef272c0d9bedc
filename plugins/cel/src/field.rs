//! A part of the object or the old object that an expression names, such as `object.spec.replicas`.

use std::collections::HashMap;
use std::sync::Arc;

use cel::common::ast::{Expr, LiteralValue, operators};
use cel::objects::OptionalValue;
use cel::{IdedExpr, Value};
use kube_rewire_sdk::prelude::*;

use crate::escapes::unescape;

pub const ROOTS: [&str; 2] = ["object", "oldObject"];

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    old: bool,
    pointer: String,
    /// As the expression has it, for messages.
    pub spelling: String,
    pub wanted: Wanted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wanted {
    Value,
    /// After `.?` or `[?…]`.
    Optional,
    /// In `has(…)`, and in a comparison of a root with null.
    Presence,
}

impl Field {
    /// The field that all of `expression` spells with constant steps. `locals` hide the roots of their names.
    pub fn spelled_by(expression: &IdedExpr, locals: &[String]) -> Option<Self> {
        match &expression.expr {
            Expr::Ident(name) if ROOTS.contains(&name.as_str()) && !locals.contains(name) => Some(Self {
                old: name == "oldObject",
                pointer: String::new(),
                spelling: name.clone(),
                wanted: Wanted::Value,
            }),
            Expr::Select(select) => {
                let wanted = if select.test { Wanted::Presence } else { Wanted::Value };
                let parent = Self::spelled_by(&select.operand, locals)?;
                parent.step(&unescape(&select.field), &format!(".{}", select.field), wanted)
            }
            Expr::Call(call) => {
                let wanted = match call.func_name.as_str() {
                    operators::INDEX => Wanted::Value,
                    operators::OPT_INDEX | operators::OPT_SELECT => Wanted::Optional,
                    _ => return None,
                };
                let [parent, IdedExpr { expr: Expr::Literal(index), .. }] = &call.args[..] else { return None };
                let (segment, spelling) = match index {
                    LiteralValue::String(key) if call.func_name == operators::OPT_SELECT => {
                        (unescape(key.inner()), format!(".?{}", key.inner()))
                    }
                    LiteralValue::String(key) => (key.inner().to_owned(), format!("[{:?}]", key.inner())),
                    LiteralValue::Int(index) => (index.inner().to_string(), format!("[{}]", index.inner())),
                    _ => return None,
                };
                Self::spelled_by(parent, locals)?.step(&segment, &spelling, wanted)
            }
            _ => None,
        }
    }

    fn step(mut self, segment: &str, spelling: &str, wanted: Wanted) -> Option<Self> {
        // A path has no way to spell the key `*`.
        if segment == "*" || self.wanted == Wanted::Presence {
            return None;
        }
        self.pointer += &format!("/{}", segment.replace('~', "~0").replace('/', "~1"));
        self.spelling += spelling;
        if wanted != Wanted::Value {
            self.wanted = wanted;
        }
        Some(self)
    }

    pub fn is_root(&self) -> bool {
        self.pointer.is_empty()
    }

    /// None where a value is wanted and absent, which is an error only if the expression gets that far.
    pub fn fetch(&self, event: &Event) -> Result<Option<Value>> {
        let object = if self.old { event.old() } else { Some(event.object()) };
        let value = || object.map_or(Ok(None), |object| object.field(&self.pointer)).map(|json| json.map(convert));
        Ok(match self.wanted {
            Wanted::Value if self.is_root() => Some(value()?.unwrap_or(Value::Null)),
            Wanted::Value => value()?,
            Wanted::Optional => {
                Some(Value::Opaque(Arc::new(value()?.map_or_else(OptionalValue::none, OptionalValue::of))))
            }
            Wanted::Presence => {
                Some(Value::Bool(object.is_some_and(|object| self.is_root() || object.json(&self.pointer).is_some())))
            }
        })
    }
}

/// A whole number is CEL's `int` wherever it fits, so that it adds to a literal.
fn convert(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => (number.as_i64().map(Value::Int))
            .or_else(|| number.as_u64().map(Value::UInt))
            .unwrap_or_else(|| Value::Float(number.as_f64().unwrap_or(f64::NAN))),
        Json::String(text) => text.into(),
        Json::Array(elements) => elements.into_iter().map(convert).collect::<Vec<_>>().into(),
        Json::Object(members) => {
            members.into_iter().map(|(key, value)| (key, convert(value))).collect::<HashMap<_, _>>().into()
        }
    }
}
