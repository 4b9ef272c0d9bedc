//! Kubernetes' list library, and the list functions of cel-go's optionals.

use std::cmp::Ordering;

use cel::common::functions::Function;
use cel::common::types::{CelBool, CelInt, CelList, CelOptional, DYN_TYPE, Kind, LIST_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

type Args<'b, 'v> = Vec<CowVal<'b, 'v>>;
type Answer<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    let without_argument: [(&str, Function); 7] = [
        ("isSorted", is_sorted),
        ("sum", sum),
        ("min", |args| extreme("min", &args, Ordering::Less)),
        ("max", |args| extreme("max", &args, Ordering::Greater)),
        ("first", |args| Ok(optional(elements(&args).first()))),
        ("last", |args| Ok(optional(elements(&args).last()))),
        ("unwrapOpt", unwrap),
    ];
    for (name, function) in without_argument {
        env.add_member_overload(name, &format!("list.{name}"), LIST_TYPE, vec![], function)?;
    }
    let with_argument: [(&str, Function); 2] = [
        ("indexOf", |args| Ok(index(elements(&args).iter().position(|element| element.equals(&*args[1]))))),
        ("lastIndexOf", |args| Ok(index(elements(&args).iter().rposition(|element| element.equals(&*args[1]))))),
    ];
    for (name, function) in with_argument {
        env.add_member_overload(name, &format!("list.{name}"), LIST_TYPE, vec![DYN_TYPE], function)?;
    }
    env.add_overload("optional.unwrap", "optional.unwrap", vec![LIST_TYPE], unwrap)
}

/// Of the first argument, which the overload has made sure is a list.
fn elements<'a, 'v>(args: &'a [CowVal<'_, 'v>]) -> &'a [Box<dyn Val + 'v>] {
    args[0].downcast_ref::<CelList>().map_or(&[], CelList::inner)
}

fn is_sorted<'b, 'v>(args: Args<'b, 'v>) -> Answer<'b, 'v> {
    for pair in elements(&args).windows(2) {
        if compare("isSorted", &*pair[0], &*pair[1])?.is_gt() {
            return Ok(CowVal::owned(CelBool::from(false)));
        }
    }
    Ok(CowVal::owned(CelBool::from(true)))
}

fn sum<'b, 'v>(args: Args<'b, 'v>) -> Answer<'b, 'v> {
    let mut sum: Option<Box<dyn Val + 'v>> = None;
    for element in elements(&args) {
        let is_summable = matches!(element.get_type().kind(), Kind::Int | Kind::UInt | Kind::Double | Kind::Duration);
        if !is_summable {
            return Err(unfit("sum", &**element));
        }
        sum = Some(match sum.as_ref().and_then(|sum| sum.as_adder()) {
            Some(so_far) => so_far.add(&**element)?.into_owned(),
            None => element.clone(),
        });
    }
    Ok(sum.map_or_else(|| CowVal::owned(CelInt::from(0)), CowVal::Owned))
}

fn extreme<'b, 'v>(name: &str, args: &[CowVal<'b, 'v>], beats: Ordering) -> Answer<'b, 'v> {
    let mut best = elements(args).first().ok_or_else(|| ExecutionError::function_error(name, "the list is empty"))?;
    for element in elements(args) {
        if compare(name, &**element, &**best)? == beats {
            best = element;
        }
    }
    Ok(CowVal::Owned(best.clone()))
}

fn unwrap<'b, 'v>(args: Args<'b, 'v>) -> Answer<'b, 'v> {
    let mut values = Vec::new();
    for element in elements(&args) {
        let optional = element.downcast_ref::<CelOptional>().ok_or_else(|| unfit("optional.unwrap", &**element))?;
        values.extend(optional.option().map(Val::clone_as_boxed));
    }
    Ok(CowVal::owned(CelList::from(values)))
}

fn compare(name: &str, left: &dyn Val, right: &dyn Val) -> Result<Ordering, ExecutionError> {
    left.as_comparer().ok_or_else(|| unfit(name, left))?.compare(right)
}

fn unfit(name: &str, element: &dyn Val) -> ExecutionError {
    ExecutionError::function_error(name, format!("it takes no element of the type {}", element.get_type().name()))
}

fn optional<'b, 'v>(element: Option<&(impl AsRef<dyn Val + 'v> + ?Sized)>) -> CowVal<'b, 'v> {
    CowVal::owned(element.map_or_else(CelOptional::none, |element| CelOptional::of(element.as_ref().clone_as_boxed())))
}

fn index<'b, 'v>(position: Option<usize>) -> CowVal<'b, 'v> {
    CowVal::owned(CelInt::from(position.map_or(-1, |position| position as i64)))
}
