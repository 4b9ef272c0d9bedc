//! Looks in a registry for a manifest's signatures, wherever cosign puts them.
//!
//! | Place | Written by |
//! |---|---|
//! | the tag `sha256-HASH.sig` | cosign 2 |
//! | the referrers API | cosign 3 |
//! | the index with the tag `sha256-HASH` | cosign 3, where the registry lacks that API |

use std::collections::{BTreeSet, HashMap};

use http::header::{ACCEPT, LINK};
use http::{Method, StatusCode};
use kube_rewire_sandbox as sandbox;
use reqwest::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::flaw::{Flaw, Unsigned};
use super::keys::Keys;
use super::payload::Signature;
use super::proof::Proof;
use crate::sources::oci::repository::Repository;
use crate::sources::oci::{RegistryError, layout};

/// The most signatures, and the most referrers, that are read in each place.
const MAX_COUNT: usize = 100;
/// The most bytes of a signature, of its manifest, and of a page of referrers.
const MAX_BYTES: usize = 1 << 20;
const MAX_PAGES: usize = 10;

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
/// The bundle's version follows.
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// How the type of a referrer with a signature begins. In the index that cosign writes, it is that of the empty
/// configuration.
const REFERRER_TYPES: [&str; 3] = [BUNDLE, "application/vnd.dev.cosign.", "application/vnd.oci."];

/// A manifest or an index.
#[derive(Default, Deserialize)]
struct Listing {
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    artifact_type: Option<String>,
    digest: String,
    annotations: Option<HashMap<String, String>>,
}

/// Finds a valid signature of `manifest` by one of `keys`. It is an error if there is none and a request has failed,
/// since that request might have found one.
pub async fn search(
    repository: &mut Repository,
    manifest: &[u8],
    keys: &Keys,
) -> Result<Result<Proof, Unsigned>, RegistryError> {
    let digest = sandbox::digest(manifest);
    let unsigned = Unsigned { manifest: digest, flaws: BTreeSet::new() };
    let mut search = Search { repository, keys, unsigned, allowance: 0 };
    let mut failure = None;
    for place in [Place::SignatureTag, Place::Referrers, Place::ReferrersTag] {
        match search.look_in(place).await {
            Ok(Some(signature)) => {
                return Ok(Ok(Proof { manifest: String::from_utf8_lossy(manifest).into_owned(), signature }));
            }
            Ok(None) => {}
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    failure.map_or(Ok(Err(search.unsigned)), |error| Err(RegistryError::Signatures(error.into())))
}

enum Place {
    SignatureTag,
    Referrers,
    ReferrersTag,
}

struct Search<'a> {
    repository: &'a mut Repository,
    keys: &'a Keys,
    unsigned: Unsigned,
    /// How many more signatures may be read in this place.
    allowance: usize,
}

type Found<T> = Result<Option<T>, RegistryError>;

impl Search<'_> {
    async fn look_in(&mut self, place: Place) -> Found<Signature> {
        self.allowance = MAX_COUNT;
        let tag = self.unsigned.manifest.replace(':', "-");
        let referrers = match place {
            Place::SignatureTag => return self.in_manifest(&format!("{tag}.sig")).await,
            Place::Referrers => self.referrers().await?,
            Place::ReferrersTag => self.listing(&tag).await?.manifests.unwrap_or_default(),
        };
        // Each tool appends, so the latest come last.
        for (index, referrer) in referrers.iter().rev().filter(|referrer| referrer.may_sign()).enumerate() {
            if index == MAX_COUNT {
                return Ok(self.note(Err(Flaw::TooMany(MAX_COUNT))));
            } else if let Some(signature) = self.in_manifest(&referrer.digest).await? {
                return Ok(Some(signature));
            }
        }
        Ok(None)
    }

    async fn in_manifest(&mut self, name: &str) -> Found<Signature> {
        let layers = self.listing(name).await?.layers.unwrap_or_default();
        for layer in layers.iter().rev().filter(|layer| layer.is_signature()) {
            let Some(allowance) = self.allowance.checked_sub(1) else {
                return Ok(self.note(Err(Flaw::TooMany(MAX_COUNT))));
            };
            self.allowance = allowance;
            let Some(content) = self.blob(&layer.digest).await? else { continue };
            let checked = layer.signature(&content).and_then(|signature| {
                signature.verify(&self.unsigned.manifest, self.keys)?;
                Ok(signature)
            });
            if let Some(signature) = self.note(checked) {
                return Ok(Some(signature));
            }
        }
        Ok(None)
    }

    async fn referrers(&mut self) -> Result<Vec<Descriptor>, RegistryError> {
        let mut referrers = Vec::new();
        let mut next = Some(format!("referrers/{}", self.unsigned.manifest));
        for _ in 0..MAX_PAGES {
            let Some(page) = next.take() else { break };
            let response = match self.get(&page).await {
                Err(RegistryError::Status { status, .. }) if means_no_such_api(status) => break,
                response => response?,
            };
            let Some(response) = response else { break };
            next = next_page(&response);
            // A server that lacks the API may answer with any page.
            let index = self.read(response).await?.and_then(|text| parse::<Listing>(&text).ok());
            referrers.extend(index.and_then(|index| index.manifests).into_iter().flatten());
        }
        self.unsigned.flaws.extend(next.map(|_| Flaw::TooMany(MAX_COUNT)));
        Ok(referrers)
    }

    /// The manifest or the index with this tag or digest. It is empty if there is none.
    async fn listing(&mut self, name: &str) -> Result<Listing, RegistryError> {
        let Some(response) = self.get(&format!("manifests/{name}")).await? else { return Ok(Listing::default()) };
        let text = self.read(response).await?;
        Ok(text.and_then(|text| self.note(parse(&text))).unwrap_or_default())
    }

    /// Its digest is not checked, since only the signature in it counts.
    async fn blob(&mut self, digest: &str) -> Found<Vec<u8>> {
        match self.get(&format!("blobs/{digest}")).await? {
            Some(response) => self.read(response).await,
            None => Ok(self.note(Err(Flaw::Malformed))),
        }
    }

    async fn get(&mut self, path: &str) -> Found<Response> {
        let get = self.repository.request(Method::GET, path)?.header(ACCEPT, layout::ACCEPTED.join(", "));
        match self.repository.send(get).await {
            Err(RegistryError::Status { status: StatusCode::NOT_FOUND, .. }) => Ok(None),
            response => response.map(Some),
        }
    }

    async fn read(&mut self, response: Response) -> Found<Vec<u8>> {
        match self.repository.read(response, MAX_BYTES).await {
            Err(RegistryError::TooLarge(limit)) => Ok(self.note(Err(Flaw::TooLarge(limit)))),
            bytes => bytes.map(Some),
        }
    }

    /// Keeps a flaw for the message.
    fn note<T>(&mut self, result: Result<T, Flaw>) -> Option<T> {
        result.map_err(|flaw| self.unsigned.flaws.insert(flaw)).ok()
    }
}

