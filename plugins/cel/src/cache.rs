//! `cache.get` and `cache.find`, as an expression runs.

use std::sync::OnceLock;

use cel::common::traits::Indexer;
use cel::common::types::{CelList, CelNull, Kind, Type};
use cel::common::value::{CowVal, Val};
use cel::objects::Key;
use cel::{ExecutionError, Value};
use kube_rewire_sdk::Cache;
use kube_rewire_sdk::prelude::*;

use crate::json::wrong;
use crate::library::selectors;
use crate::projection::Projection;

/// The arguments of `cache.get`. Those of `cache.find` start with the first three.
const ARGUMENTS: [&str; 4] = ["apiVersion", "kind", "namespace", "name"];

pub const FIELDS_RULE: &str = "fields must be a map from paths to strings";

static READER_TYPE: Type = Type::simple_type(Kind::Opaque, "cache");

/// One place at which an expression reads the cache.
#[derive(Debug)]
pub struct Read {
    /// The node of the expression, for messages.
    pub id: u64,
    pub is_find: bool,
    /// The apiVersion and the kind, if both are written out.
    pub kind: Option<(String, String)>,
    /// The paths of `fields` that are written out.
    pub indexed: Vec<String>,
    pub projection: Projection,
}

/// Makes a [`Read`] during one call. A function cannot borrow from the call and a variable can, so the read stands in
/// the expression as `READER[ARGUMENTS]`.
#[derive(Clone, Debug)]
pub struct Reader<'call> {
    pub read: &'call Read,
    pub cache: Cache<'call>,
    /// The first read that failed. It is kept here because `||`, `&&` and `exists` may absorb an error.
    pub failure: &'call OnceLock<String>,
}

impl Reader<'_> {
    fn answer(&self, arguments: &dyn Val) -> Result<Box<dyn Val>> {
        let Value::List(arguments) = arguments.try_into()? else { return Err(Error::new("it has no arguments")) };
        let text = |index: usize| argument(index, arguments.get(index).unwrap_or(&Value::Null)).map_err(Error::new);
        let api_version = text(0)?;
        let kind = text(1)?;
        let namespace = Some(text(2)?).filter(|namespace| !namespace.is_empty());
        let fetch = |object: &Object| self.read.projection.fetch(object);
        if !self.read.is_find {
            let object = self.cache.get(api_version, kind, namespace, text(3)?)?;
            return object.as_ref().map_or_else(|| Ok(Box::new(CelNull) as Box<dyn Val>), fetch);
        }
        let options = arguments.get(3).map_or_else(|| Ok(Options::default()), Options::parse).map_err(Error::new)?;
        let mut query = Query::new(api_version, kind).namespace(namespace);
        if let Some(labels) = &options.labels {
            query = query.labels(labels);
        }
        let query = options.fields.into_iter().fold(query, |query, (path, text)| query.field(&path, text));
        let objects = self.cache.find(&query)?;
        Ok(Box::new(CelList::from(objects.iter().map(fetch).collect::<Result<Vec<_>>>()?)))
    }
}

/// The text of the argument at `index`. A namespace may be null.
pub fn argument(index: usize, value: &Value) -> Result<&str, String> {
    match (ARGUMENTS[index], value) {
        (_, Value::String(text)) => Ok(text),
        ("namespace", Value::Null) => Ok(""),
        (name, other) => Err(wrong(&format!("the {name} of a read must be a string"), other)),
    }
}

/// The last argument of `cache.find`.
#[derive(Default)]
pub struct Options {
    labels: Option<String>,
    fields: Vec<(String, String)>,
}

impl Options {
    pub fn parse(value: &Value) -> Result<Self, String> {
        let mut options = Self::default();
        for (key, value) in entries(value, "the options of cache.find must be a map")? {
            match option(&key.into())? {
                FindOption::Labels => options.labels = Some(selectors::for_query(value)?),
                FindOption::Fields => {
                    for (path, text) in entries(value, FIELDS_RULE)? {
                        options.fields.push((path.to_string(), field_text(text)?));
                    }
                }
            }
        }
        Ok(options)
    }
}

pub enum FindOption {
    Labels,
    Fields,
}

pub fn option(key: &Value) -> Result<FindOption, String> {
    match key {
        Value::String(key) if **key == "labels" => Ok(FindOption::Labels),
        Value::String(key) if **key == "fields" => Ok(FindOption::Fields),
        Value::String(key) => Err(format!("cache.find has no option {key}; it has labels and fields")),
        other => Err(wrong("an option's name must be a string", other)),
    }
}

pub fn field_text(value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.to_string()),
        other => Err(wrong("each value of fields must be a string", other)),
    }
}

/// In the order of their keys, so that a query is the same each time.
pub fn entries<'a>(value: &'a Value, rule: &str) -> Result<Vec<(&'a Key, &'a Value)>, String> {
    let Value::Map(members) = value else { return Err(wrong(rule, value)) };
    let mut entries: Vec<_> = members.map.iter().collect();
    entries.sort_unstable_by_key(|(key, _)| *key);
    Ok(entries)
}

impl Indexer for Reader<'_> {
    fn get<'b, 'v>(&'b self, arguments: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        let failed =
            |error: Error| ExecutionError::function_error("cache", self.failure.get_or_init(|| error.to_string()));
        Ok(CowVal::Owned(self.answer(arguments).map_err(failed)?))
    }

    fn steal<'v>(self: Box<Self>, arguments: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(arguments).map(CowVal::into_owned)
    }
}

impl Val for Reader<'_> {
    fn get_type(&self) -> &Type {
        &READER_TYPE
    }

    fn cel_type() -> &'static Type {
        &READER_TYPE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }
}
