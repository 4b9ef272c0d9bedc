//! kube's TLS settings, with two things that kubectl takes and kube refuses: a client certificate of X.509 version 1,
//! and a server whose certificate is itself one of the authorities.

use std::sync::Arc;

use kube::client::ConfigExt;
use kube_rewire_core::text;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// A client certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

/// Why TLS cannot be set up. No variant quotes PEM.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("the `certificate-authority` holds no PEM certificate")]
    Authority,
    #[error("the cluster has no `certificate-authority`, and the system's cannot be used: {}", text::chain(&**.0))]
    System(Box<kube::Error>),
    #[error("the client certificate is not PEM")]
    Certificate,
    #[error("the client key is not a private key in PEM, or is encrypted")]
    Key,
    #[error("the client key must be RSA of 2,048 to 4,096 bits, ECDSA on P-256 or P-384, or Ed25519")]
    KeyType,
    #[error("the client key does not belong to the client certificate")]
    Mismatch,
}

/// With no `authorities`, the system's are trusted. `config` must hold no credentials.
pub fn config(
    config: &kube::Config,
    authorities: Option<&[u8]>,
    identity: Option<&Identity>,
) -> Result<ClientConfig, TlsError> {
    crate::net::install();
    let has_tls = config.proxy_url.iter().chain([&config.cluster_url]).any(|url| url.scheme_str() == Some("https"));
    let mut config = config.clone();
    // An empty list keeps kube from loading the system's authorities, which a small image lacks.
    config.root_cert = (authorities.is_some() || config.accept_invalid_certs || !has_tls).then(Vec::new);
    let mut tls = config.rustls_client_config().map_err(|error| TlsError::System(error.into()))?;
    let provider = tls.crypto_provider().clone();
    if let Some(pem) = authorities.filter(|_| has_tls) {
        let trusted = Vec::from_iter(CertificateDer::pem_slice_iter(pem).filter_map(Result::ok));
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(trusted.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).build();
        let chains = chains.map_err(|_| TlsError::Authority)?;
        tls.dangerous().set_certificate_verifier(Arc::new(Verifier { chains, trusted }));
    }
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified_key(identity, &provider)?));
    }
    Ok(tls)
}

fn certified_key(identity: &Identity, provider: &CryptoProvider) -> Result<CertifiedKey, TlsError> {
    let chain = Vec::from_iter(CertificateDer::pem_slice_iter(&identity.certificate).filter_map(Result::ok));
    let leaf = chain.first().ok_or(TlsError::Certificate)?;
    let key = PrivateKeyDer::from_pem_slice(&identity.key).map_err(|_| TlsError::Key)?;
    let key = provider.key_provider.load_private_key(key).map_err(|_| TlsError::KeyType)?;
    // rustls's own check parses the certificate, and knows version 3 alone. Every version holds the key's bytes.
    if key.public_key().is_some_and(|public| memchr::memmem::find(leaf, &public).is_none()) {
        return Err(TlsError::Mismatch);
    }
    Ok(CertifiedKey::new(chain, key))
}

#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

/// Whether a certificate lacks only a chain. Its dates are checked before either of these errors can arise.
fn lacks_chain(error: &rustls::Error) -> bool {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        rustls::Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            Err(error) if lacks_chain(&error) && self.trusted.iter().any(|trusted| **trusted == **leaf) => {
                rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, leaf, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, leaf, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
