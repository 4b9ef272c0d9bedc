//! The two things that cosign signs: a "simple signing" payload, and an in-toto statement in a DSSE envelope.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::flaw::Flaw;
use super::keys::{Key, Keys};

const SIMPLE_TYPE: &str = "cosign container image signature";
const IN_TOTO: &str = "application/vnd.in-toto+json";
/// What tells `cosign sign` from `cosign attest`, whose statement may well say that the artifact is unsafe.
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Format {
    SimpleSigning,
    Dsse,
}

/// A signature that is yet to be checked. It is stored as a part of a proof, so members may only be added.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signature {
    format: Format,
    payload: String,
    /// In base64.
    signature: String,
}

impl Signature {
    pub fn simple(payload: &[u8], signature: &str) -> Result<Self, Flaw> {
        Self::new(Format::SimpleSigning, payload.to_vec(), signature)
    }

    /// The signature of a Sigstore bundle, which has exactly one.
    pub fn from_bundle(bundle: &[u8]) -> Result<Self, Flaw> {
        let bundle = json(bundle)?;
        let envelope = &bundle["dsseEnvelope"];
        if envelope["payloadType"] != IN_TOTO {
            return Err(Flaw::Malformed);
        }
        Self::new(Format::Dsse, decode(string(&envelope["payload"])?)?, string(&envelope["signatures"][0]["sig"])?)
    }

    fn new(format: Format, payload: Vec<u8>, signature: &str) -> Result<Self, Flaw> {
        let payload = String::from_utf8(payload).map_err(|_| Flaw::Malformed)?;
        Ok(Self { format, payload, signature: signature.to_owned() })
    }

    /// The key by which this is a signature of the manifest with this digest.
    pub fn verify<'a>(&self, manifest: &str, keys: &'a Keys) -> Result<&'a Key, Flaw> {
        let payload = &self.payload;
        let message = match self.format {
            Format::SimpleSigning => payload.clone(),
            Format::Dsse => format!("DSSEv1 {} {IN_TOTO} {} {payload}", IN_TOTO.len(), payload.len()),
        };
        let signer = keys.signer(message.as_bytes(), &decode(&self.signature)?).ok_or(Flaw::OtherKey)?;
        let digests = self.digests()?;
        if digests.iter().any(|digest| digest == manifest) {
            return Ok(signer);
        }
        Err(digests.into_iter().next().map_or(Flaw::Malformed, Flaw::OtherDigest))
    }

    /// The digests that the payload vouches for.
    fn digests(&self) -> Result<Vec<String>, Flaw> {
        let payload = json(self.payload.as_bytes())?;
        match self.format {
            Format::SimpleSigning if payload["critical"]["type"] == SIMPLE_TYPE => {
                Ok(vec![string(&payload["critical"]["image"]["docker-manifest-digest"])?.to_owned()])
            }
            Format::SimpleSigning => Err(Flaw::Malformed),
            Format::Dsse if payload["predicateType"] == SIGN_PREDICATE => {
                let subjects = payload["subject"].as_array().into_iter().flatten();
                let hashes = subjects.filter_map(|subject| subject["digest"]["sha256"].as_str());
                Ok(hashes.map(|hash| format!("sha256:{hash}")).collect())
            }
            Format::Dsse => Err(Flaw::Attestation(string(&payload["predicateType"])?.to_owned())),
        }
    }
}

fn json(text: &[u8]) -> Result<Value, Flaw> {
    serde_json::from_slice(text).map_err(|_| Flaw::Malformed)
}

fn string(value: &Value) -> Result<&str, Flaw> {
    value.as_str().ok_or(Flaw::Malformed)
}

