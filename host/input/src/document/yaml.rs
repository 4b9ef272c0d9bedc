//! Builds trees from a YAML parser's events: aliases, merge keys, duplicate keys and limits.
//!
//! An alias counts towards the limits at its expanded size, but shares its anchor's nodes, so a bomb takes no memory.
//!
//! serde-saphyr's deserializer is not used: its limits hold for a whole List (`a_list_may_be_larger_than_any_object`),
//! it stops at a duplicate key (`duplicates.errors`), and it drops the text of `selector: !legacy` without an error.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use kube_rewire_core::text::quote;
use serde_saphyr::granit_parser::{
    self as parser, BufferedInput, ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag,
};

use super::node::{Key, Mark, Node, Scalar, Value};
use super::tabs::Tabs;

/// The most values in one tree. Each takes about 100 bytes, however short its text.
const MAX_VALUES: usize = 2_000_000;
/// All aliases of a document may expand to [`Limits::bytes`], plus this many bytes for each character read.
const MAX_ALIAS_RATIO: usize = 1000;

/// The bounds of one tree, with its aliases expanded.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Its size as compact JSON, not counting escapes.
    pub bytes: usize,
    pub depth: usize,
}

#[derive(Debug)]
pub struct Error {
    pub at: Mark,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("invalid YAML: {0}")]
    Syntax(String),
    #[error("a tab is used for indentation; YAML needs spaces")]
    Tab,
    #[error("duplicate key {}; keep one of the two", quote(.0))]
    DuplicateKey(String),
    #[error("a key is a list or a mapping; if it is text, such as a template's {{{{…}}}}, put it in quotes")]
    ComplexKey,
    #[error("the merge key \"<<\" takes a mapping, or a list of mappings")]
    Merge,
    #[error("unknown YAML tag {}; put text that starts with \"!\" in quotes", quote(.0))]
    Tag(String),
    #[error("an alias stands inside the anchor that it names")]
    Cycle,
    #[error("aliases expand to too much (an alias bomb); write the values out")]
    AliasBomb,
    #[error("the anchors of this document hold too much; split it with \"---\"")]
    Anchors,
    #[error("more than {MAX_VALUES} YAML values in one piece; split it, or use JSON")]
    TooManyValues,
    #[error("the document is too large")]
    TooLarge,
    #[error("the nesting is too deep")]
    TooDeep,
}

impl Cause {
    fn at(self, at: Mark) -> Error {
        Error { at, cause: self }
    }
}

fn mark(marker: &Marker) -> Mark {
    Mark::new(marker.line(), marker.col() + 1)
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    values: usize,
}

impl Size {
    fn add(&mut self, other: Size) {
        self.bytes += other.bytes;
        self.values += other.values;
    }
}

struct Anchor {
    value: Value,
    size: Size,
    height: usize,
}

/// Reads the documents of one YAML text.
pub struct Loader<'a> {
    parser: Parser<'static, BufferedInput<Box<dyn Iterator<Item = char> + 'a>>>,
    tabs: Tabs,
    limits: Limits,
    anchors: HashMap<usize, Anchor>,
    /// The tree being built, with aliases expanded.
    size: Size,
    deepest: usize,
    /// The size of all anchored values, which stay in memory, and the count of anchors around the current node.
    anchored: Size,
    open_anchors: usize,
    /// The bytes that all aliases so far stand for, and the characters read so far.
    aliased: usize,
    read: usize,
    duplicates: Option<&'a mut Vec<Error>>,
    items: Option<&'a mut dyn FnMut(Node)>,
}

impl<'a> Loader<'a> {
    pub fn new(text: impl Iterator<Item = char> + 'a, limits: Limits) -> Self {
        let options = parser::options! {
            emit_comments: false,
            flow_nesting_limit: limits.depth,
            block_nesting_limit: limits.depth,
        };
        let tabs = Tabs::default();
        Self {
            parser: Parser::new_from_iter_with_options(Box::new(tabs.record(text)), options),
            tabs,
            limits,
            anchors: HashMap::new(),
            size: Size::default(),
            deepest: 0,
            anchored: Size::default(),
            open_anchors: 0,
            aliased: 0,
            read: 0,
            duplicates: None,
            items: None,
        }
    }

