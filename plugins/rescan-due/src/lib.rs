use std::time::{Duration, UNIX_EPOCH};

use kube_rewire_sdk::Describe;
use kube_rewire_sdk::prelude::*;
use kube_rewire_sdk::settings::{FieldPath, GoDuration};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// Passes objects whose timestamp is older than an interval, or requests each when it is due.
#[derive(Deserialize, Describe)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[describe(delays)]
struct RescanDue {
    /// The path of an RFC 3339 time, such as /status/lastScanTime.
    timestamp: FieldPath,
    /// A duration, such as 12h.
    interval: GoDuration,
    /// A path; the mapper does not wait where its value differs from the generation.
    observed_generation: Option<FieldPath>,
}

impl Predicate for RescanDue {
    fn filter(&self, event: &Event) -> Result<bool> {
        Ok(self.age(event).is_some_and(|age| age > *self.interval))
    }
}

impl Mapper for RescanDue {
    fn requests(&self, event: &Event) -> Result<Vec<Request>> {
        if event.kind() == EventKind::Delete {
            return Ok(Vec::new());
        }
        let age = if self.is_edited(event) { None } else { self.age(event) };
        let delay = age.map_or(Duration::ZERO, |age| self.interval.saturating_sub(age));
        Ok(vec![event.object().request().after(delay)])
    }

    fn validate(&self, _: &Grants) -> Result<()> {
        if self.interval.is_zero() {
            return Err(Error::new("setting interval: it must be longer than 0, such as 12h"));
        }
        Ok(())
    }
}

impl RescanDue {
    /// How old the timestamp is: zero for one in the future, and none for one that is absent or unreadable.
    fn age(&self, event: &Event) -> Option<Duration> {
        let scanned = self.scanned(event.object()).inspect_err(|error| warn!("{error}")).ok()??;
        let now = event.now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
        let nanos = now.saturating_add_signed(-scanned.unix_timestamp_nanos());
        Some(Duration::from_nanos_u128(nanos))
    }

    fn scanned(&self, object: &Object) -> Result<Option<OffsetDateTime>> {
        let Some(text) = object.field::<String>(&self.timestamp)? else { return Ok(None) };
        OffsetDateTime::parse(&text, &Rfc3339)
            .map(Some)
            .map_err(|_| Error::new(format!("{object}: {}: {text:?} is not an RFC 3339 time", &*self.timestamp)))
    }

    /// Whether the last scan was of another generation. An unreadable record of it counts as one.
    fn is_edited(&self, event: &Event) -> bool {
        let object = event.object();
        let generation = object.generation();
        let observed = |path: &FieldPath| object.field::<i64>(path).inspect_err(|error| warn!("{error}")).ok();
        event.old().is_some_and(|old| old.generation() != generation)
            || self.observed_generation.as_ref().is_some_and(|path| observed(path) != Some(generation))
    }
}

kube_rewire_sdk::export!(predicate + mapper: RescanDue);

#[cfg(test)]
mod tests;
