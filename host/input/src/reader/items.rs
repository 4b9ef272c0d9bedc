//! Says what each value of a file is: a watch event, an object, or a list of them.

use std::sync::Arc;

use kube_rewire_core::text::quote;

use super::error::{Cause, Fault, Position};
use super::json::Value;
use super::limits::{MAX_OBJECT_BYTES, MAX_OBJECT_DEPTH};
use super::spool::{self, Spool};
use super::values::Values;

/// A watch event or a plain object.
#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Where it starts.
    pub at: Position,
    /// A watch event's `type`, unchecked. `None` for a plain object.
    pub kind: Option<String>,
    /// A watch event's `time`, in Unix milliseconds.
    pub time: Option<u64>,
    /// A valid, compact JSON object with its members in order. Only a watch event can lack one.
    pub object: Option<String>,
    /// A watch event's other members.
    pub extra: serde_json::Map<String, serde_json::Value>,
}

/// The items of one file.
pub(super) struct Items {
    pub file: Arc<str>,
    values: Values,
    /// The lists being handed out, the innermost last.
    lists: Vec<List>,
}

struct List {
    line: u64,
    items: spool::Items,
    /// The members, as a name and JSON, that an item gets if it lacks them.
    implied: Vec<(&'static str, String)>,
}

impl Items {
    pub fn new(file: Arc<str>, values: Values) -> Self {
        Self { file, values, lists: Vec::new() }
    }

