//! Resolves an expression's names, and puts a variable in the place of each field that it names and of each read.

use std::mem;
use std::sync::Arc;

use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, LiteralValue, operators};
use cel::{Context, Env, IdedExpr};

use super::flow::{Fate, Flow, Origin};
use super::literals::Literals;
use super::macros::{BIND, MAP_INSERT};
use super::tree::{self, At, Problem};
use super::{names, steps};
use crate::cache::Read;
use crate::field::{Field, Step, Wanted};
use crate::projection::Need;

const EVENT: [&str; 4] = ["kind", "initialList", "resync", "now"];
/// Each conditional can double the flows of a value. Beyond this many, the value counts as used.
const MAX_FLOWS: usize = 64;

/// What an expression takes from the host, and asks of it.
#[derive(Default)]
pub struct Uses {
    /// Each stands in the expression as the [`field_variable`] of its index.
    pub fields: Vec<Field>,
    /// Each stands in the expression as the [`read_variable`] of its index.
    pub reads: Vec<Read>,
    /// Whether a request that is written out has `after`.
    pub delays: bool,
}

/// No expression can spell it.
pub fn field_variable(index: usize) -> String {
    format!("#{index}")
}

pub fn read_variable(index: usize) -> String {
    format!("#read{index}")
}

/// `binds` is at least how deeply binds nest in the expression.
pub fn check(expression: &mut IdedExpr, env: &Arc<Env>, binds: usize) -> Result<Uses, Problem> {
    let literals = Literals(Context::with_env(env.clone()));
    let mut checker =
        Checker { env, literals, locals: Vec::new(), free_slots: binds, maps: Vec::new(), uses: Uses::default() };
    let result = checker.visit(expression)?;
    for flow in &result {
        if let Flow { origin: Origin::Map(index), lists: 1 } = flow {
            checker.uses.delays |= checker.maps[*index].as_ref().map_err(Problem::clone)?;
        }
    }
    checker.apply(result, |_| Fate::Used);
    Ok(checker.uses)
}

type Checked = Result<Vec<Flow>, Problem>;

struct Checker<'a> {
    env: &'a Env,
    literals: Literals<'a>,
    /// The variables of the macros that surround the present place.
    locals: Vec<Local>,
    /// The slots below this are free for binds within the present place.
    free_slots: usize,
    /// What each map that is written out would be as a request: wrong, or with or without a delay.
    maps: Vec<Result<bool, Problem>>,
    uses: Uses,
}

struct Local {
    name: String,
    /// The name by which the interpreter knows it.
    variable: String,
    flows: Vec<Flow>,
}

