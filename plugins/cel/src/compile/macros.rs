//! Expands the macros that are not in CEL's standard set.
//!
//! The interpreter's crate has them only for its generated parser, which is far larger than the one in use here.

use std::mem;

use cel::IdedExpr;
use cel::common::ast::{ComprehensionExpr, Expr, LiteralValue, MapExpr, operators};

use super::tree::{self, At, Problem};

/// `BIND(name, value, body)`, which the checker turns into the interpreter's own form.
pub const BIND: &str = "@bind";
/// The interpreter's method that sorts a list by a list of keys.
pub const SORT_BY_KEYS: &str = "@sortByAssociatedKeys";
/// The interpreter's function that adds to a map.
pub const MAP_INSERT: &str = "cel.@mapInsert";

/// The methods that are macros, with the numbers of arguments that each takes.
pub const MACROS: [(&str, &[usize]); 12] = [
    ("all", &[2, 3]),
    ("exists", &[2, 3]),
    ("existsOne", &[2, 3]),
    ("exists_one", &[2, 3]),
    ("filter", &[2]),
    ("map", &[2, 3]),
    ("optFlatMap", &[2]),
    ("optMap", &[2]),
    ("sortBy", &[2]),
    ("transformList", &[3, 4]),
    ("transformMap", &[3, 4]),
    ("transformMapEntry", &[3, 4]),
];

/// The interpreter recurses, and a chain such as `a + b + c` is as deep as it is long.
const MAX_DEPTH: usize = 100;
/// No expression can spell these two.
const RESULT: &str = "@result";
const TARGET: &str = "@target";

/// Returns how deeply [`BIND`]s nest afterwards, or more.
pub fn expand(expression: &mut IdedExpr) -> Result<usize, Problem> {
    expand_at(expression, 1)
}

fn expand_at(expression: &mut IdedExpr, depth: usize) -> Result<usize, Problem> {
    if depth > MAX_DEPTH {
        return Err(Problem::new(expression.id, format!("it exceeds the limit of {MAX_DEPTH} levels")));
    }
    let mut binds = 0;
    for child in tree::children(expression) {
        binds = binds.max(expand_at(child, depth + 1)?);
    }
    let at = At(expression.id);
    let Expr::Call(call) = &mut expression.expr else { return Ok(binds) };
    let name = call.func_name.as_str();
    let Some(target) = call.target.as_deref_mut() else {
        if name == "selects" {
            call.args.iter_mut().for_each(allow_absent);
        }
        return Ok(binds);
    };
    let is_macro = MACROS.iter().any(|(known, counts)| *known == name && counts.contains(&call.args.len()));
    let (expanded, added) = match (name, &mut call.args[..]) {
        ("bind", [variable, value, body]) if tree::ident(target) == Some("cel") => {
            (bind(at, &simple_name(variable)?, mem::take(value), mem::take(body)), 1)
        }
        ("optMap" | "optFlatMap", [variable, body]) => {
            let value = at.method(at.ident(TARGET), "value", Vec::new());
            let mapped = bind(at, &simple_name(variable)?, value, mem::take(body));
            let some = if name == "optMap" { at.call("optional.of", vec![mapped]) } else { mapped };
            (by_presence(at, mem::take(target), some, at.call("optional.none", Vec::new())), 2)
        }
        // As functions, they would work out an alternative that is not needed, and fail if that fails.
        ("or" | "orValue", [other]) if !tree::is_constant(other) => {
            let some = if name == "or" { at.ident(TARGET) } else { at.method(at.ident(TARGET), "value", Vec::new()) };
            (by_presence(at, mem::take(target), some, mem::take(other)), 1)
        }
        ("sortBy", [variable, key]) => {
            let keys = Fold::of("transformList", at, at.ident(RESULT), mem::take(key));
            let keys = keys.over(at, at.ident(TARGET), simple_name(variable)?, None);
            (bind(at, TARGET, mem::take(target), at.method(at.ident(TARGET), SORT_BY_KEYS, vec![keys])), 1)
        }
        (_, [first, second, filter @ .., body]) if is_macro => {
            let key = simple_name(first)?;
            let value = simple_name(second)?;
            if key == value {
                return Err(Problem::new(second.id, format!("both variables are named {key}")));
            }
            let mut fold = Fold::of(name, at, at.ident(&key), mem::take(body));
            if let [filter] = filter {
                fold.step = at.call(operators::CONDITIONAL, vec![mem::take(filter), fold.step, at.ident(RESULT)]);
            }
            (fold.over(at, mem::take(target), key, Some(value)), 0)
        }
        _ => return Ok(binds),
    };
    *expression = expanded;
    Ok(binds + added)
}

