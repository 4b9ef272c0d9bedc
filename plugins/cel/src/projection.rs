//! The parts of a cached object that an expression uses. Only those are fetched from the host.

use std::collections::BTreeMap;

use cel::common::value::Val;
use kube_rewire_sdk::prelude::*;

use crate::escapes::pointer_segment;
use crate::json;

/// A tree of members, whose root is the object.
#[derive(Debug, Default)]
pub struct Projection {
    need: Need,
    members: BTreeMap<String, Projection>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It is only on the way to its members.
    #[default]
    Members,
    /// It also matters whether it is there.
    Presence,
    Whole,
}

impl Projection {
    pub fn add(&mut self, path: &[String], need: Need) {
        let node = path.iter().fold(self, |node, key| node.members.entry(key.clone()).or_default());
        node.need = node.need.max(need);
    }

    /// The pointers of the leaves.
    pub fn paths(&self) -> Vec<String> {
        if self.need == Need::Whole || self.members.is_empty() {
            return vec![String::new()];
        }
        let below = |(key, member): (&String, &Self)| {
            let segment = pointer_segment(key);
            member.paths().into_iter().map(move |path| format!("{segment}{path}"))
        };
        self.members.iter().flat_map(below).collect()
    }

    /// A value on which the expression gives what it would give on the whole object.
    pub fn fetch(&self, object: &Object) -> Result<Box<dyn Val>> {
        Ok(self.fetch_at(object, "")?.unwrap_or_else(|| Box::new(json::map([]))))
    }

    fn fetch_at(&self, object: &Object, pointer: &str) -> Result<Option<Box<dyn Val>>> {
        if self.need == Need::Whole {
            return Ok(object.field(pointer)?.map(json::to_cel));
        }
        let mut members = Vec::new();
        for (key, member) in &self.members {
            let value = member.fetch_at(object, &format!("{pointer}{}", pointer_segment(key)))?;
            members.extend(value.map(|value| (key.clone(), value)));
        }
        // A member that is there proves its parent, which is then not asked for.
        let must_ask = self.need == Need::Presence && !pointer.is_empty();
        let is_present = !members.is_empty() || (must_ask && object.json(pointer).is_some());
        Ok(is_present.then(|| Box::new(json::map(members)) as Box<dyn Val>))
    }
}
