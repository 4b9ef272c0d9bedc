//! Compresses objects against a sample of their kind.
//!
//! The dictionary is simply a recent object. Lists come sorted by name, so neighbours are alike, as a Deployment's Pods
//! are. That needs no training, and follows a kind whose objects differ from one namespace to the next.

use std::sync::OnceLock;

use lz4_flex::block;
use triomphe::ThinArc;

use super::{Key, Object};

/// An object that does not shrink to this part of its size may become the next sample.
const GOOD_RATIO: usize = 4;
/// A sample serves at least this many objects, since it is not compressed itself.
const MIN_USES: usize = 16;

/// A compressed state of an object. Clones share it.
#[derive(Clone)]
pub struct Packed(ThinArc<Head, u8>);

struct Head {
    key: Key,
    sample: Object,
    /// The length of the text.
    size: usize,
    opened: OnceLock<Object>,
}

impl Packed {
    fn head(&self) -> &Head {
        &self.0.header.header
    }

    pub fn key(&self) -> &Key {
        &self.head().key
    }

    pub fn size(&self) -> usize {
        self.head().size
    }

    /// The object, which from now on is kept beside the compressed bytes. So all who read it share one copy.
    pub fn open(&self) -> &Object {
        self.head().opened.get_or_init(|| self.decompress())
    }

    /// The object, for one use. It leaves no copy behind.
    pub fn peek(&self) -> Object {
        self.head().opened.get().cloned().unwrap_or_else(|| self.decompress())
    }

    /// The same state, without the copy that [`Self::open`] keeps.
    pub fn closed(&self) -> Self {
        let Head { key, sample, size, .. } = self.head();
        let head = Head { key: key.clone(), sample: sample.clone(), size: *size, opened: OnceLock::new() };
        Self(ThinArc::from_header_and_slice(head, &self.0.slice))
    }

    pub fn is(&self, other: &Self) -> bool {
        self.0.as_ptr() == other.0.as_ptr()
    }

    fn decompress(&self) -> Object {
        let Head { key, sample, size, .. } = self.head();
        let text = block::decompress_with_dict(&self.0.slice, *size, sample.as_ref());
        Object::restore(&text.expect("these bytes were compressed with this sample"), key)
    }
}

#[derive(Default)]
pub struct Packer {
    sample: Option<Object>,
    uses: usize,
}

impl Packer {
    /// `None` if the object becomes the next sample, or if compressing it would save nothing.
    pub fn pack(&mut self, object: &Object) -> Option<Packed> {
        let size = object.text().len();
        let Some(sample) = &self.sample else {
            self.sample = Some(object.clone());
            return None;
        };
        let bytes = block::compress_with_dict(object.as_ref(), sample.as_ref());
        self.uses += 1;
        if self.uses > MIN_USES && bytes.len() > size / GOOD_RATIO {
            *self = Self { sample: Some(object.clone()), uses: 0 };
            return None;
        }
        let head = || Head { key: object.key().clone(), sample: sample.clone(), size, opened: OnceLock::new() };
        (bytes.len() < size).then(|| Packed(ThinArc::from_header_and_slice(head(), &bytes)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::tests::widget;

    #[test]
    fn the_sample_follows_the_objects_and_each_comes_back_as_it_was() {
        let (mut packer, mut rng) = (Packer::default(), fastrand::Rng::with_seed(1));
        let (mut whole, mut kept) = (0, 0);
        for family in 0..10 {
            let spec = String::from_iter((0..2000).map(|_| rng.alphanumeric())) + "é";
            for member in 0..100 {
                let object = widget(&format!("team-{family}/pod-{member}"), member, json!({"spec": spec}));
                let packed = packer.pack(&object);
                assert_eq!(packed.as_ref().map_or(object.clone(), Packed::peek).text(), object.text());
                whole += object.text().len();
                kept += packed.map_or(object.text().len(), |packed| packed.0.slice.len());
            }
        }
        assert!(kept < whole / 10, "{kept} of {whole}");
    }

    #[test]
    fn readers_share_one_copy_until_it_is_closed() {
        let mut packer = Packer::default();
        let [_, packed] = ["a/x", "a/y"].map(|key| packer.pack(&widget(key, 1, json!({}))));
        let packed = packed.unwrap();
        assert!(!packed.peek().is(&packed.peek()));
        assert!(packed.open().is(packed.open()) && packed.open().is(&packed.peek()));
        assert!(!packed.closed().peek().is(packed.open()));
    }
}
