//! Reads list pages and watch frames straight into objects, in one pass over their bytes.

use super::RequestError;
use crate::object::json::{self, Children};
use crate::object::{Object, Resource};

#[derive(Default)]
pub struct Page {
    pub objects: Vec<Object>,
    pub version: String,
    /// Empty on the last page.
    pub continue_token: String,
}

pub fn page(text: &str, resource: &Resource) -> Result<Page, RequestError> {
    let (mut page, mut has_metadata) = (Page::default(), false);
    let mut members = Children::of(text, json::skip_space(text, 0));
    while let Some(member) = members.next() {
        match member.name.as_deref() {
            Some("metadata") => {
                page.version = string(text, member.value, "resourceVersion");
                page.continue_token = string(text, member.value, "continue");
                has_metadata = true;
            }
            Some("items") => {
                let mut items = Children::of(text, member.value);
                while let Some(item) = items.next() {
                    if let Some((object, end)) = admit(text, item.value, resource) {
                        page.objects.push(object);
                        items.resume(end);
                    }
                }
                items.end().into_iter().for_each(|end| members.resume(end));
            }
            // Taking any other answer for an empty list would delete the whole cache.
            Some("kind") if json::value_at(text, member.value) == Some("\"Status\"") => {
                return Err(RequestError::Malformed);
            }
            _ => {}
        }
    }
    members.end().filter(|_| has_metadata).map(|_| page).ok_or(RequestError::Malformed)
}

pub enum Frame {
    Put(Object),
    Delete(Object),
    Bookmark(String),
    /// An object that cannot be cached.
    Skipped,
}

/// Reads one line of a watch. The server's `ERROR` is an error here.
pub fn frame(line: &str, resource: &Resource) -> Result<Frame, RequestError> {
    let start = json::skip_space(line, 0);
    // Both lookups stop where the object starts, if `type` comes first as it does from the API server.
    let (kind, at) = (json::member(line, start, "type"), json::member(line, start, "object"));
    let (kind, at) = kind.and_then(|kind| json::value_at(line, kind)).zip(at).ok_or(RequestError::Malformed)?;
    let change = match kind {
        "\"ADDED\"" | "\"MODIFIED\"" => Frame::Put,
        "\"DELETED\"" => Frame::Delete,
        "\"BOOKMARK\"" => {
            let metadata = json::member(line, at, "metadata").ok_or(RequestError::Malformed)?;
            return Ok(Frame::Bookmark(string(line, metadata, "resourceVersion")));
        }
        "\"ERROR\"" => return Err(RequestError::status(None, json::value_at(line, at).unwrap_or_default(), None)),
        _ => return Err(RequestError::Malformed),
    };
    match admit(line, at, resource) {
        Some((object, _)) => Ok(change(object)),
        None => json::value_end(line, at).map(|_| Frame::Skipped).ok_or(RequestError::Malformed),
    }
}

/// The object at `at`, and the position after it.
fn admit(text: &str, at: usize, resource: &Resource) -> Option<(Object, usize)> {
    let admitted = Object::admit(text.get(at..)?, resource);
    let admitted = admitted.inspect_err(|error| tracing::warn!(kind = resource.kind, "an object is skipped: {error}"));
    admitted.ok().map(|(object, length)| (object, at + length))
}

fn string(text: &str, object: usize, name: &str) -> String {
    let value = json::member(text, object, name).and_then(|at| json::unquote(json::value_at(text, at)?));
    value.unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_list_is_a_page() {
        let resource = Resource::new("v1", "Pod");
        let text = r#"{"items":[{"metadata":{"name":"a"}},{"metadata":{}},{"metadata":{"name":"b"}}],"metadata":{"continue":"c","resourceVersion":"7"}}"#;
        let page = page(text, &resource).unwrap();
        assert_eq!(
            page.objects.iter().map(|o| format!("{} {}", o.kind(), o.key())).collect::<Vec<_>>(),
            ["Pod a", "Pod b"]
        );
        assert_eq!((&*page.version, &*page.continue_token), ("7", "c"));
        for bad in (0..text.len()).map(|end| &text[..end]).chain(["{}", "<html>", r#"{"kind":"Status","metadata":{}}"#])
        {
            assert!(super::page(bad, &resource).is_err(), "{bad}");
        }
    }

    #[test]
    fn an_error_in_the_stream_keeps_its_code() {
        let line = r#"{"object":{"kind":"Status","code":410,"message":"too old"},"type":"ERROR"}"#;
        assert_eq!(frame(line, &Resource::new("v1", "Pod")).err().unwrap().code(), Some(410));
    }
}
