//! Label selectors in kubectl's syntax, such as `tier in (web,api),!legacy`.

use std::fmt;
use std::str::FromStr;

pub(super) const A_KEY: &str = "a label's key, such as app or example.com/tier";
pub(super) const A_VALUE: &str = "a label's value: up to 63 letters, digits, -, _ and .";

/// A label selector: requirements that must all hold. The empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selector {
    requirements: Vec<Requirement>,
}

/// The requirements of a selector. It is no method, so that it stays out of the SDK's public items.
pub fn requirements(selector: &Selector) -> &[Requirement] {
    &selector.requirements
}

/// The selector of these requirements. They are sorted, so that two spellings of one selector are equal.
pub(super) fn from_requirements(mut requirements: Vec<Requirement>) -> Selector {
    requirements.sort();
    requirements.dedup();
    Selector { requirements }
}

/// Keeps the requirements that `wanted` accepts.
pub fn retain(selector: &mut Selector, wanted: impl Fn(&Requirement) -> bool) {
    selector.requirements.retain(wanted);
}

/// Whether no labels match both selectors.
pub fn is_contradictory(a: &Selector, b: &Selector) -> bool {
    let all = || requirements(a).iter().chain(requirements(b));
    all().any(|requirement| {
        let others = || all().filter(|other| other.key == requirement.key).map(|other| &other.test);
        let refuses = |value: &String| {
            others().any(|test| match test {
                Test::In(values) => !values.contains(value),
                Test::NotIn(values) => values.contains(value),
                _ => false,
            })
        };
        match &requirement.test {
            Test::Absent => others().any(|test| !matches!(test, Test::Absent | Test::NotIn(_))),
            Test::In(values) => values.iter().all(refuses),
            _ => false,
        }
    })
}

/// One term of a selector, such as `tier in (web,api)`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Requirement {
    pub key: String,
    pub test: Test,
}

/// What a requirement asks of its label.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

/// Why a text is not a label selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SelectorError {
    column: usize,
    problem: String,
}

impl fmt::Display for SelectorError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "bad label selector at character {}: {}", self.column, self.problem)
    }
}

impl std::error::Error for SelectorError {}

impl Selector {
    /// Whether the labels that `label` looks up meet every requirement.
    pub fn matches<S: AsRef<str>>(&self, label: impl Fn(&str) -> Option<S>) -> bool {
        self.requirements.iter().all(|requirement| {
            let value = label(&requirement.key);
            let value = value.as_ref().map(AsRef::as_ref);
            let among = |values: &[String]| value.is_some_and(|value| values.iter().any(|v| v == value));
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match &requirement.test {
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::Above(bound) => number().is_some_and(|n| n > *bound),
                Test::Below(bound) => number().is_some_and(|n| n < *bound),
            }
        })
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut parser = Parser { text, rest: text.trim_start() };
        let mut requirements = Vec::new();
        while !parser.rest.is_empty() {
            if !requirements.is_empty() && !parser.eat(",") {
                return parser.fail("expected a comma or the end");
            }
            requirements.push(parser.requirement()?);
        }
        Ok(from_requirements(requirements))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, test }) in self.requirements.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match test {
                Test::In(values) if values.len() == 1 => write!(f, "{key}={}", values[0]),
                Test::NotIn(values) if values.len() == 1 => write!(f, "{key}!={}", values[0]),
                Test::In(values) => write!(f, "{key} in ({})", values.join(",")),
                Test::NotIn(values) => write!(f, "{key} notin ({})", values.join(",")),
                Test::Exists => write!(f, "{key}"),
                Test::Absent => write!(f, "!{key}"),
                Test::Above(bound) => write!(f, "{key}>{bound}"),
                Test::Below(bound) => write!(f, "{key}<{bound}"),
            }?;
        }
        Ok(())
    }
}

struct Parser<'a> {
    text: &'a str,
    /// What is left of `text`. It never starts with white space.
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn requirement(&mut self) -> Result<Requirement, SelectorError> {
        if self.eat("!") {
            return Ok(Requirement { key: self.key()?, test: Test::Absent });
        }
        let key = self.key()?;
        let test = if self.rest.is_empty() || self.rest.starts_with(',') {
            Test::Exists
        } else if self.eat("==") || self.eat("=") {
            Test::In(vec![self.value()?])
        } else if self.eat("!=") {
            Test::NotIn(vec![self.value()?])
        } else if self.eat(">") {
            Test::Above(self.number()?)
        } else if self.eat("<") {
            Test::Below(self.number()?)
        } else if self.word() == "in" && self.eat("in") {
            Test::In(self.set()?)
        } else if self.word() == "notin" && self.eat("notin") {
            Test::NotIn(self.set()?)
        } else {
            return self.fail("expected =, !=, in, notin, > or <");
        };
        Ok(Requirement { key, test })
    }

    fn set(&mut self) -> Result<Vec<String>, SelectorError> {
        if !self.eat("(") {
            return self.fail("expected values in brackets, as in (a,b)");
        }
        let mut values = vec![self.value()?];
        while self.eat(",") {
            values.push(self.value()?);
        }
        if !self.eat(")") {
            return self.fail("expected a comma or a closing bracket");
        }
        values.sort();
        values.dedup();
        Ok(values)
    }

    fn key(&mut self) -> Result<String, SelectorError> {
        let key = self.word();
        self.accept(key, is_key(key), A_KEY)
    }

    fn value(&mut self) -> Result<String, SelectorError> {
        let value = self.word();
        self.accept(value, is_value(value), A_VALUE)
    }

    fn number(&mut self) -> Result<i64, SelectorError> {
        let word = self.word();
        let number = word.parse().ok().filter(|_| is_name(word));
        self.accept(word, number.is_some(), "a whole number").map(|_| number.unwrap_or_default())
    }

    fn accept(&mut self, word: &str, valid: bool, wanted: &str) -> Result<String, SelectorError> {
        if !valid {
            return self.fail(&format!("expected {wanted}"));
        }
        self.eat(word);
        Ok(word.to_owned())
    }

    fn word(&self) -> &'a str {
        self.rest.split(|c: char| c.is_whitespace() || "=!(),<>".contains(c)).next().unwrap_or_default()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn fail<T>(&self, problem: &str) -> Result<T, SelectorError> {
        let column = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        Err(SelectorError { column, problem: problem.to_owned() })
    }
}

pub(super) fn is_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_name(name),
        None => is_name(text),
    }
}

pub(super) fn is_value(text: &str) -> bool {
    text.is_empty() || is_name(text)
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_subdomain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-"))
}

fn is_word(text: &str, edge: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(edge) && text.ends_with(edge) && text.chars().all(|c| edge(c) || inner.contains(c))
}
