//! The terms under which an index holds references, and how to find those that refer to an object.
//!
//! One term holds a whole reference, so the name of one never meets the namespace or the kind of another.

use kube_rewire_sdk::syntax::reference::Reference;

use super::slots::Slots;
use super::values::{UNREADABLE, with_values};
use crate::object::{Object, Path};

/// What a term says of the namespace of its target.
#[derive(Clone, Copy)]
enum Place<'a> {
    In(&'a str),
    /// Neither the reference nor its referrer has a namespace.
    Anywhere,
    /// The target has no namespace, so that of the reference does not count.
    Cluster,
}

/// The lengths keep the parts apart, whatever they hold.
fn term(place: Place<'_>, kind: Option<&str>, name: &str) -> String {
    let kind = kind.unwrap_or_default();
    let length = kind.len();
    match place {
        Place::In(namespace) => format!("{} {namespace}{length} {kind}{name}", namespace.len()),
        Place::Anywhere => format!("*{length} {kind}{name}"),
        Place::Cluster => format!("-{length} {kind}{name}"),
    }
}

/// What `each` makes of each reference at `path`. `None` stands for JSON that cannot be decoded.
fn read<T>(referrer: &Object, path: &Path, each: impl Fn(Reference<'_>) -> T) -> Option<Vec<T>> {
    let home = referrer.key().namespace();
    with_values(referrer, path, |values| {
        values.into_iter().filter_map(|value| Reference::from_value(value, home)).map(each).collect()
    })
}

pub fn refers_to(referrer: &Object, path: &Path, target: &Object) -> bool {
    let key = target.key();
    let refers = read(referrer, path, |it| it.refers_to(&target.kind(), key.namespace(), key.name()));
    refers.is_none_or(|refers| refers.contains(&true))
}

pub fn terms(referrer: &Object, path: &Path) -> Vec<String> {
    let terms = read(referrer, path, |Reference { name, namespace, kind }| {
        [namespace.map_or(Place::Anywhere, Place::In), Place::Cluster].map(|place| term(place, kind, name))
    });
    terms.map_or_else(|| vec![UNREADABLE.into()], Vec::into_flattened)
}

/// The sets that hold exactly the referrers of `target`.
pub fn referrers<'a>(target: &Object, slots: impl Fn(&str) -> Option<&'a Slots>) -> Vec<&'a Slots> {
    let places: &[Place<'_>] = match target.key().namespace() {
        Some(namespace) => &[Place::In(namespace), Place::Anywhere],
        None => &[Place::Cluster],
    };
    let kind = target.kind();
    let terms =
        places.iter().flat_map(|place| [Some(&*kind), None].map(|kind| term(*place, kind, target.key().name())));
    terms.filter_map(|term| slots(&term)).chain(slots(UNREADABLE)).collect()
}