impl Checker<'_> {
    fn visit(&mut self, expression: &mut IdedExpr) -> Checked {
        let flows = self.node(expression)?;
        flows.iter().for_each(|flow| self.need(flow, Need::Presence));
        Ok(if flows.len() > MAX_FLOWS { self.apply(flows, |_| Fate::Used) } else { flows })
    }

    fn node(&mut self, expression: &mut IdedExpr) -> Checked {
        let id = expression.id;
        if let Some(field) = self.field(expression) {
            expression.expr = self.name(field);
            return Ok(Vec::new());
        }
        if self.is_type(expression) {
            return Ok(Vec::new());
        }
        if let Some((_, step)) = Step::last_of(expression) {
            return self.step(expression, step);
        }
        match &mut expression.expr {
            Expr::Ident(name) => self.variable(name).map_err(|message| Problem::new(id, message)),
            Expr::Call(call) if call.func_name == BIND => self.bind(At(id), call),
            Expr::Call(call) => self.call(At(id), call),
            Expr::Comprehension(each) => self.comprehension(each),
            Expr::Struct(message) => Err(Problem::new(id, format!("no type is named {}", message.type_name))),
            Expr::Map(_) => {
                self.visit_children(expression, |_| Fate::Used)?;
                self.maps.push(self.literals.check_request(expression));
                Ok(vec![Flow { origin: Origin::Map(self.maps.len() - 1), lists: 0 }])
            }
            _ => self.visit_children(expression, |flow| Fate::Carried(flow.lists + 1)),
        }
    }

    fn visit_children(&mut self, expression: &mut IdedExpr, fate: fn(&Flow) -> Fate) -> Checked {
        let mut flows = Vec::new();
        for child in tree::children(expression) {
            flows.extend(self.visit(child)?);
        }
        Ok(self.apply(flows, fate))
    }

    fn variable(&self, name: &mut String) -> Result<Vec<Flow>, String> {
        match self.local(name) {
            Some(local) => {
                name.clone_from(&local.variable);
                Ok(local.flows.clone())
            }
            None if name == "event" => Ok(Vec::new()),
            None if name == "cache" => Err("cache has only the functions get and find".to_owned()),
            None => Err(format!("no variable is named {name}; there are object, oldObject and event")),
        }
    }

    /// A step that does not start from `object` or `oldObject`.
    fn step(&mut self, expression: &mut IdedExpr, step: Step) -> Checked {
        let at = At(expression.id);
        let is_selection = matches!(expression.expr, Expr::Select(_));
        let parent = tree::children(expression).swap_remove(0);
        if is_selection && self.global(parent) == Some("event") && !EVENT.contains(&&*step.key) {
            return Err(Problem::new(at.0, format!("event has no {}; it has {}", step.key, EVENT.join(", "))));
        }
        let start = steps::spell_start(parent);
        // Whether a parent is there does not matter on the way to its member, so this is not a visit.
        let flows = self.node(parent)?;
        if steps::is_path(parent) || flows.iter().any(Flow::is_cached_object) {
            *expression = steps::extend_path(at, mem::take(parent), start, &step);
        } else {
            steps::unescape_field(expression);
        }
        let mut below = Vec::new();
        for mut flow in flows {
            match &mut flow.origin {
                Origin::Read { path, .. } if flow.lists == 0 && !step.is_number && step.fits_a_path() => {
                    path.push(step.key.clone());
                    below.push(flow);
                }
                _ => below.extend(self.apply(vec![flow], Flow::as_element)),
            }
        }
        if step.wanted == Wanted::Presence {
            below.drain(..).for_each(|flow| self.need(&flow, Need::Presence));
        }
        Ok(below)
    }

    /// The interpreter works out a slot of a block when it is first read, as cel-go does a bound value. A block passes
    /// the slots beyond its own on to the blocks around it, so an outer bind takes a higher slot.
    fn bind(&mut self, at: At, call: &mut CallExpr) -> Checked {
        let [name, value, body] = &mut call.args[..] else { return Ok(Vec::new()) };
        self.free_slots -= 1;
        let slot = self.free_slots;
        let flows = self.visit(value)?;
        let name = tree::ident(name).unwrap_or_default().to_owned();
        self.locals.push(Local { name, variable: format!("@index{slot}"), flows });
        let flows = self.visit(body)?;
        self.locals.pop();
        self.free_slots += 1;
        let mut slots = vec![at.literal(LiteralValue::Null); slot];
        slots.push(mem::take(value));
        *call =
            CallExpr { func_name: "cel.@block".to_owned(), target: None, args: vec![at.list(slots), mem::take(body)] };
        Ok(flows)
    }

    /// Only macros make these, and they only add to what they gather, so that carries nothing into a step.
    fn comprehension(&mut self, each: &mut ComprehensionExpr) -> Checked {
        let range = self.visit(&mut each.iter_range)?;
        let elements = self.apply(range, Flow::as_element);
        self.visit(&mut each.accu_init)?;
        let outer = self.locals.len();
        self.locals.push(Local { name: each.accu_var.clone(), variable: each.accu_var.clone(), flows: Vec::new() });
        for variable in [&mut each.iter_var].into_iter().chain(&mut each.iter_var2) {
            // Under its own name, the interpreter would take a variable such as `sets` for the library.
            let name = mem::replace(variable, format!("${variable}"));
            self.locals.push(Local { name, variable: variable.clone(), flows: Vec::new() });
        }
        if let Some(element) = self.locals.last_mut() {
            element.flows = elements;
        }
        self.visit(&mut each.loop_cond)?;
        let gathered = self.visit(&mut each.loop_step)?;
        self.visit(&mut each.result)?;
        self.locals.truncate(outer);
        Ok(gathered)
    }

    fn call(&mut self, at: At, call: &mut CallExpr) -> Checked {
        if self.compare_root_with_null(call) {
            return Ok(Vec::new());
        }
        // As in `optional.of(x)`, the target may be a part of the function's name.
        let prefix = call.target.as_deref().and_then(|target| self.global(target));
        let qualified = prefix.map(|prefix| format!("{prefix}.{}", call.func_name));
        if let Some(name) = qualified.filter(|name| prefix == Some("cache") || names::is_function(self.env, name)) {
            call.func_name = name;
            call.target = None;
        }
        let name = call.func_name.clone();
        let is_operator = name == MAP_INSERT || !name.starts_with(|c: char| c.is_ascii_alphabetic());
        if !is_operator {
            names::check_call(self.env, &name, call.target.is_some(), call.args.len())
                .map_err(|message| Problem::new(at.0, message))?;
        }
        let mut operands = Vec::new();
        for operand in call.target.as_deref_mut().into_iter().chain(&mut call.args) {
            operands.push(self.visit(operand)?);
        }
        self.literals.check_call(&name, call)?;
        let mut flows = Vec::new();
        for (position, operand) in operands.into_iter().enumerate() {
            flows.extend(self.apply(operand, |flow| flow.through(&name, call, position)));
        }
        match name.strip_prefix("cache.") {
            Some(function) => self.read(at, function == "find", call),
            None => Ok(flows),
        }
    }

    fn read(&mut self, at: At, is_find: bool, call: &mut CallExpr) -> Checked {
        let index = self.uses.reads.len();
        self.uses.reads.push(self.literals.check_read(at.0, is_find, &call.args)?);
        call.func_name = operators::INDEX.to_owned();
        call.args = vec![at.ident(&read_variable(index)), at.list(mem::take(&mut call.args))];
        Ok(vec![Flow { origin: Origin::Read { index, path: Vec::new() }, lists: is_find.into() }])
    }

    /// Turns `oldObject == null` into `PRESENT == false`, which fetches nothing.
    fn compare_root_with_null(&mut self, call: &mut CallExpr) -> bool {
        let (operators::EQUALS | operators::NOT_EQUALS, [left, right]) = (call.func_name.as_str(), &mut call.args[..])
        else {
            return false;
        };
        let (subject, other) = if tree::is_null(left) { (right, left) } else { (left, right) };
        match self.field(subject) {
            Some(mut field) if field.is_root() && tree::is_null(other) => {
                field.wanted = Wanted::Presence;
                subject.expr = self.name(field);
                other.expr = Expr::Literal(LiteralValue::Boolean(false.into()));
                true
            }
            _ => false,
        }
    }

    /// Notes what is used, and returns what is carried on.
    fn apply(&mut self, flows: Vec<Flow>, fate: impl Fn(&Flow) -> Fate) -> Vec<Flow> {
        let mut carried = Vec::new();
        for flow in flows {
            match fate(&flow) {
                Fate::Carried(lists) => carried.push(Flow { lists, ..flow }),
                Fate::Ignored => {}
                Fate::Used => self.need(&flow, Need::Whole),
            }
        }
        carried
    }

    fn need(&mut self, flow: &Flow, need: Need) {
        if let Origin::Read { index, path } = &flow.origin {
            self.uses.reads[*index].projection.add(path, need);
        }
    }

    fn field(&self, expression: &IdedExpr) -> Option<Field> {
        Field::spelled_by(expression, &|name| self.local(name).is_some())
    }

    fn name(&mut self, field: Field) -> Expr {
        let fields = &mut self.uses.fields;
        let index = fields.iter().position(|known| *known == field).unwrap_or_else(|| {
            fields.push(field);
            fields.len() - 1
        });
        Expr::Ident(field_variable(index))
    }

    fn local(&self, name: &str) -> Option<&Local> {
        self.locals.iter().rfind(|local| local.name == name)
    }

    fn global<'e>(&self, expression: &'e IdedExpr) -> Option<&'e str> {
        tree::ident(expression).filter(|name| self.local(name).is_none())
    }

    /// Whether it names a type, such as `int` or `net.IP`.
    fn is_type(&self, expression: &IdedExpr) -> bool {
        let mut start = expression;
        while let Expr::Select(select) = &start.expr {
            start = &select.operand;
        }
        self.global(start).is_some() && self.literals.0.resolve(expression).is_ok()
    }
}
