//! Converts between JSON and CEL's values.

use std::collections::HashMap;

use cel::Value;
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt};
use cel::common::value::Val;
use serde_json::Value as Json;

/// A whole number is CEL's `int` wherever it fits, so that it adds to a literal.
pub fn to_cel(json: Json) -> Box<dyn Val> {
    match json {
        Json::Null => Box::new(CelNull),
        Json::Bool(value) => Box::new(CelBool::from(value)),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(signed), _) => Box::new(CelInt::from(signed)),
            (None, Some(unsigned)) => Box::new(CelUInt::from(unsigned)),
            (None, None) => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Json::String(text) => Box::new(CelString::from(text)),
        Json::Array(elements) => Box::new(CelList::from(elements.into_iter().map(to_cel).collect::<Vec<_>>())),
        Json::Object(members) => Box::new(map(members.into_iter().map(|(key, value)| (key, to_cel(value))))),
    }
}

pub fn map(members: impl IntoIterator<Item = (String, Box<dyn Val>)>) -> CelMap<'static> {
    let members = members.into_iter().map(|(key, value)| (CelMapKey::String(key.into()), value));
    members.collect::<HashMap<_, _>>().into()
}

/// Fails for what JSON lacks, such as a duration.
pub fn from_cel(value: &Value) -> Result<Json, String> {
    Ok(match value {
        Value::Null => Json::Null,
        Value::Bool(value) => (*value).into(),
        Value::Int(value) => (*value).into(),
        Value::UInt(value) => (*value).into(),
        Value::Float(value) => (*value).into(),
        Value::String(text) => text.as_str().into(),
        Value::List(elements) => Json::Array(elements.iter().map(from_cel).collect::<Result<_, _>>()?),
        Value::Map(members) => {
            let members = members.map.iter().map(|(key, value)| Ok((key.to_string(), from_cel(value)?)));
            Json::Object(members.collect::<Result<_, String>>()?)
        }
        other => return Err(wrong("only JSON's types may stand here", other)),
    })
}

/// The message for a value whose type breaks `rule`.
pub fn wrong(rule: &str, value: &Value) -> String {
    format!("{rule}, and this is of the type {}", value.type_of())
}
