//! Follows a path from a cached object by the rules of a path from `object`: null counts as absent, and so does all
//! that lies below an absent parent.
//!
//! The checker writes the calls, as `FUNCTION(start, pointer, spelling)`.

use cel::common::types::{CelBool, CelList, CelNull, CelOptional, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError};

use crate::escapes::pointer_keys;
use crate::field::absent;

pub const VALUE: &str = "@value";
pub const OPTIONAL: &str = "@optional";
pub const HAS: &str = "@has";

type Answer<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload(VALUE, VALUE, vec![DYN_TYPE, DYN_TYPE, DYN_TYPE], value)?;
    env.add_overload(OPTIONAL, OPTIONAL, vec![DYN_TYPE, DYN_TYPE, DYN_TYPE], optional)?;
    env.add_overload(HAS, HAS, vec![DYN_TYPE, DYN_TYPE, DYN_TYPE], has)
}

/// The value of an optional, or the value itself. Null counts as none.
pub fn present<'b, 'v>(value: &'b (dyn Val + 'v)) -> Option<&'b (dyn Val + 'v)> {
    let value = value.downcast_ref::<CelOptional>().map_or(Some(value), CelOptional::option);
    value.filter(|value| value.downcast_ref::<CelNull>().is_none())
}

fn value<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Answer<'b, 'v> {
    let found = match &args[0] {
        start if start.downcast_ref::<CelOptional>().is_some() => return optional(args),
        CowVal::Borrowed(start) => follow(*start, text(&args[1])).map(CowVal::Borrowed),
        CowVal::Owned(start) => follow(&**start, text(&args[1])).map(|found| CowVal::Owned(found.clone_as_boxed())),
    };
    found.ok_or_else(|| ExecutionError::function_error(VALUE, absent(text(&args[2]))))
}

fn optional<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Answer<'b, 'v> {
    let found = follow(&*args[0], text(&args[1]));
    Ok(CowVal::owned(found.map_or_else(CelOptional::none, |found| CelOptional::of(found.clone_as_boxed()))))
}

fn has<'b, 'v>(args: Vec<CowVal<'b, 'v>>) -> Answer<'b, 'v> {
    Ok(CowVal::owned(CelBool::from(follow(&*args[0], text(&args[1])).is_some())))
}

fn follow<'b, 'v>(start: &'b (dyn Val + 'v), pointer: &str) -> Option<&'b (dyn Val + 'v)> {
    pointer_keys(pointer).try_fold(present(start)?, |parent, key| {
        if let Some(list) = parent.downcast_ref::<CelList>() {
            return present(&**list.inner().get(key.parse::<usize>().ok()?)?);
        }
        match parent.as_indexer()?.get(&CelString::from(&*key)) {
            Ok(CowVal::Borrowed(member)) => present(member),
            _ => None,
        }
    })
}

fn text<'a>(argument: &'a CowVal<'_, '_>) -> &'a str {
    argument.downcast_ref::<CelString>().map_or("", CelString::inner)
}