fn simple_name(variable: &IdedExpr) -> Result<String, Problem> {
    let name = tree::ident(variable).filter(|name| !name.starts_with('.'));
    name.map(str::to_owned).ok_or_else(|| Problem::new(variable.id, "a macro's variable must be a simple name"))
}

fn bind(at: At, name: &str, value: IdedExpr, body: IdedExpr) -> IdedExpr {
    at.call(BIND, vec![at.ident(name), value, body])
}

fn by_presence(at: At, optional: IdedExpr, some: IdedExpr, none: IdedExpr) -> IdedExpr {
    let has_value = at.method(at.ident(TARGET), "hasValue", Vec::new());
    bind(at, TARGET, optional, at.call(operators::CONDITIONAL, vec![has_value, some, none]))
}

/// Turns `a.b[c]` into `a.?b[?c]`.
fn allow_absent(expression: &mut IdedExpr) {
    let at = At(expression.id);
    match &mut expression.expr {
        Expr::Select(select) if !select.test => {
            allow_absent(&mut select.operand);
            let args = vec![mem::take(&mut *select.operand), at.text(mem::take(&mut select.field))];
            *expression = at.call(operators::OPT_SELECT, args);
        }
        Expr::Call(call)
            if [operators::INDEX, operators::OPT_INDEX, operators::OPT_SELECT].contains(&&*call.func_name) =>
        {
            call.args.iter_mut().take(1).for_each(allow_absent);
            if call.func_name == operators::INDEX {
                call.func_name = operators::OPT_INDEX.to_owned();
            }
        }
        _ => {}
    }
}

/// A loop that gathers [`RESULT`].
struct Fold {
    start: IdedExpr,
    goes_on: IdedExpr,
    step: IdedExpr,
    result: IdedExpr,
}

impl Fold {
    /// The loop of the two-variable macro `name`.
    fn of(name: &str, at: At, key: IdedExpr, body: IdedExpr) -> Self {
        let so_far = || at.ident(RESULT);
        let boolean = |value: bool| at.literal(LiteralValue::Boolean(value.into()));
        let number = |value: i64| at.literal(LiteralValue::Int(value.into()));
        let no_entries = || at.node(Expr::Map(MapExpr::default()));
        let to_the_end = |start, step| Self { start, goes_on: boolean(true), step, result: so_far() };
        match name {
            "all" => Self {
                goes_on: at.call(operators::NOT_STRICTLY_FALSE, vec![so_far()]),
                ..to_the_end(boolean(true), at.call(operators::LOGICAL_AND, vec![so_far(), body]))
            },
            "exists" => Self {
                goes_on: at.call(operators::NOT_STRICTLY_FALSE, vec![at.call(operators::LOGICAL_NOT, vec![so_far()])]),
                ..to_the_end(boolean(false), at.call(operators::LOGICAL_OR, vec![so_far(), body]))
            },
            "existsOne" | "exists_one" => {
                let one_more = at.call(operators::ADD, vec![so_far(), number(1)]);
                let count = to_the_end(number(0), at.call(operators::CONDITIONAL, vec![body, one_more, so_far()]));
                Self { result: at.call(operators::EQUALS, vec![so_far(), number(1)]), ..count }
            }
            "transformMap" => to_the_end(no_entries(), at.call(MAP_INSERT, vec![so_far(), key, body])),
            "transformMapEntry" => to_the_end(no_entries(), at.call(MAP_INSERT, vec![so_far(), body])),
            _ => to_the_end(at.list(Vec::new()), at.call(operators::ADD, vec![so_far(), at.list(vec![body])])),
        }
    }

    fn over(self, at: At, range: IdedExpr, first: String, second: Option<String>) -> IdedExpr {
        at.node(Expr::Comprehension(Box::new(ComprehensionExpr {
            iter_range: range,
            iter_var: first,
            iter_var2: second,
            accu_var: RESULT.to_owned(),
            accu_init: self.start,
            loop_cond: self.goes_on,
            loop_step: self.step,
            result: self.result,
        })))
    }
}
