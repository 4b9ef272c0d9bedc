//! An object's earlier state, as the few bytes by which it differs from the next.

use super::Object;
use super::header::Header;

/// Texts are compared in this many parts, since an update changes the resourceVersion and something far from it.
const PARTS: usize = 6;

#[derive(Clone)]
pub struct Delta {
    parts: [Part; PARTS],
    /// The bytes that only the earlier state has, part after part.
    own: Box<[u8]>,
}

/// The earlier part is the start of the later one, then bytes of its own, and then the end of the later one.
#[derive(Clone, Copy)]
struct Part {
    /// The length of the later part. A copy of that object may have a header that would cut it elsewhere.
    later: u32,
    same_start: u32,
    own: u32,
    same_end: u32,
}

impl Delta {
    pub fn between(earlier: &Object, later: &Object) -> Self {
        let mut own = [&[][..]; PARTS];
        let [earlier, later] = [earlier, later].map(parts);
        let parts = std::array::from_fn(|index| {
            let (earlier, later) = (earlier[index], later[index]);
            let same_start = same_start(earlier, later);
            let same_end = same_end(&earlier[same_start..], &later[same_start..]);
            own[index] = &earlier[same_start..earlier.len() - same_end];
            Part {
                later: later.len() as u32,
                same_start: same_start as u32,
                own: own[index].len() as u32,
                same_end: same_end as u32,
            }
        });
        Self { parts, own: own.concat().into() }
    }

    /// The earlier state. `later` must have the text that the delta was made with.
    pub fn earlier(&self, later: &Object) -> Object {
        let mut text = Vec::with_capacity(later.text().len() + self.own.len());
        let mut own = &self.own[..];
        let mut rest = later.text().as_bytes();
        for part in &self.parts {
            let later = rest.split_off(..part.later as usize).unwrap_or_default();
            text.extend_from_slice(&later[..part.same_start as usize]);
            text.extend_from_slice(own.split_off(..part.own as usize).unwrap_or_default());
            text.extend_from_slice(&later[later.len() - part.same_end as usize..]);
        }
        Object::restore(&text, later.key())
    }
}

/// Cuts the text at the resourceVersion, after the metadata, around the longest member and before the status.
fn parts(object: &Object) -> [&[u8]; PARTS] {
    let (text, header) = (object.text().as_bytes(), object.header());
    let Header { resource_version, metadata, longest, status, .. } = header;
    let mut cuts = [resource_version.start, metadata.end, longest.start, longest.end, status.start, text.len() as u32];
    cuts.sort_unstable();
    let mut start = 0;
    cuts.map(|end| &text[std::mem::replace(&mut start, end as usize)..end as usize])
}

/// So many bytes are compared in one go.
const LANE: usize = 32;

fn same_start(a: &[u8], b: &[u8]) -> usize {
    let lanes = a.as_chunks::<LANE>().0.iter().zip(b.as_chunks::<LANE>().0);
    let same = LANE * lanes.take_while(|(a, b)| a == b).count();
    same + a[same..].iter().zip(&b[same..]).take_while(|(a, b)| a == b).count()
}

fn same_end(a: &[u8], b: &[u8]) -> usize {
    let lanes = a.as_rchunks::<LANE>().1.iter().rev().zip(b.as_rchunks::<LANE>().1.iter().rev());
    let same = LANE * lanes.take_while(|(a, b)| a == b).count();
    let [a, b] = [a, b].map(|text| text[..text.len() - same].iter().rev());
    same + a.zip(b).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::tests::widget;

    #[test]
    fn the_earlier_state_comes_back_byte_for_byte_whatever_the_order_of_its_members() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut state = || {
            let mut word =
                |most| String::from_iter((0..rng.usize(..most)).map(|_| rng.choice(['é', 'è', 'x']).unwrap()));
            let mut members = vec![
                format!(r#""metadata":{{"name":"a","resourceVersion":"{}"}}"#, word(3)),
                r#""apiVersion":"v1","kind":"Widget""#.to_owned(),
                format!(r#""spec":"{}{}""#, "y".repeat(70), word(3)),
                format!(r#""status":"{}{}""#, word(90), "z".repeat(70)),
            ];
            members.truncate(rng.usize(2..=4));
            if rng.bool() {
                rng.shuffle(&mut members);
            }
            Object::parse(format!("{{{}}}", members.join(","))).unwrap()
        };
        for _ in 0..5000 {
            let (earlier, later) = (state(), state());
            let restored = Delta::between(&earlier, &later).earlier(&later);
            assert_eq!((restored.text(), restored.resource_version()), (earlier.text(), earlier.resource_version()));
        }
    }

    #[test]
    fn a_copy_of_a_listed_object_serves_as_well_as_that_object() {
        let resource = crate::object::Resource::new("v1", "Pod");
        let listed = |version| {
            Object::admit(&json!({"metadata": {"name": "a", "resourceVersion": version}}).to_string(), &resource)
        };
        let [earlier, later] = ["9", "10"].map(|version| listed(version).unwrap().0);
        let copy = Object::parse(later.text()).unwrap();
        assert_eq!(Delta::between(&earlier, &later).earlier(&copy).text(), earlier.text());
    }

    #[test]
    fn a_small_change_to_a_large_object_takes_a_few_bytes() {
        let state = |version, phase| widget("a/x", version, json!({"spec": "x".repeat(9000), "status": phase}));
        assert_eq!(Delta::between(&state(17, "Pending"), &state(25, "Ready")).own.len(), "17Pending".len());
    }
}
