//! Reads a list's page as it arrives, so that memory never holds more of its text than a few objects.

use kube_rewire_core::cache::PageEnd;
use kube_rewire_core::object::json::Children;
use kube_rewire_core::object::{Object, Resource, json};

use super::frames::{admit, string};
use crate::k8s::RequestError;

/// How many bytes are gathered before objects are read. A batch's last object is cut short, and so is scanned twice.
const BATCH: usize = 128 << 10;
/// The largest object, and the most that may surround a page's items.
const MAX_TEXT: usize = 32 << 20;

pub struct PageReader<'a> {
    resource: &'a Resource,
    /// What has not been read yet.
    text: String,
    decoder: encoding_rs::Decoder,
    /// The text ahead of the first item, once that has arrived.
    head: Option<String>,
    /// The length of `text` at which to try again. It doubles for a large object, which keeps the work linear.
    threshold: usize,
}

impl<'a> PageReader<'a> {
    pub fn new(resource: &'a Resource) -> Self {
        let decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        Self { resource, text: String::new(), decoder, head: None, threshold: BATCH }
    }

    /// Adds to `objects` the ones that are complete, now or with a later chunk.
    pub fn feed(&mut self, chunk: &[u8], objects: &mut Vec<Object>) -> Result<(), RequestError> {
        // With this much room the decoder takes the whole chunk.
        self.text.reserve(self.decoder.max_utf8_buffer_length(chunk.len()).ok_or(RequestError::TooLarge(MAX_TEXT))?);
        _ = self.decoder.decode_to_string(chunk, &mut self.text, false);
        if self.text.len() >= self.threshold {
            self.read(objects);
            if self.text.len() > MAX_TEXT {
                return Err(RequestError::TooLarge(MAX_TEXT));
            }
            self.threshold = BATCH.max(2 * self.text.len());
        }
        Ok(())
    }

    /// Fails unless the page was a whole list. Taking any other answer for an empty one would delete the cache.
    pub fn finish(mut self, objects: &mut Vec<Object>) -> Result<PageEnd, RequestError> {
        self.read(objects);
        let text = self.head.unwrap_or_default() + &self.text;
        let mut members = Children::of(&text, json::skip_space(&text, 0));
        let mut end = None;
        let mut has_items = false;
        while let Some((member, value)) = members.next_whole() {
            match (member.name.as_deref(), value) {
                (Some("metadata"), _) => {
                    end = Some(PageEnd {
                        version: string(value, 0, "resourceVersion"),
                        continue_token: string(value, 0, "continue"),
                    });
                }
                (Some("kind"), "\"Status\"") => return Err(RequestError::Malformed),
                (Some("items"), "[]" | "null") => has_items = true,
                (Some("items"), _) => return Err(RequestError::Malformed),
                _ => {}
            }
        }
        members.end().and(end).filter(|_| has_items).ok_or(RequestError::Malformed)
    }

    fn read(&mut self, objects: &mut Vec<Object>) {
        let text = &self.text;
        let mut at = 0;
        if self.head.is_none() {
            let items = json::member(text, json::skip_space(text, 0), "items");
            let Some(items) = items.filter(|at| text.as_bytes().get(*at) == Some(&b'[')) else { return };
            self.head = Some(text[..=items].to_owned());
            at = items + 1;
        }
        loop {
            at = json::skip_space(text, at);
            match text.as_bytes().get(at) {
                Some(b',') => at += 1,
                Some(b'{') => match admit(text, at, self.resource) {
                    Some((object, end)) => {
                        objects.extend(object);
                        at = end;
                    }
                    None => break,
                },
                _ => break,
            }
        }
        self.text.drain(..at);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &[u8], chunk: usize) -> Result<(Vec<String>, PageEnd), RequestError> {
        let (resource, mut objects) = (Resource::new("v1", "Pod"), Vec::new());
        let mut reader = PageReader::new(&resource);
        for chunk in text.chunks(chunk) {
            reader.threshold = 0;
            reader.feed(chunk, &mut objects)?;
        }
        let end = reader.finish(&mut objects)?;
        Ok((objects.iter().map(|object| format!("{} {}", object.kind(), object.key())).collect(), end))
    }

    #[test]
    fn only_a_whole_list_is_a_page_however_it_is_cut_into_chunks() {
        let items = r#""items": [{"metadata":{"name":"é€𝄞"}}, {"metadata":{}},{"metadata":{"name":"b"}} ]"#;
        let metadata = r#""metadata":{"continue":"c","resourceVersion":"7"}"#;
        for text in [format!("{{{items},{metadata}}}"), format!("{{{metadata},{items}}}")] {
            for chunk in 1..=text.len() {
                let (objects, end) = read(text.as_bytes(), chunk).unwrap();
                assert_eq!(objects, ["Pod é€𝄞", "Pod b"]);
                assert_eq!((&*end.version, &*end.continue_token), ("7", "c"));
            }
            (0..text.len()).for_each(|end| assert!(read(&text.as_bytes()[..end], 7).is_err(), "{end}"));
        }
        let table = r#"{"kind":"Table","metadata":{},"rows":[]}"#;
        for bad in ["{}", "<html>", table, r#"{"kind":"Status","metadata":{}}"#, r#"{"metadata":{},"items":[7,{}]}"#] {
            assert!(read(bad.as_bytes(), 3).is_err(), "{bad}");
        }
        assert!(read(br#"{"metadata":{},"items":null}"#, 3).unwrap().0.is_empty());
    }
}