fn decode(base64: &str) -> Result<Vec<u8>, Flaw> {
    STANDARD.decode(base64.trim()).map_err(|_| Flaw::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// cosign 3 made the bundle with this RSA key.
    const KEY: &str = "-----BEGIN PUBLIC KEY-----
MIIBojANBgkqhkiG9w0BAQEFAAOCAY8AMIIBigKCAYEAxGVRx89WSa0ox+H2f2ps
TcBEhT17ihjEc/D+djIVTvKrChxwSqmnDfFxvbc7MUxeJc2HXCdWBanAvqaggoiU
tTsRdj5QDQnrN5fsvPE+TBNTi69vwN5Do+SptS0pMH/6S2QTU2JwuPNwFSxqTOrA
N6EuO5aq8UNTJOHCGgeQj4IS3inMChFfs54ABFRi/qXErnM0ES3zXmvtEhsi5Bfs
6HiXuxPmVAOXCma0jtuML+nIoWLdj6n8tAebbMhjEoU5vT46Mx+KhZAOCNVa0Sq+
i3hv4ibXp2zBefA9f4DX0ts7G7aM3VrNHvKzeYYTwArNe0SjCtjRhxy5j0teNCk6
vWOakHWtQ+MCNXJKp18cnxr0IoglJdln4wXWdtknmwMoPquxuxFbbQDkoDU++FpE
vjPzs8zjqRATnt2tdzRTdIXZN9Yhj1d6u+pN4SR9HhB691CBmUUJeNgUapPcNQ08
+aPqpKJb357ZgC+94ts1cbPODrXWZTIHMKDStZ/Qz6GzAgMBAAE=
-----END PUBLIC KEY-----";
    const BUNDLE: &str = r#"{"dsseEnvelope": {
        "payloadType": "application/vnd.in-toto+json",
        "payload": "eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjEiLCAic3ViamVjdCI6W3siZGlnZXN0Ijp7InNoYTI1NiI6IjU5MWUwZTkxM2FjZWQwZGNkOGUxMjY3YmVlODI4NWJjZWRkZDFkMjYwMmNmNjA4ZDlhMTk1YjQ3NGM4Yzc0NDkifSwgImFubm90YXRpb25zIjp7fX1dLCAicHJlZGljYXRlVHlwZSI6Imh0dHBzOi8vc2lnc3RvcmUuZGV2L2Nvc2lnbi9zaWduL3YxIn0=",
        "signatures": [{"sig": "sMvE0aewnVaVN849z8KtjAsnrARWhaImdMdYnjyo7epzkkP6EJYTJbwitmRquh8aJtwDakRfGL9JJFUvgtrZwEPW7NyWKeonALpHv778xlO/0fS1RbV7dVlfL+L6t+1Ohdo2buUwmXjvpxqfBmPKVzjfgbkyRkn7zmyDuBlqef5Qv0t0rj8RFMO9EiGX47oFrZ9oIaBTdKl7VoaP1u7HhuoNzOsR/1rFNWIcVSt3xhwI2yrC3JHqvRlr7zc67Qu9oJbIMCrORvk3/jvJJ5ZrSlA830PTyHM8y4J04bItglzPYN3pKEn43F6dw1Bc0GVFKx3lGpkY2ghHqCf8P4ePr1qgJF7Xsos+jIdEV4BM8phI+mkVkQziZGCrjyES+D6VUt9hT2v1qgX7DwCf+qexJMfiu4vW0HbBA4qRAOBRNM6u83Hccz6LxRAfom5hjKNcNeOMwvFv3vkvnoZ3Pi6fT8tXCknc0CyJRKQkvJPHl7pcmw4POe/JqZNVKPpoYLci"}]
    }}"#;
    const MANIFEST: &str = "sha256:591e0e913aced0dcd8e1267bee8285bceddd1d2602cf608d9a195b474c8c7449";

    #[test]
    fn an_rsa_signature_holds_for_its_own_digest_key_and_format_alone() {
        let mut keys = Keys::default();
        keys.add(KEY.as_bytes()).unwrap();
        let signature = Signature::from_bundle(BUNDLE.as_bytes()).unwrap();
        assert_eq!(signature.verify(MANIFEST, &keys).ok(), keys.iter().next());
        assert_eq!(signature.verify("sha256:0", &keys), Err(Flaw::OtherDigest(MANIFEST.into())));
        assert_eq!(signature.verify(MANIFEST, &Keys::default()), Err(Flaw::OtherKey));
        let relabelled = Signature { format: Format::SimpleSigning, ..signature };
        assert_eq!(relabelled.verify(MANIFEST, &keys), Err(Flaw::OtherKey));
    }
}
