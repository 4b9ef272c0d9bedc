//! Builds and walks the tree of an expression.

use std::fmt::Display;

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, ListExpr, LiteralValue};

/// What is wrong at one node.
#[derive(Clone)]
pub struct Problem {
    pub id: u64,
    pub message: String,
}

impl Problem {
    pub fn new(id: u64, message: impl Display) -> Self {
        Self { id, message: message.to_string() }
    }
}

/// Makes nodes that have the place of the node that they stand for.
#[derive(Clone, Copy)]
pub struct At(pub u64);

impl At {
    pub fn node(self, expr: Expr) -> IdedExpr {
        IdedExpr { id: self.0, expr }
    }

    pub fn ident(self, name: &str) -> IdedExpr {
        self.node(Expr::Ident(name.to_owned()))
    }

    pub fn literal(self, value: LiteralValue) -> IdedExpr {
        self.node(Expr::Literal(value))
    }

    pub fn text(self, text: String) -> IdedExpr {
        self.literal(LiteralValue::String(text.into()))
    }

    pub fn list(self, elements: Vec<IdedExpr>) -> IdedExpr {
        self.node(Expr::List(ListExpr::new(elements)))
    }

    pub fn call(self, function: &str, args: Vec<IdedExpr>) -> IdedExpr {
        self.node(Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args }))
    }

    pub fn method(self, target: IdedExpr, method: &str, args: Vec<IdedExpr>) -> IdedExpr {
        self.node(Expr::Call(CallExpr { func_name: method.to_owned(), target: Some(Box::new(target)), args }))
    }
}

pub fn ident(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Ident(name) => Some(name),
        _ => None,
    }
}

pub fn text(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

pub fn is_null(expression: &IdedExpr) -> bool {
    matches!(expression.expr, Expr::Literal(LiteralValue::Null))
}

/// The keys and values of a map that is written out.
pub fn entries(expression: &IdedExpr) -> Option<impl Iterator<Item = (&IdedExpr, &IdedExpr)>> {
    let Expr::Map(map) = &expression.expr else { return None };
    Some(map.entries.iter().filter_map(|entry| match &entry.expr {
        EntryExpr::MapEntry(entry) => Some((&entry.key, &entry.value)),
        EntryExpr::StructField(_) => None,
    }))
}

/// Whether it is made of literals alone.
pub fn is_constant(expression: &IdedExpr) -> bool {
    match &expression.expr {
        Expr::Literal(_) => true,
        Expr::List(list) => list.elements.iter().all(is_constant),
        _ => entries(expression).is_some_and(|mut all| all.all(|(key, value)| is_constant(key) && is_constant(value))),
    }
}

/// A call's target comes ahead of its arguments.
pub fn children(expression: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut expression.expr {
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Comprehension(each) => {
            vec![&mut each.iter_range, &mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => Vec::new(),
    }
}
