//! Client certificates that the API server accepts.

use anyhow::Result;
use base64::Engine;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PublicKeyData, SigningKey};

const NAME: &str = "rewire test clients";

/// Signs client certificates.
pub struct ClientAuthority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
pub struct ClientCertificate {
    /// The certificate.
    pub certificate: String,
    /// Its private key.
    pub key: String,
}

impl ClientAuthority {
    pub(crate) fn generate() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, NAME);
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)?))
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for a user.
    pub fn issue(&self, user: &str) -> Result<ClientCertificate> {
        let key = KeyPair::generate()?;
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, user);
        Ok(ClientCertificate { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }

    /// The same in X.509 version 1, as `openssl x509 -req` long made them. rcgen makes version 3 alone.
    pub fn issue_version_1(&self, user: &str) -> Result<ClientCertificate> {
        const COMMON_NAME: &[u8] = b"\x06\x03\x55\x04\x03";
        const ECDSA_WITH_SHA256: &[u8] = b"\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02";
        const SERIAL: &[u8] = b"\x02\x01\x01";
        const VALIDITY: &[u8] = b"\x30\x20\x17\x0d200101000000Z\x18\x0f40960101000000Z";
        let sequence = |parts: &[&[u8]]| der(0x30, &parts.concat());
        let name = |name: &str| sequence(&[&der(0x31, &sequence(&[COMMON_NAME, &der(0x0c, name.as_bytes())]))]);
        let key = KeyPair::generate()?;
        let public = key.subject_public_key_info();
        let signed = sequence(&[SERIAL, ECDSA_WITH_SHA256, &name(NAME), VALIDITY, &name(user), &public]);
        let signature = der(0x03, &[vec![0], self.0.key().sign(&signed)?].concat());
        let encoded = base64::prelude::BASE64_STANDARD.encode(sequence(&[&signed, ECDSA_WITH_SHA256, &signature]));
        let certificate = format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
        Ok(ClientCertificate { certificate, key: key.serialize_pem() })
    }
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let head = match (content.len() as u16).to_be_bytes() {
        [0, low @ ..0x80] => vec![tag, low],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [&head, content].concat()
}
