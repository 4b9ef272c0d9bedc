//! Rewrites the steps that do not start from `object` or `oldObject`.

use std::mem;

use cel::IdedExpr;
use cel::common::ast::{Expr, LiteralValue, operators};

use super::tree::{self, At};
use crate::escapes::{pointer_segment, unescape};
use crate::field::{Step, Wanted};
use crate::library::paths::{HAS, OPTIONAL, VALUE};

/// Whether it is a path from a cached object, to which a step can be added.
pub fn is_path(expression: &IdedExpr) -> bool {
    matches!(&expression.expr, Expr::Call(call) if [VALUE, OPTIONAL].contains(&call.func_name.as_str()))
}

/// How a message names the value at which a path starts.
pub fn spell_start(start: &IdedExpr) -> String {
    match &start.expr {
        Expr::Ident(name) => name.clone(),
        Expr::Call(call) if call.target.as_deref().and_then(tree::ident) == Some("cache") => {
            format!("cache.{}(…)", call.func_name)
        }
        _ => "(…)".to_owned(),
    }
}

/// Adds a step to a path from a cached object. If `parent` is no path yet, one starts there, spelled `start`.
pub fn extend_path(at: At, parent: IdedExpr, start: String, step: &Step) -> IdedExpr {
    let mut path =
        if is_path(&parent) { parent } else { at.call(VALUE, vec![parent, at.text(String::new()), at.text(start)]) };
    if let Expr::Call(call) = &mut path.expr {
        for (text, more) in call.args[1..].iter_mut().zip([&pointer_segment(&step.key), &step.spelling]) {
            *text = at.text(format!("{}{more}", tree::text(&mem::take(text)).unwrap_or_default()));
        }
        match step.wanted {
            Wanted::Value => {}
            Wanted::Optional => call.func_name = OPTIONAL.to_owned(),
            Wanted::Presence => call.func_name = HAS.to_owned(),
        }
    }
    path
}

pub fn unescape_field(step: &mut IdedExpr) {
    match &mut step.expr {
        Expr::Select(select) => select.field = unescape(&select.field),
        Expr::Call(call) if call.func_name == operators::OPT_SELECT => {
            if let [_, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }] = &mut call.args[..] {
                *field = unescape(field.inner()).into();
            }
        }
        _ => {}
    }
}
