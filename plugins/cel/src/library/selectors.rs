//! `selects`, and the selectors of `cache.find`.

use cel::common::types::{CelBool, CelMap, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, Value};
use kube_rewire_sdk::Selector;
use kube_rewire_sdk::syntax::label_selector::LabelSelector;
use kube_rewire_sdk::syntax::selector::requirements;

use super::paths::present;
use crate::json;

/// No object both has a label and lacks it. The read is still made, so that it fails where any other would.
const NOTHING: &str = "a,!a";

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    env.add_overload("selects", "selects", vec![DYN_TYPE, DYN_TYPE], |args| {
        let matches = selects(present(&*args[0]), present(&*args[1]));
        Ok(CowVal::owned(CelBool::from(matches.map_err(|why| ExecutionError::function_error("selects", why))?)))
    })
}

/// A selector in any of its forms, in kubectl's syntax.
pub fn for_query(value: &Value) -> Result<String, String> {
    Ok(match parse(value)? {
        Parsed::Absent => NOTHING.to_owned(),
        Parsed::Text(selector) => selector.to_string(),
        Parsed::Map(selector) if is_spellable(&selector) => selector.to_string(),
        Parsed::Map(_) => NOTHING.to_owned(),
    })
}

/// Refuses a selector that is written out and malformed.
pub fn check(value: &Value) -> Result<(), String> {
    match parse(value)? {
        Parsed::Map(selector) if !is_spellable(&selector) => {
            Err(format!("bad label selector: {selector} has a key or a value that no label can have"))
        }
        _ => Ok(()),
    }
}

enum Parsed {
    Absent,
    Text(Selector),
    Map(LabelSelector),
}

fn parse(value: &Value) -> Result<Parsed, String> {
    if let Value::String(text) = value {
        return text.parse().map(Parsed::Text).map_err(|error| error.to_string());
    }
    let selector = LabelSelector::from_value(&json::from_cel(value)?).map_err(|error| error.to_string())?;
    Ok(selector.map_or(Parsed::Absent, Parsed::Map))
}

/// A plain map may hold any text, such as the value `a,b=c`, which kubectl's syntax would read as two requirements.
fn is_spellable(selector: &LabelSelector) -> bool {
    selector.to_string().parse().is_ok_and(|spelled| requirements(&spelled) == selector.requirements())
}

fn selects(selector: Option<&(dyn Val + '_)>, labels: Option<&(dyn Val + '_)>) -> Result<bool, String> {
    if let Some(other) = labels.filter(|labels| labels.downcast_ref::<CelMap>().is_none()) {
        return Err(format!("the labels must be a map, and these are of the type {}", other.get_type().name()));
    }
    let label = |key: &str| {
        let value = labels?.as_indexer()?.get(&CelString::from(key)).ok()?;
        value.downcast_ref::<CelString>().map(|value| value.inner().to_owned())
    };
    let selector = selector.map_or(Ok(Value::Null), Value::try_from).map_err(|error| error.to_string())?;
    Ok(match parse(&selector)? {
        Parsed::Absent => false,
        Parsed::Text(selector) => selector.matches(label),
        Parsed::Map(selector) => selector.matches(label),
    })
}