impl Descriptor {
    fn may_sign(&self) -> bool {
        let fits = |kind: &str| kind.is_empty() || REFERRER_TYPES.iter().any(|start| kind.starts_with(start));
        layout::is_digest(&self.digest) && self.artifact_type.as_deref().is_none_or(fits)
    }

    fn is_signature(&self) -> bool {
        layout::is_digest(&self.digest) && (self.media_type == SIMPLE_SIGNING || self.media_type.starts_with(BUNDLE))
    }

    fn signature(&self, content: &[u8]) -> Result<Signature, Flaw> {
        if self.media_type != SIMPLE_SIGNING {
            return Signature::from_bundle(content);
        }
        let signature = self.annotations.as_ref().and_then(|annotations| annotations.get(SIGNATURE_ANNOTATION));
        Signature::simple(content, signature.ok_or(Flaw::Malformed)?)
    }
}

fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, Flaw> {
    serde_json::from_slice(text).map_err(|_| Flaw::Malformed)
}

/// The standard asks for 404, but registries and their gateways refuse a path that they do not know in many ways.
fn means_no_such_api(status: StatusCode) -> bool {
    status == StatusCode::NOT_IMPLEMENTED || status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS
}

/// The URL in `Link: <URL>; rel="next"`, unless it leads to another server.
fn next_page(response: &Response) -> Option<String> {
    let links = response.headers().get_all(LINK).iter().filter_map(|links| links.to_str().ok());
    let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    let (target, _) = links.find(|(_, parameters)| parameters.contains("next"))?;
    let url = response.url().join(target).ok()?;
    (url.origin() == response.url().origin()).then(|| url.into())
}
