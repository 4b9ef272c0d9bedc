//! Opens a connection to the API server: TCP, a proxy's tunnel if there is one, and TLS.
//!
//! kube has its proxies only inside a whole client, which takes no TLS settings of ours and no SOCKS password.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use base64::Engine;
use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::rt::TokioIo;
use rustls::CertificateError;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio_rustls::TlsConnector;
use tower::Service;

use crate::net;

/// What one system call may read. By itself, rustls asks for 4 KiB.
const READ_AHEAD: usize = 128 << 10;
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Why there is no connection. Each message is whole, and none holds a proxy's password.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("{0}")]
    Io(String),
    #[error("{0}; it must be signed by the kubeconfig's `certificate-authority`, or by one of the system's")]
    UnknownIssuer(String),
    #[error("{0}; `tls-server-name` in the kubeconfig can name one of those")]
    OtherName(String),
    #[error("it does not speak TLS")]
    NoTls,
    #[error("{0:?} cannot be the name in a certificate")]
    ServerName(String),
    #[error("no connection was made within {} s", TIME_LIMIT.as_secs())]
    Timeout,
    #[error("through the proxy {0}: {1}")]
    Proxy(String, Box<DialError>),
}

impl DialError {
    fn new(error: impl std::error::Error + 'static) -> Self {
        let cause = net::root_cause(&error);
        match cause.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(
                CertificateError::UnknownIssuer | CertificateError::BadSignature,
            )) => Self::UnknownIssuer(cause.to_string()),
            Some(rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext { .. })) => {
                Self::OtherName(cause.to_string())
            }
            Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) => Self::NoTls,
            _ => Self::Io(cause.to_string()),
        }
    }
}

pub struct Dialer {
    server: Uri,
    proxy: Option<Uri>,
    server_name: Option<String>,
    /// As in kubectl, it is for a proxy at `https://` too.
    tls: TlsConnector,
}

impl Dialer {
    pub fn new(config: &kube::Config, tls: rustls::ClientConfig) -> Self {
        Self {
            server: config.cluster_url.clone(),
            proxy: config.proxy_url.clone(),
            server_name: config.tls_server_name.clone(),
            tls: Arc::new(tls).into(),
        }
    }

    pub async fn connect(self: Arc<Self>) -> Result<TokioIo<Socket>, DialError> {
        let connect = async {
            let socket = match &self.proxy {
                Some(proxy) => self.tunnel(proxy).await?,
                None => tcp(&self.server).await?,
            };
            self.secure(&self.server, socket).await
        };
        let socket = tokio::time::timeout(TIME_LIMIT, connect).await.unwrap_or(Err(DialError::Timeout));
        socket.map(TokioIo::new).map_err(|error| match &self.proxy {
            Some(proxy) => DialError::Proxy(host_and_port(proxy), error.into()),
            None => error,
        })
    }

    async fn tunnel(&self, proxy: &Uri) -> Result<Socket, DialError> {
        let mut socket = Some(TokioIo::new(self.secure(proxy, tcp(proxy).await?).await?));
        let connected =
            tower::service_fn(move |_: Uri| std::future::ready(socket.take().ok_or(io::Error::other("it is in use"))));
        let account = account(proxy);
        let socket = if is_socks(proxy) {
            let mut socks = SocksV5::new(proxy.clone(), connected);
            if let Some((user, password)) = account {
                socks = socks.with_auth(user, password);
            }
            socks.call(self.server.clone()).await.map_err(DialError::new)?
        } else {
            let mut tunnel = Tunnel::new(proxy.clone(), connected);
            if let Some((user, password)) = account {
                tunnel = tunnel.with_auth(basic(&user, &password));
            }
            tunnel.call(self.server.clone()).await.map_err(DialError::new)?
        };
        Ok(socket.into_inner())
    }

    async fn secure(&self, peer: &Uri, socket: Socket) -> Result<Socket, DialError> {
        if peer.scheme_str() != Some("https") {
            return Ok(socket);
        }
        let name = self.server_name.as_deref().or(peer.host()).unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(name.to_owned()).map_err(|_| DialError::ServerName(name.into()))?;
        Ok(Socket(Box::new(self.tls.connect(name, socket).await.map_err(DialError::new)?)))
    }
}

/// The header for a name and a password.
pub fn basic(user: &str, password: &str) -> HeaderValue {
    let encoded = base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}"));
    let mut header = HeaderValue::try_from(format!("Basic {encoded}")).expect("base64 is valid in a header");
    header.set_sensitive(true);
    header
}

fn is_socks(proxy: &Uri) -> bool {
    matches!(proxy.scheme_str(), Some("socks5" | "socks5h"))
}

fn account(proxy: &Uri) -> Option<(String, String)> {
    let (account, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}

fn host_and_port(url: &Uri) -> String {
    let default = match url.scheme_str() {
        Some("https") => 443,
        _ if is_socks(url) => 1080,
        _ => 80,
    };
    format!("{}:{}", url.host().unwrap_or_default(), url.port_u16().unwrap_or(default))
}

async fn tcp(peer: &Uri) -> Result<Socket, DialError> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    let address: Uri = format!("http://{}", host_and_port(peer)).parse().map_err(DialError::new)?;
    let stream = connector.call(address).await.map_err(DialError::new)?;
    Ok(Socket(Box::new(BufReader::with_capacity(READ_AHEAD, stream.into_inner()))))
}

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Socket(Box<dyn Stream>);

impl Connection for Socket {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
