//! Follows values through an expression, to learn which parts of a cached object are used, and which maps are requests.
//!
//! Each node has the [`Flow`]s that its value may carry. An operation that is not known to pass a value on untouched
//! uses all of it, so a gap in this file costs a larger fetch and never a wrong answer.

use cel::common::ast::{CallExpr, operators};

use super::macros::SORT_BY_KEYS;
use super::tree;

#[derive(Clone, PartialEq)]
pub struct Flow {
    pub origin: Origin,
    /// How many lists are around the value. Optionals are not counted.
    pub lists: usize,
}

#[derive(Clone, PartialEq)]
pub enum Origin {
    /// What is at `path` in an object that the read of this index gave.
    Read { index: usize, path: Vec<String> },
    /// The map of this index among those that are written out.
    Map(usize),
}

/// What an operation does with a value.
pub enum Fate {
    /// The result carries it, within this many lists.
    Carried(usize),
    /// Its content does not matter.
    Ignored,
    Used,
}

impl Flow {
    pub fn is_cached_object(&self) -> bool {
        self.lists == 0 && matches!(self.origin, Origin::Read { .. })
    }

    /// Its fate when one element is taken from the value that carries it.
    pub fn as_element(&self) -> Fate {
        self.lists.checked_sub(1).map_or(Fate::Used, Fate::Carried)
    }

    /// Its fate as the operand at `position` of the function `name`, where a method's target comes first.
    pub fn through(&self, name: &str, call: &CallExpr, position: usize) -> Fate {
        let in_list = self.lists > 0;
        let is_root = matches!(&self.origin, Origin::Read { path, .. } if path.is_empty());
        let is_map = is_root || matches!(self.origin, Origin::Map(_));
        match (name, position) {
            (operators::CONDITIONAL, 1 | 2) | ("or" | "orValue" | "value" | "optional.of" | "dyn", _) => {
                Fate::Carried(self.lists)
            }
            (operators::ADD | "optional.unwrap", _) | ("reverse" | "slice" | "unwrapOpt" | SORT_BY_KEYS, 0)
                if in_list =>
            {
                Fate::Carried(self.lists)
            }
            (operators::INDEX | operators::OPT_INDEX | "first" | "last", 0) => self.as_element(),
            ("flatten", 0) if call.args.is_empty() && self.lists > 1 => Fate::Carried(self.lists - 1),
            ("flatten", 0) if self.lists == 1 && is_map => Fate::Carried(1),
            ("size", 0) if in_list => Fate::Ignored,
            ("hasValue", 0) => Fate::Ignored,
            (operators::EQUALS | operators::NOT_EQUALS, _) if call.args.iter().any(tree::is_null) => Fate::Ignored,
            _ => Fate::Used,
        }
    }
}
