//! A run as it is handed to a reconciler, and its JSON: the protocol of the `log` and `http` reconcilers.
//!
//! The JSON is written straight from the queue's run. Going through a [`Request`](super::Request) would cost more than
//! printing the line does.

use std::sync::atomic::Ordering;

use crate::object::json;
use crate::policy::Origin;
use crate::queue::{Cause, Run};

pub struct Summons<'a> {
    pub controller: &'a str,
    pub run: &'a Run,
    pub traceparent: Option<String>,
}

impl Summons<'_> {
    /// The newest event of each kind. Nobody could wait for a version from before the server was restored.
    pub fn observed(&self) -> impl Iterator<Item = &Origin> {
        let is_current = |origin: &&Origin| origin.version.era == origin.outline.era.load(Ordering::Relaxed);
        self.run.trail.observed.iter().map(|origin| &**origin).filter(is_current).filter(|it| !it.version.is_empty())
    }

    pub fn json(&self) -> String {
        let (run, mut out) = (self.run, Line(String::with_capacity(512)));
        out.string(r#"{"controller":"#, self.controller);
        out.optional(r#","namespace":"#, run.key.namespace());
        out.string(r#","name":"#, run.key.name());
        out.number(r#","priority":"#, run.priority);
        out.number(r#","attempt":"#, run.attempt);
        out.list(r#","causes":"#, &run.trail.causes, |out, cause| {
            let origin = if let Cause::Event(origin) = cause { Some(origin) } else { None };
            out.optional(r#"{"watch":"#, origin.map(|origin| &*origin.outline.watch));
            out.string(r#","event":"#, cause.name());
            out.optional(r#","kind":"#, origin.map(|origin| &*origin.outline.kind));
            out.optional(r#","namespace":"#, origin.and_then(|origin| origin.object.namespace()));
            out.optional(r#","name":"#, origin.map(|origin| origin.object.name()));
            out.0.push('}');
        });
        out.list(r#","observed":"#, self.observed(), |out, origin| {
            out.string(r#"{"apiVersion":"#, &origin.outline.api_version);
            out.string(r#","kind":"#, &origin.outline.kind);
            origin.version.with_text(|version| out.string(r#","resourceVersion":"#, version));
            out.0.push('}');
        });
        out.0 + "}"
    }
}

/// Each method writes `lead` as it is, and then a value.
struct Line(String);

impl Line {
    #[inline(always)]
    fn string(&mut self, lead: &str, value: &str) {
        self.0.push_str(lead);
        json::push_quoted(&mut self.0, value);
    }

    #[inline(always)]
    fn optional(&mut self, lead: &str, value: Option<&str>) {
        match value {
            Some(value) => self.string(lead, value),
            None => self.0.extend([lead, "null"]),
        }
    }

    fn number(&mut self, lead: &str, value: impl itoa::Integer) {
        self.0.extend([lead, itoa::Buffer::new().format(value)]);
    }

    fn list<T>(&mut self, lead: &str, items: impl IntoIterator<Item = T>, write: impl Fn(&mut Self, T)) {
        self.0.extend([lead, "["]);
        for (index, item) in items.into_iter().enumerate() {
            self.0.extend((index > 0).then_some(','));
            write(self, item);
        }
        self.0.push(']');
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use super::*;
    use crate::event::{Event, Occasion, Version};
    use crate::object::tests::widget;
    use crate::policy::native;
    use crate::queue::Trail;
    use crate::reconciler::Request;
    use crate::time::Moment;

    #[test]
    fn the_json_is_what_the_librarys_request_serialises_to() {
        let cause = |watch: &str, key: &str, version: &str| {
            let policy = native::policy(watch, "1", vec![], vec![native::mapper(|_| Ok(vec![]))]);
            let object = widget("a/b", 1, serde_json::json!({}));
            let origin = Origin::of(&Event::from_cache(1, Occasion::Sweep, object, 0, Moment::now()), &policy.outline);
            Cause::Event(Arc::new(Origin { object: key.parse().unwrap(), version: Version::new(0, version), ..origin }))
        };
        for (key, version) in [("team/a", "812"), ("tab\t\"é\\\u{1}\u{7f}", "0\"x"), ("a\n/b", "")] {
            let mut trail = Trail::default();
            for cause in [Cause::Enqueue, cause(key, key, version), Cause::Requeue] {
                let run = Run { key: key.parse().unwrap(), priority: -100, attempt: 7, waited: Duration::ZERO, trail };
                let summons = Summons { controller: key, run: &run, traceparent: None };
                assert_eq!(summons.json(), serde_json::to_string(&Request::new(summons)).unwrap());
                trail = run.trail;
                trail.merge(cause.into());
            }
        }
    }
}
