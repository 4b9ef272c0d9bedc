//! Copies an object from the server's answer into the form in which a cache keeps it.

use std::borrow::Cow;
use std::cell::RefCell;

use super::header::{Scan, Span};
use super::resource::MANAGED_FIELDS;
use super::{Object, ObjectError, Path, Resource, json, path};

/// The capacity that [`JOINED`] keeps.
const KEPT_CAPACITY: usize = 64 << 10;

thread_local! {
    /// Where the parts of a text are joined. It stays in the processor's cache, so the second copy costs little.
    static JOINED: RefCell<String> = RefCell::default();
}

impl Object {
    /// Parses the object at the start of `text`, less what `resource` drops. Also returns the position after it.
    ///
    /// The items of a built-in kind's list have no `apiVersion` or `kind`, and get the resource's.
    pub fn admit(text: &str, resource: &Resource) -> Result<(Self, usize), ObjectError> {
        let scan = Scan::of(text)?;
        let text = &text[..scan.end];
        let type_members = || {
            format!(r#"{{"apiVersion":{},"kind":{},"#, json::quote(&resource.api_version), json::quote(&resource.kind))
        };
        let drops_managed_fields = resource.drop.iter().any(|path| path.as_str() == MANAGED_FIELDS);
        let [has_api_version, has_kind] = [scan.header.api_version, scan.header.kind].map(|span| span.len() > 0);
        let key = scan.key(text)?;
        let drops_more = resource.drop.len() > usize::from(drops_managed_fields);
        if resource.metadata_only || drops_more || has_api_version != has_kind {
            let mut paths: Vec<&str> = resource.drop.iter().map(Path::as_str).collect();
            paths.extend(["/apiVersion", "/kind"]);
            let metadata = || format!(r#"{{"metadata":{}}}"#, scan.header.metadata.of(text).unwrap_or("{}"));
            let source: Cow<'_, str> = if resource.metadata_only { metadata().into() } else { text.into() };
            let mut rest = String::with_capacity(source.len());
            path::copy_without(&source, &paths, &mut rest);
            return Ok((Self::parse(type_members() + &rest[1..])?, scan.end));
        }

        // The usual case only copies, and keeps the header that the scan found.
        let cut = if drops_managed_fields { scan.managed_fields } else { Span::default() };
        let opening: Cow<'_, str> = if has_kind { "{".into() } else { type_members().into() };
        let kept = [&opening, &text[1..cut.start.max(1) as usize], &text[cut.end.max(1) as usize..]];
        let mut header = scan.header;
        header.shift(cut, opening.len() as u32 - 1);
        if !has_kind {
            let api_version = r#"{"apiVersion":"#.len();
            let end = json::value_end(&opening, api_version).ok_or(ObjectError::Malformed)?;
            header.api_version = Span { start: api_version as u32, end: end as u32 };
            header.kind = Span { start: (end + r#","kind":"#.len()) as u32, end: opening.len() as u32 - 1 };
        }
        JOINED.with_borrow_mut(|joined| {
            joined.extend(kept);
            let object = Self::new(joined, key, header);
            joined.clear();
            joined.shrink_to(KEPT_CAPACITY);
            Ok((object, scan.end))
        })
    }
}
