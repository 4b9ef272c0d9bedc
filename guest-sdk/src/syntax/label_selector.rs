//! Label selectors as objects hold them: a `LabelSelector`, or a plain map as a Service has.

use std::fmt;

use serde_json::{Map, Value};

use super::selector::{self, Requirement, Selector, Test};

/// A selector that was read from an object. It matches as apimachinery's `LabelSelectorAsSelector` does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelSelector(Selector);

/// Why a value is not a selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LabelSelectorError {
    /// The member at fault, such as `matchExpressions/0/key`. It is empty for the whole value.
    place: String,
    expected: &'static str,
}

type Parsed<T> = Result<T, LabelSelectorError>;

impl LabelSelector {
    /// Reads a selector. Null is an absent one, which matches nothing.
    ///
    /// A map is a `LabelSelector` if it has `matchLabels` or `matchExpressions`, and its other members are then
    /// ignored. A string under either name is a label of a plain map.
    pub fn from_value(value: &Value) -> Parsed<Option<Self>> {
        let members = match value {
            Value::Null => return Ok(None),
            Value::Object(members) => members,
            _ => return expected("a map"),
        };
        let is_structured = |name| members.get(name).is_some_and(|member| !member.is_string());
        let requirements = if is_structured("matchLabels") || is_structured("matchExpressions") {
            let mut all = within("matchLabels", match_labels(&value["matchLabels"]))?;
            all.extend(within("matchExpressions", each(&value["matchExpressions"], expression))?);
            all
        } else {
            // As in `SelectorFromSet`, the syntax of a plain map's labels is not checked.
            equalities(members, Ok)?
        };
        Ok(Some(Self(selector::from_requirements(requirements))))
    }

    /// Reads a selector from JSON text, as [`Self::from_value`] does.
    // Inline, because a JSON decoder that is compiled into this crate adds a kilobyte to plugins that have their own.
    #[inline]
    pub fn from_json(text: &[u8]) -> Parsed<Option<Self>> {
        Self::from_value(&serde_json::from_slice(text).or_else(|_| expected("JSON"))?)
    }

    /// Whether it has no requirement, as `{}` and `{matchLabels: {}}`. It then matches all labels.
    pub fn is_empty(&self) -> bool {
        self.requirements().is_empty()
    }

    /// Whether the labels that `label` looks up meet every requirement.
    pub fn matches<S: AsRef<str>>(&self, label: impl Fn(&str) -> Option<S>) -> bool {
        self.0.matches(label)
    }

    /// The requirements, sorted by key.
    pub fn requirements(&self) -> &[Requirement] {
        selector::requirements(&self.0)
    }
}

/// The selector in kubectl's syntax.
impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for LabelSelectorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let at = if self.place.is_empty() { "" } else { " at " };
        write!(f, "bad label selector{at}{}: expected {}", self.place, self.expected)
    }
}

impl std::error::Error for LabelSelectorError {}

fn match_labels(labels: &Value) -> Parsed<Vec<Requirement>> {
    match labels {
        Value::Null => Ok(Vec::new()),
        Value::Object(labels) => equalities(labels, checked),
        _ => expected("a map"),
    }
}

fn equalities(labels: &Map<String, Value>, check: fn(Requirement) -> Parsed<Requirement>) -> Parsed<Vec<Requirement>> {
    let equality = |key: &String, value| check(Requirement { key: key.clone(), test: Test::In(vec![text(value)?]) });
    labels.iter().map(|(key, value)| within(key, equality(key, value))).collect()
}

fn expression(expression: &Value) -> Parsed<Requirement> {
    if !expression.is_object() {
        return expected("a map with a key and an operator");
    }
    let key = within("key", text(&expression["key"]))?;
    let mut values = within("values", each(&expression["values"], text))?;
    values.sort();
    values.dedup();
    let test = match (expression["operator"].as_str(), values.is_empty()) {
        (Some("In"), false) => Test::In(values),
        (Some("NotIn"), false) => Test::NotIn(values),
        (Some("Exists"), true) => Test::Exists,
        (Some("DoesNotExist"), true) => Test::Absent,
        (Some("In" | "NotIn"), true) => return within("values", expected("at least one value for In and NotIn")),
        (Some("Exists" | "DoesNotExist"), false) => {
            return within("values", expected("no values for Exists and DoesNotExist"));
        }
        _ => return within("operator", expected("In, NotIn, Exists or DoesNotExist")),
    };
    checked(Requirement { key, test })
}

fn checked(requirement: Requirement) -> Parsed<Requirement> {
    match &requirement.test {
        _ if !selector::is_key(&requirement.key) => expected(selector::A_KEY),
        Test::In(values) | Test::NotIn(values) if !values.iter().all(|value| selector::is_value(value)) => {
            expected(selector::A_VALUE)
        }
        _ => Ok(requirement),
    }
}

/// Reads each element of a list. Null is the empty list.
fn each<T>(list: &Value, read: fn(&Value) -> Parsed<T>) -> Parsed<Vec<T>> {
    match list {
        Value::Null => Ok(Vec::new()),
        Value::Array(list) => list.iter().enumerate().map(|(index, element)| within(index, read(element))).collect(),
        _ => expected("a list"),
    }
}

/// Null is the empty string, as Go decodes it.
fn text(value: &Value) -> Parsed<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        _ => expected("a string"),
    }
}

fn expected<T>(expected: &'static str) -> Parsed<T> {
    Err(LabelSelectorError { place: String::new(), expected })
}

/// Puts `member` ahead of an error's place.
fn within<T>(member: impl fmt::Display, parsed: Parsed<T>) -> Parsed<T> {
    parsed.map_err(|error| {
        let slash = if error.place.is_empty() { "" } else { "/" };
        LabelSelectorError { place: format!("{member}{slash}{}", error.place), ..error }
    })
}
