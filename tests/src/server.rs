//! The HTTP server on loopback under the reconciler and the proxy. Its certificate can be replaced while it runs.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use rewire_harness::{Identity, Scratch};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::RUNTIME;

pub(crate) struct Server {
    port: u16,
    current: Arc<Mutex<Epoch>>,
    stop: DropGuard,
    /// Holds the authority's certificate, and other files for the server's clients.
    pub(crate) folder: Scratch,
}

/// What the connections made under one certificate share.
#[derive(Clone)]
struct Epoch {
    tls: Option<TlsAcceptor>,
    over: CancellationToken,
}

impl Server {
    /// Serves plain HTTP, until [`Self::new_authority`] is called.
    pub(crate) fn start(router: Router) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        let stop = CancellationToken::new();
        let current = Arc::new(Mutex::new(Epoch { tls: None, over: stop.child_token() }));
        let epochs = current.clone();
        RUNTIME.spawn(stop.clone().run_until_cancelled_owned(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let Epoch { tls, over } = epochs.lock().clone();
                tokio::spawn(over.run_until_cancelled_owned(connect(stream, tls, router.clone())));
            }
        }));
        Self { port, current, stop: stop.drop_guard(), folder: Scratch::new().unwrap() }
    }

    pub(crate) fn url(&self) -> String {
        let scheme = if self.current.lock().tls.is_some() { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}", self.port)
    }

    pub(crate) fn authority_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// Serves HTTPS under a new authority, writes that to its file, and closes every connection.
    pub(crate) fn new_authority(&self) {
        self.serve_as(Identity::generate().unwrap());
    }

    /// [`Self::new_authority`], with a given certificate.
    pub(crate) fn serve_as(&self, identity: Identity) {
        let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).unwrap();
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).unwrap();
        let config = ServerConfig::builder_with_provider(cryptography().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)
            .unwrap();
        self.folder.write("ca.crt", identity.authority).unwrap();
        let next = Epoch { tls: Some(Arc::new(config).into()), over: self.stop.token().child_token() };
        std::mem::replace(&mut *self.current.lock(), next).over.cancel();
    }

    pub(crate) fn token_file(&self) -> PathBuf {
        self.folder.path().join("token")
    }

    /// Writes a new token to its file, and returns the `Authorization` header that goes with it.
    pub(crate) fn new_token(&self) -> String {
        let token = format!("token-{:016x}", fastrand::u64(..));
        self.folder.write("token", &token).unwrap();
        format!("Bearer {token}")
    }
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum algorithms, but it is the provider that the host is built with"
)]
pub(crate) fn cryptography() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

async fn connect(stream: TcpStream, tls: Option<TlsAcceptor>, router: Router) {
    let _ = stream.set_nodelay(true);
    match tls {
        None => serve(stream, router).await,
        Some(tls) => {
            if let Ok(stream) = tls.accept(stream).await {
                serve(stream, router).await;
            }
        }
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    // Broken connections are what many tests are about.
    let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)).await;
}
