//! `matches`, `find` and `findAll`. The interpreter's own `matches` takes a regex engine larger than all the rest.

use cel::common::types::{CelBool, CelInt, CelList, CelString};
use cel::common::value::Val;
use cel::{DeclarationError, Env, ExecutionError, add_member_overload, add_overload};
use regex_lite::Regex;

type Answer<T> = Result<T, ExecutionError>;

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    add_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>, id = "matches")?;
    add_member_overload!(env, fn matches: (CelString, CelString) -> Result<CelBool>)?;
    add_member_overload!(env, fn find: (CelString, CelString) -> Result<CelString>)?;
    add_member_overload!(env, fn find_all: (CelString, CelString) -> Result<CelList>)?;
    add_member_overload!(env, fn find_some: (CelString, CelString, CelInt) -> Result<CelList>, name = "findAll")
}

pub fn compile(pattern: &str) -> Answer<Regex> {
    Regex::new(pattern).map_err(|error| ExecutionError::function_error("bad regex", format!("{pattern:?}: {error}")))
}

fn matches(text: &CelString<'_>, pattern: &CelString<'_>) -> Answer<CelBool> {
    Ok(compile(pattern.inner())?.is_match(text.inner()).into())
}

fn find(text: &CelString<'_>, pattern: &CelString<'_>) -> Answer<CelString<'static>> {
    Ok(compile(pattern.inner())?.find(text.inner()).map_or("", |found| found.as_str()).to_owned().into())
}

fn find_all(text: &CelString<'_>, pattern: &CelString<'_>) -> Answer<CelList<'static>> {
    find_some(text, pattern, &CelInt::from(-1))
}

/// A negative limit is none.
fn find_some(text: &CelString<'_>, pattern: &CelString<'_>, limit: &CelInt) -> Answer<CelList<'static>> {
    let regex = compile(pattern.inner())?;
    let found = regex.find_iter(text.inner()).take(usize::try_from(*limit.inner()).unwrap_or(usize::MAX));
    Ok(found
        .map(|found| Box::new(CelString::from(found.as_str().to_owned())) as Box<dyn Val>)
        .collect::<Vec<_>>()
        .into())
}