    /// Collects duplicate keys in place of failing, and keeps the first value of each.
    pub fn noting_duplicates(self, duplicates: &'a mut Vec<Error>) -> Self {
        Self { duplicates: Some(duplicates), ..self }
    }

    /// Hands over each element of a list that is the root, or the root's `items`, and leaves that list empty. The
    /// limits then hold for each element. A list that has an anchor is kept whole.
    pub fn splitting_items(self, items: &'a mut dyn FnMut(Node)) -> Self {
        Self { items: Some(items), ..self }
    }

    /// The next document that is not empty or null.
    pub fn document(&mut self) -> Result<Option<Node>, Error> {
        loop {
            match self.event()? {
                (Event::StreamEnd, _) => return Ok(None),
                (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
                (event, at) => {
                    let root = self.node(event, at, 0, true)?;
                    if !root.is_null() {
                        return Ok(Some(root));
                    }
                }
            }
        }
    }

    fn event(&mut self) -> Result<(Event<'static>, Mark), Error> {
        let Some((event, span)) = self.parser.next_event().transpose().map_err(|error| self.explain(&error))? else {
            return Ok((Event::StreamEnd, Mark::START));
        };
        self.read = span.end.index();
        Ok((event, mark(&span.start)))
    }

    fn explain(&self, error: &ScanError) -> Error {
        let at = mark(error.marker());
        match error.kind() {
            ErrorKind::TabInPlainScalar | ErrorKind::TabAtBlockScalarStart => {
                Cause::Tab.at(self.tabs.first_below(at).unwrap_or(at))
            }
            ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
                Cause::Tab.at(at)
            }
            ErrorKind::RecursionLimitExceeded => Cause::TooDeep.at(at),
            other => Cause::Syntax(other.to_string().replace(char::is_control, "\u{fffd}")).at(at),
        }
    }

    /// Builds the node that `event` starts, inside `depth` collections.
    fn node(&mut self, event: Event<'static>, at: Mark, depth: usize, may_split: bool) -> Result<Node, Error> {
        let Some(id) = event.anchor_id() else {
            return Ok(Node { at, value: self.value(event, at, depth, may_split)? });
        };
        let before = self.size;
        let deepest = std::mem::replace(&mut self.deepest, depth);
        self.open_anchors += 1;
        let node = Node { at, value: self.value(event, at, depth, false)? };
        self.open_anchors -= 1;
        let size = Size { bytes: self.size.bytes - before.bytes, values: self.size.values - before.values };
        self.anchors.insert(id, Anchor { value: node.value.clone(), size, height: self.deepest - depth });
        self.deepest = self.deepest.max(deepest);
        Ok(node)
    }

    fn value(&mut self, event: Event<'static>, at: Mark, depth: usize, may_split: bool) -> Result<Value, Error> {
        if let Some(tag) = event.tag().filter(|tag| !is_known(tag)) {
            return Err(Cause::Tag(tag.original()).at(at));
        }
        let value = match event {
            Event::Alias(id) => self.alias(id, depth),
            Event::Scalar(text, style, _, tag) => {
                let typed = match tag {
                    Some(tag) => matches!(tag.core_suffix(), Some("null" | "bool" | "int" | "float")),
                    None => style == ScalarStyle::Plain,
                };
                let scalar = if typed { Scalar::of_plain(&text) } else { Scalar::Text };
                self.charge(text.len() + 1, depth).map(|()| Value::Scalar(text.into(), scalar))
            }
            Event::SequenceStart(..) => return self.list(at, depth + 1, may_split),
            Event::MappingStart(..) => return self.map(at, depth + 1, may_split && depth == 0),
            _ => Err(Cause::Syntax("a value is missing".into())),
        };
        value.map_err(|cause| cause.at(at))
    }