    pub fn next(&mut self) -> Result<Option<Item>, Fault> {
        while let Some(value) = self.next_value()? {
            let line = value.line;
            if let Some(item) = self.interpret(value).map_err(|cause| cause.at(line))? {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    fn next_value(&mut self) -> Result<Option<Value>, Fault> {
        while let Some(list) = self.lists.last_mut() {
            match list.items.pop().map_err(|cause| cause.at(list.line))? {
                Some((line, json)) => return list.complete(Value::parse(&json, line)?).map(Some),
                None => drop(self.lists.pop()),
            }
        }
        self.values.next()
    }

    /// Gives the item that a value is, or opens the list that it is.
    fn interpret(&mut self, value: Value) -> Result<Option<Item>, Cause> {
        let at = Position { file: self.file.clone(), line: value.line };
        let implied = match value.json.as_bytes().first() {
            Some(b'[') => Vec::new(),
            Some(b'{') => match (event_type(&value), implied_by_list(&value)) {
                (Some(kind), _) => return event(at, kind, value).map(Some),
                (None, Some(implied)) => implied,
                (None, None) => return object(at, value).map(Some),
            },
            _ => return Err(Cause::NotAnObject(describe(&value.json))),
        };
        if let Some(items) = value.items {
            self.lists.push(List { line: value.line, items: items.into_items()?, implied });
        }
        Ok(None)
    }
}

impl List {
    fn complete(&self, item: Value) -> Result<Value, Fault> {
        let lacking = self.implied.iter().filter(|(name, _)| item.member(name).is_none());
        let added: Vec<_> = lacking.map(|(name, json)| format!("\"{name}\":{json}")).collect();
        let Some(rest) = item.json.strip_prefix('{').filter(|_| !added.is_empty()) else { return Ok(item) };
        let comma = if item.members.is_empty() { "" } else { "," };
        let completed = Value::parse(&format!("{{{}{comma}{rest}", added.join(",")), item.line)?;
        Ok(Value { items: item.items, depth: item.depth, ..completed })
    }
}

/// The `type` of a watch event. Secrets and Kubernetes Events have a `type` too, and are told apart by their `kind`.
fn event_type(value: &Value) -> Option<String> {
    value.string("type").filter(|_| value.member("kind").is_none() && value.member("apiVersion").is_none())
}

/// The `apiVersion` and `kind` that a list implies for its items, or `None` if the value is no list. A custom
/// resource such as an `AllowList` may have `items` too, and is told apart by its name.
fn implied_by_list(value: &Value) -> Option<Vec<(&'static str, String)>> {
    let kind = value.string("kind")?;
    let item_kind = kind.strip_suffix("List")?;
    let has_items = match value.get("items") {
        Some(items) => matches!(items, "[]" | "null"),
        None => item_kind.is_empty(),
    };
    let metadata = value.get("metadata").and_then(|json| Value::parse(json, value.line).ok());
    let has_name = metadata.and_then(|metadata| metadata.string("name")).is_some_and(|name| !name.is_empty());
    if !has_items || (has_name && !item_kind.is_empty()) {
        return None;
    }
    let mut implied = Vec::new();
    if !item_kind.is_empty() {
        implied.extend(value.get("apiVersion").map(|json| ("apiVersion", json.to_owned())));
        implied.push(("kind", serde_json::Value::from(item_kind).to_string()));
    }
    Some(implied)
}

/// Whether the value is the API server's `Table`. A custom kind of that name has another API group.
fn is_table(value: &Value) -> bool {
    value.get("kind") == Some("\"Table\"")
        && value.string("apiVersion").is_none_or(|version| version.starts_with("meta.k8s.io/") || version == "v1")
}

fn check_bounds(bytes: usize, depth: usize) -> Result<(), Cause> {
    if bytes > MAX_OBJECT_BYTES {
        Err(Cause::TooLarge)
    } else if depth > MAX_OBJECT_DEPTH {
        Err(Cause::TooDeep)
    } else {
        Ok(())
    }
}

fn object(at: Position, mut value: Value) -> Result<Item, Cause> {
    if is_table(&value) {
        return Err(Cause::Table);
    }
    value = rejoined(value)?;
    check_bounds(value.json.len(), value.depth)?;
    Ok(Item { at, kind: None, time: None, object: Some(value.json), extra: serde_json::Map::new() })
}

/// Puts back the `items` of a value that proved to be no list. The ranges in `members` are stale afterwards.
fn rejoined(mut value: Value) -> Result<Value, Cause> {
    if let (Some(spool), Some(member)) = (value.items.take(), value.member("items")) {
        let (array, depth) = array(spool)?;
        let range = member.value.clone();
        value.json.replace_range(range, &array);
        value.depth = value.depth.max(depth + 1);
    }
    Ok(value)
}

/// The items as one JSON array, and its depth.
fn array(spool: Spool) -> Result<(String, usize), Cause> {
    check_bounds(spool.bytes, 0)?;
    let mut items = spool.into_items()?;
    let mut array = String::new();
    let mut depth = 0;
    while let Some((line, json)) = items.pop()? {
        depth = depth.max(Value::parse(&json, line).map_err(|fault| fault.cause)?.depth);
        array.push(if array.is_empty() { '[' } else { ',' });
        array.push_str(&json);
    }
    array.push(']');
    Ok((array, depth + 1))
}

fn event(at: Position, kind: String, mut value: Value) -> Result<Item, Cause> {
    let mut item = Item { at, kind: Some(kind), time: None, object: None, extra: serde_json::Map::new() };
    let items = value.items.take().map(array).transpose()?;
    for member in &value.members {
        let json = &value.json[member.value.clone()];
        match &value.json[member.key.clone()] {
            "\"type\"" => {}
            "\"time\"" | "\"object\"" if json == "null" => {}
            "\"time\"" => item.time = Some(unix_millis(json).ok_or_else(|| Cause::Time(describe(json)))?),
            "\"object\"" => item.object = Some(event_object(json, member.depth)?),
            key => {
                let json = items.as_ref().filter(|_| key == "\"items\"").map_or(json, |(array, _)| array);
                let unreadable = |error| Cause::Member(key.trim_matches('"').to_owned(), error);
                let name = serde_json::from_str(key).map_err(unreadable)?;
                item.extra.insert(name, serde_json::from_str(json).map_err(unreadable)?);
            }
        }
    }
    Ok(item)
}

fn event_object(json: &str, depth: usize) -> Result<String, Cause> {
    if !json.starts_with('{') {
        return Err(Cause::EventObject(describe(json)));
    }
    check_bounds(json.len(), depth)?;
    // The substring search comes first, so that ordinary events are not parsed twice.
    if json.contains("\"kind\":\"Table\"") && Value::parse(json, 0).is_ok_and(|object| is_table(&object)) {
        return Err(Cause::Table);
    }
    Ok(json.to_owned())
}

fn unix_millis(json: &str) -> Option<u64> {
    let time: jiff::Timestamp = serde_json::from_str::<String>(json).ok()?.parse().ok()?;
    time.as_millisecond().try_into().ok()
}

fn describe(json: &str) -> String {
    match serde_json::from_str::<String>(json) {
        Ok(text) => format!("the text {}", quote(&text)),
        Err(_) if json.starts_with('[') => "a list".into(),
        Err(_) if json.starts_with('{') => "a mapping".into(),
        Err(_) => json.chars().take(40).collect(),
    }
}
