//! Refuses the names that an expression cannot have, and puts a variable in the place of each field that it names.

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use cel::{Context, ExecutionError, IdedExpr};

use crate::escapes::unescape;
use crate::field::{Field, Wanted};

const EVENT: [&str; 4] = ["kind", "initialList", "resync", "now"];
/// The interpreter recurses, and a chain such as `a + b + c` is as deep as it is long.
const MAX_DEPTH: usize = 100;

/// A name that means nothing, or no name where the whole expression is at fault.
pub struct Unknown {
    pub name: String,
    /// The text that comes right before it, where that tells it from its namesakes.
    pub after: &'static str,
    pub message: String,
}

pub struct Checker<'a> {
    /// Has the functions and types, and no variable.
    context: &'a Context<'a, 'a>,
    /// The variables of the macros that surround the present place.
    locals: Vec<String>,
    depth: usize,
    /// Each stands in the expression as the [`variable`] of its index.
    pub fields: Vec<Field>,
}

/// No expression can spell it.
pub fn variable(index: usize) -> String {
    format!("#{index}")
}

impl<'a> Checker<'a> {
    pub fn new(context: &'a Context<'a, 'a>) -> Self {
        Self { context, locals: Vec::new(), depth: 0, fields: Vec::new() }
    }

    pub fn visit(&mut self, expression: &mut IdedExpr) -> Result<(), Unknown> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("it exceeds the limit of {MAX_DEPTH} levels");
            return Err(Unknown { name: String::new(), after: "", message });
        }
        self.node(expression).inspect(|()| self.depth -= 1)
    }

    fn node(&mut self, expression: &mut IdedExpr) -> Result<(), Unknown> {
        if let Some(field) = Field::spelled_by(expression, &self.locals) {
            expression.expr = self.name(field);
            return Ok(());
        }
        match &mut expression.expr {
            Expr::Ident(name) if name == "event" || self.locals.contains(name) => Ok(()),
            Expr::Ident(name) => {
                let message = format!("no variable is named {name}; there are object, oldObject and event");
                let unknown = Unknown { name: name.clone(), after: "", message };
                if self.is_declared(&expression.expr) { Ok(()) } else { Err(unknown) }
            }
            Expr::Select(select) => {
                let of_event = matches!(self.global(&select.operand), Some("event"));
                if of_event && !EVENT.contains(&select.field.as_str()) {
                    let message = format!("event has no {}; it has {}", select.field, EVENT.join(", "));
                    return Err(Unknown { name: select.field.clone(), after: "event.", message });
                }
                select.field = unescape(&select.field);
                self.visit(&mut select.operand)
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.visit(element)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => self.visit(&mut entry.key).and_then(|()| self.visit(&mut entry.value)),
                EntryExpr::StructField(field) => self.visit(&mut field.value),
            }),
            Expr::Struct(message) => {
                let name = message.type_name.clone();
                Err(Unknown { message: format!("no type is named {name}"), name, after: "" })
            }
            Expr::Comprehension(each) => {
                self.visit(&mut each.iter_range)?;
                self.visit(&mut each.accu_init)?;
                let outer = self.locals.len();
                self.locals.extend([&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2).cloned());
                for part in [&mut each.loop_cond, &mut each.loop_step, &mut each.result] {
                    self.visit(part)?;
                }
                self.locals.truncate(outer);
                Ok(())
            }
            Expr::Literal(_) | Expr::Unspecified => Ok(()),
        }
    }

    fn call(&mut self, call: &mut CallExpr) -> Result<(), Unknown> {
        if self.compare_root_with_null(call) {
            return Ok(());
        }
        if let (operators::OPT_SELECT, [_, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }]) =
            (call.func_name.as_str(), &mut call.args[..])
        {
            *field = unescape(field.inner()).into();
        }
        // As in `optional.of(x)`, the target may be a part of the function's name.
        let prefix = call.target.as_deref().filter(|target| self.global(target).is_some());
        let qualified = prefix.is_some_and(|prefix| self.is_declared(&probe(call, Some(prefix.clone()))));
        let is_operator = !call.func_name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !qualified {
            if !is_operator && !self.is_declared(&probe(call, call.target.as_ref().map(|_| null()))) {
                let (what, after) = if call.target.is_some() { ("method", ".") } else { ("function", "") };
                let message = format!("no {what} is named {}", call.func_name);
                return Err(Unknown { name: call.func_name.clone(), after, message });
            }
            call.target.iter_mut().try_for_each(|target| self.visit(target))?;
        }
        call.args.iter_mut().try_for_each(|argument| self.visit(argument))
    }

    /// Turns `oldObject == null` into `PRESENT == false`, which fetches nothing.
    fn compare_root_with_null(&mut self, call: &mut CallExpr) -> bool {
        let (operators::EQUALS | operators::NOT_EQUALS, [left, right]) = (call.func_name.as_str(), &mut call.args[..])
        else {
            return false;
        };
        let (subject, other) = if left.expr == null().expr { (right, left) } else { (left, right) };
        match Field::spelled_by(subject, &self.locals) {
            Some(mut field) if field.is_root() && other.expr == null().expr => {
                field.wanted = Wanted::Presence;
                subject.expr = self.name(field);
                other.expr = Expr::Literal(LiteralValue::Boolean(false.into()));
                true
            }
            _ => false,
        }
    }

    fn name(&mut self, field: Field) -> Expr {
        let index = self.fields.iter().position(|known| *known == field).unwrap_or_else(|| {
            self.fields.push(field);
            self.fields.len() - 1
        });
        Expr::Ident(variable(index))
    }

    fn global<'e>(&self, expression: &'e IdedExpr) -> Option<&'e str> {
        match &expression.expr {
            Expr::Ident(name) if !self.locals.contains(name) => Some(name),
            _ => None,
        }
    }

    /// The interpreter has no checker and no list of its functions, so it is asked by trial.
    fn is_declared(&self, expr: &Expr) -> bool {
        !matches!(
            self.context.resolve(&IdedExpr { id: 0, expr: expr.clone() }),
            Err(ExecutionError::UndeclaredReference(_))
        )
    }
}

fn probe(call: &CallExpr, target: Option<IdedExpr>) -> Expr {
    let args = call.args.iter().map(|_| null()).collect();
    Expr::Call(CallExpr { func_name: call.func_name.clone(), target: target.map(Box::new), args })
}

fn null() -> IdedExpr {
    IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Null) }
}
