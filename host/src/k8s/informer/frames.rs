//! Reads watch frames straight into objects, in one pass over their bytes.

use std::borrow::Cow;

use kube_rewire_core::object::{Object, Resource, json};

use crate::k8s::RequestError;

pub enum Frame {
    Put(Object),
    Delete(Object),
    Bookmark(String),
    /// An object that cannot be cached.
    Skipped,
}

impl Frame {
    /// The resourceVersion from which a watch resumes after this frame.
    pub fn version(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Put(object) | Self::Delete(object) => Some(object.resource_version()),
            Self::Bookmark(version) => Some(version.into()),
            Self::Skipped => None,
        }
    }
}

/// Reads one line of a watch. The server's `ERROR` is an error here.
pub fn frame(line: &str, resource: &Resource) -> Result<Frame, RequestError> {
    let (kind, at) = envelope(line).ok_or(RequestError::Malformed)?;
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

/// The text of `type`, and where `object` starts. It stops there, if `type` comes first as it does from the API server.
fn envelope(line: &str) -> Option<(&str, usize)> {
    let mut members = json::Children::of(line, json::skip_space(line, 0));
    let mut kind = None;
    let mut object = None;
    while kind.is_none() || object.is_none() {
        let member = members.next()?;
        match member.name.as_deref()? {
            "type" => kind = line.get(member.value..members.value_end()?),
            "object" => object = Some(member.value),
            _ => {}
        }
    }
    kind.zip(object)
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
