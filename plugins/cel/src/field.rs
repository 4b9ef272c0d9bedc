//! A part of the object or the old object that an expression names, such as `object.spec.replicas`.

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};
use cel::common::types::{CelBool, CelNull, CelOptional};
use cel::common::value::Val;
use kube_rewire_sdk::prelude::*;

use crate::escapes::{pointer_segment, unescape};
use crate::json;

const ROOTS: [&str; 2] = ["object", "oldObject"];

#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    old: bool,
    pub pointer: String,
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

/// A selection, or an index that is written out.
pub struct Step {
    pub key: String,
    pub is_number: bool,
    pub spelling: String,
    pub wanted: Wanted,
}

impl Step {
    /// The last step of `expression`, and what it is taken from.
    pub fn last_of(expression: &IdedExpr) -> Option<(&IdedExpr, Self)> {
        match &expression.expr {
            Expr::Select(select) => {
                let wanted = if select.test { Wanted::Presence } else { Wanted::Value };
                let spelling = format!(".{}", select.field);
                Some((&select.operand, Self { key: unescape(&select.field), is_number: false, spelling, wanted }))
            }
            Expr::Call(call) => {
                let wanted = match call.func_name.as_str() {
                    operators::INDEX => Wanted::Value,
                    operators::OPT_INDEX | operators::OPT_SELECT => Wanted::Optional,
                    _ => return None,
                };
                let [parent, IdedExpr { expr: Expr::Literal(index), .. }] = &call.args[..] else { return None };
                let (key, spelling) = match index {
                    LiteralValue::String(key) if call.func_name == operators::OPT_SELECT => {
                        (unescape(key.inner()), format!(".?{}", key.inner()))
                    }
                    LiteralValue::String(key) => (key.inner().to_owned(), format!("[{:?}]", key.inner())),
                    LiteralValue::Int(index) => (index.inner().to_string(), format!("[{}]", index.inner())),
                    _ => return None,
                };
                Some((parent, Self { key, is_number: matches!(index, LiteralValue::Int(_)), spelling, wanted }))
            }
            _ => None,
        }
    }

    /// Whether a path can have this step. It has no way to spell the key `*`.
    pub fn fits_a_path(&self) -> bool {
        self.key != "*"
    }
}

impl Field {
    /// The field that all of `expression` spells with constant steps. A local variable hides the root of its name.
    pub fn spelled_by(expression: &IdedExpr, is_local: &dyn Fn(&str) -> bool) -> Option<Self> {
        if let Expr::Ident(name) = &expression.expr {
            let root = Self {
                old: name == "oldObject",
                pointer: String::new(),
                spelling: name.clone(),
                wanted: Wanted::Value,
            };
            return (ROOTS.contains(&name.as_str()) && !is_local(name)).then_some(root);
        }
        let (parent, step) = Step::last_of(expression).filter(|(_, step)| step.fits_a_path())?;
        let mut field = Self::spelled_by(parent, is_local).filter(|field| field.wanted != Wanted::Presence)?;
        field.pointer += &pointer_segment(&step.key);
        field.spelling += &step.spelling;
        if step.wanted != Wanted::Value {
            field.wanted = step.wanted;
        }
        Some(field)
    }

    pub fn is_root(&self) -> bool {
        self.pointer.is_empty()
    }

    /// None where a value is wanted and absent, which is an error only if the expression gets that far.
    pub fn fetch(&self, event: &Event) -> Result<Option<Box<dyn Val>>> {
        let object = if self.old { event.old() } else { Some(event.object()) };
        let value = || object.map_or(Ok(None), |object| object.field(&self.pointer)).map(|it| it.map(json::to_cel));
        Ok(match self.wanted {
            Wanted::Value if self.is_root() => Some(value()?.unwrap_or_else(|| Box::new(CelNull))),
            Wanted::Value => value()?,
            Wanted::Optional => Some(Box::new(value()?.map_or_else(CelOptional::none, CelOptional::of))),
            Wanted::Presence => {
                let is_present = object.is_some_and(|object| self.is_root() || object.json(&self.pointer).is_some());
                Some(Box::new(CelBool::from(is_present)))
            }
        })
    }
}

/// The message for a field that was read and is not there.
pub fn absent(spelling: &str) -> String {
    format!("{spelling} is absent; guard it with has() or .?")
}
