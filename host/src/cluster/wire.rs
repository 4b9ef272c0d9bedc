//! Reads watch frames straight into objects, in one pass over their bytes.

use super::RequestError;
use crate::object::{Object, Resource, json};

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
    Ok(admit(line, at, resource).ok_or(RequestError::Malformed)?.0.map_or(Frame::Skipped, change))
}

/// The object at `at`, unless it cannot be cached, and the position after it. None if the text ends within it.
pub fn admit(text: &str, at: usize, resource: &Resource) -> Option<(Option<Object>, usize)> {
    match Object::admit(text.get(at..)?, resource) {
        Ok((object, length)) => Some((Some(object), at + length)),
        Err(error) => {
            let end = json::value_end(text, at)?;
            tracing::warn!(kind = resource.kind, "an object is skipped: {error}");
            Some((None, end))
        }
    }
}

pub fn string(text: &str, object: usize, name: &str) -> String {
    let value = json::member(text, object, name).and_then(|at| json::unquote(json::value_at(text, at)?));
    value.unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_in_the_stream_keeps_its_code() {
        let line = r#"{"object":{"kind":"Status","code":410,"message":"too old"},"type":"ERROR"}"#;
        assert_eq!(frame(line, &Resource::new("v1", "Pod")).err().unwrap().code(), Some(410));
    }
}
