//! The public keys of one plugin.

use std::collections::BTreeSet;

use kube_rewire_sandbox as sandbox;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer};
use webpki::{RawPublicKeyEntity, ring};

pub const MAX_KEY_FILE: usize = 1 << 20;
const MAX_KEYS: usize = 64;
const ADVICE: &str = "name the cosign.pub that `cosign generate-key-pair` or `cosign public-key` writes";

/// Ed25519 is missing because cosign signs with its variant Ed25519ph, which ring cannot check.
static ALGORITHMS: [&dyn SignatureVerificationAlgorithm; 4] = [
    ring::ECDSA_P256_SHA256,
    ring::ECDSA_P384_SHA384,
    // Older releases of cosign hash with SHA-256 whatever the curve.
    ring::ECDSA_P384_SHA256,
    ring::RSA_PKCS1_2048_8192_SHA256,
];

/// What is wrong with a file of keys. No variant quotes its content.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum KeyError {
    #[error("holds a private key, which the host must not have; {ADVICE}")]
    Private,
    #[error("holds no public key in PEM; {ADVICE}")]
    NoKey,
    #[error("holds something other than a PUBLIC KEY, such as a certificate; {ADVICE}")]
    OtherSection,
    #[error("holds a public key that is damaged or cut short")]
    Damaged,
    #[error("holds a key of a type that is not supported; use ECDSA P-256, ECDSA P-384 or RSA")]
    Unsupported,
    #[error("brings the plugin's keys to more than {MAX_KEYS}")]
    TooMany,
}

/// A SubjectPublicKeyInfo in DER.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key(Vec<u8>);

/// An empty set accepts no signature.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Keys(BTreeSet<Key>);

impl Key {
    pub fn fingerprint(&self) -> String {
        sandbox::digest(&self.0)
    }

    fn new(der: &[u8]) -> Result<Self, KeyError> {
        let key = Self(der.to_vec());
        let verdicts = key.verdicts(b"", b"").ok_or(KeyError::Damaged)?;
        // Only an algorithm that fits the key gets as far as to look at the signature.
        let is_supported = verdicts.contains(&Err(webpki::Error::InvalidSignatureForPublicKey));
        is_supported.then_some(key).ok_or(KeyError::Unsupported)
    }

    fn verdicts(&self, message: &[u8], signature: &[u8]) -> Option<[Result<(), webpki::Error>; 4]> {
        let der = SubjectPublicKeyInfoDer::from(&self.0[..]);
        let key = RawPublicKeyEntity::try_from(&der).ok()?;
        Some(ALGORITHMS.map(|algorithm| key.verify_signature(algorithm, message, signature)))
    }
}

impl Keys {
    /// Adds every key of a file.
    pub fn add(&mut self, file: &[u8]) -> Result<(), KeyError> {
        let pem = tidy(file);
        let sections = pem.matches("-----BEGIN ").count();
        if pem.contains("PRIVATE KEY-----") {
            return Err(KeyError::Private);
        } else if sections == 0 {
            return Err(KeyError::NoKey);
        } else if pem.matches("-----BEGIN PUBLIC KEY-----").count() != sections {
            return Err(KeyError::OtherSection);
        } else if pem.matches("-----END PUBLIC KEY-----").count() != sections {
            return Err(KeyError::Damaged);
        }
        for der in SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()) {
            self.0.insert(Key::new(&der.map_err(|_| KeyError::Damaged)?)?);
            if self.0.len() > MAX_KEYS {
                return Err(KeyError::TooMany);
            }
        }
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Key> {
        self.0.iter()
    }

    /// The key that made `signature`.
    pub fn signer(&self, message: &[u8], signature: &[u8]) -> Option<&Key> {
        self.iter().find(|key| key.verdicts(message, signature).is_some_and(|verdicts| verdicts.contains(&Ok(()))))
    }
}

/// Undoes what editors, shells and `cat` do to PEM: UTF-16, byte order marks, indents, and lines that run together.
fn tidy(file: &[u8]) -> String {
    let (text, ..) = encoding_rs::UTF_8.decode(file);
    let text = text.replace('\u{feff}', "").replace("KEY-----", "KEY-----\n");
    let text = text.replace("-----BEGIN ", "\n-----BEGIN ").replace("-----END ", "\n-----END ");
    Vec::from_iter(text.split(['\r', '\n']).map(str::trim)).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "-----BEGIN PUBLIC KEY-----
MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEHXY07JJ4AOVp5DwAeDAs9PmpHZzJ
3+q4wSJ0SUy/aUTOfDLv33Txi7JzcjOUG2VGm+Of6ynfdssZoigmrciBdA==
-----END PUBLIC KEY-----";
    const SECOND: &str = "-----BEGIN PUBLIC KEY-----
MHYwEAYHKoZIzj0CAQYFK4EEACIDYgAENhnKO8FCvzmBz0n0mupB/3XNlHnL5xUC
HELKBIXK+278flOfiuHdDENy2QbrfJDZwejtnz30ubYc4hpXMzxUlAwxm/lxYiQ0
6ZQAgY5KyBiIKJEB2DHoXYJQdXlcmaBa
-----END PUBLIC KEY-----";
    const ED25519: &str = "-----BEGIN PUBLIC KEY-----
MCowBQYDK2VwAyEAaEXYJX49U5j0SK1vVq+o/ipTY2I3CtUvA1IKypiHjpU=
-----END PUBLIC KEY-----";

    fn count(file: impl AsRef<[u8]>) -> Result<usize, KeyError> {
        let mut keys = Keys::default();
        keys.add(file.as_ref()).map(|()| keys.iter().count())
    }

    #[test]
    fn keys_are_read_however_they_were_saved() {
        let utf16 = Vec::from_iter(format!("\u{feff}{FIRST}").encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(count(utf16), Ok(1));
        for newline in ["\r\n", "\r", " ", "  \n\t  "] {
            assert_eq!(count(FIRST.replace('\n', newline)), Ok(1), "{newline:?}");
        }
        for between in ["", "\n", "\r\n\u{feff}", "\n\n# The next key.\n"] {
            assert_eq!(count(format!("\u{feff}{FIRST}{between}{SECOND}{between}{FIRST}")), Ok(2), "{between:?}");
        }
    }

    #[test]
    fn a_file_with_anything_but_usable_public_keys_is_refused_whole() {
        let beside = |other: &str| count(format!("{other}\n{SECOND}")).unwrap_err();
        assert_eq!(beside(&FIRST.replace("PUBLIC", "ENCRYPTED SIGSTORE PRIVATE")), KeyError::Private);
        assert_eq!(beside(&FIRST.replace("PUBLIC KEY", "CERTIFICATE")), KeyError::OtherSection);
        assert_eq!(beside(&FIRST[..60]), KeyError::Damaged);
        assert_eq!(beside(&FIRST.replace("MFkw", "")), KeyError::Damaged);
        assert_eq!(beside(&FIRST.replace("MFkw", "!!!!")), KeyError::Damaged);
        assert_eq!(beside(ED25519), KeyError::Unsupported);
        assert_eq!([count(""), count(b"\0asm\xff")], [Err(KeyError::NoKey), Err(KeyError::NoKey)]);
    }
}