    /// Counts one value that was written out.
    fn charge(&mut self, bytes: usize, depth: usize) -> Result<(), Cause> {
        let size = Size { bytes, values: 1 };
        self.size.add(size);
        self.deepest = self.deepest.max(depth);
        if self.open_anchors > 0 {
            self.anchored.add(size);
        }
        if depth > self.limits.depth {
            Err(Cause::TooDeep)
        } else if self.size.bytes > self.limits.bytes {
            Err(Cause::TooLarge)
        } else if self.size.values > MAX_VALUES {
            Err(Cause::TooManyValues)
        } else if self.anchored.bytes > self.limits.bytes || self.anchored.values > MAX_VALUES {
            Err(Cause::Anchors)
        } else {
            Ok(())
        }
    }

    fn alias(&mut self, id: usize, depth: usize) -> Result<Value, Cause> {
        let anchor = self.anchors.get(&id).ok_or(Cause::Cycle)?;
        self.size.add(anchor.size);
        self.aliased = self.aliased.saturating_add(anchor.size.bytes);
        let allowance = self.read.saturating_mul(MAX_ALIAS_RATIO).saturating_add(self.limits.bytes);
        if self.size.bytes > self.limits.bytes || self.size.values > MAX_VALUES || self.aliased > allowance {
            return Err(Cause::AliasBomb);
        }
        let value = anchor.value.clone();
        self.charge(0, depth + anchor.height).map(|()| value)
    }

    fn list(&mut self, at: Mark, depth: usize, may_split: bool) -> Result<Value, Error> {
        self.charge(2, depth).map_err(|cause| cause.at(at))?;
        let mut nodes = Vec::new();
        loop {
            let (event, at) = self.event()?;
            if matches!(event, Event::SequenceEnd) {
                return Ok(Value::List(nodes.into()));
            }
            let before = self.size;
            let node = self.node(event, at, depth, false)?;
            match &mut self.items {
                Some(take) if may_split => {
                    self.size = before;
                    take(node);
                }
                _ => nodes.push(node),
            }
        }
    }

    fn map(&mut self, at: Mark, depth: usize, may_split: bool) -> Result<Value, Error> {
        self.charge(1, depth).map_err(|cause| cause.at(at))?;
        let mut members = Vec::new();
        let mut names = HashSet::new();
        let mut merge = None;
        loop {
            let (event, at) = self.event()?;
            if matches!(event, Event::MappingEnd) {
                break;
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain)));
            let Value::Scalar(name, _) = self.node(event, at, depth, false)?.value else {
                return Err(Cause::ComplexKey.at(at));
            };
            let is_new = if is_merge { merge.is_none() } else { names.insert(name.clone()) };
            if !is_new {
                let error = Cause::DuplicateKey(name.to_string()).at(at);
                match &mut self.duplicates {
                    Some(duplicates) => duplicates.push(error),
                    None => return Err(error),
                }
            }
            let (event, value_at) = self.event()?;
            let node = self.node(event, value_at, depth, may_split && &*name == "items")?;
            match (is_new, is_merge) {
                (true, true) => merge = Some((members.len(), node)),
                (true, false) => members.push((Key { at, name }, node)),
                (false, _) => {}
            }
        }
        if let Some((index, sources)) = merge {
            members.splice(index..index, merged(&sources, names)?);
        }
        Ok(Value::Map(members.into()))
    }
}

fn is_known(tag: &Tag) -> bool {
    tag.suffix_in_namespace("tag:yaml.org,2002:").is_some() || tag.original() == "!"
}

/// The members that a merge key brings. The mapping's own keys, `taken`, win; then earlier sources do.
fn merged(sources: &Node, mut taken: HashSet<Rc<str>>) -> Result<Vec<(Key, Node)>, Error> {
    let sources = match &sources.value {
        Value::List(sources) => sources,
        _ => std::slice::from_ref(sources),
    };
    let mut brought = Vec::new();
    for source in sources {
        let Value::Map(members) = &source.value else { return Err(Cause::Merge.at(source.at)) };
        brought.extend(members.iter().filter(|(key, _)| taken.insert(key.name.clone())).cloned());
    }
    Ok(brought)
}
