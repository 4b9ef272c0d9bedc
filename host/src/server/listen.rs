//! An HTTP/1 server with a bounded number of connections, none of which may sit idle.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::error::HostError;

const MAX_CONNECTIONS: usize = 256;
/// How long a request's head may take to arrive. It also limits the idle time between two requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// After this long a connection ends with its present request, which gets as long again.
const LIFETIME: Duration = Duration::from_secs(300);

#[derive(Clone, Debug)]
pub enum Address {
    Off,
    /// An empty host is every address.
    At(String, u16),
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.rsplit_once(':').and_then(|(host, port)| Some((host.trim_matches(['[', ']']), port.parse().ok()?)));
        match parts {
            Some((host, port)) if !host.contains('/') => Ok(Self::At(host.to_owned(), port)),
            _ if text == "0" => Ok(Self::Off),
            _ => Err("expected HOST:PORT, :PORT, or 0 for off"),
        }
    }
}

impl Address {
    pub async fn resolve(&self, flag: &str) -> Result<Option<SocketAddr>, HostError> {
        let Self::At(host, port) = self else { return Ok(None) };
        if host.is_empty() {
            return Ok(Some((Ipv6Addr::UNSPECIFIED, *port).into()));
        }
        let found = tokio::net::lookup_host((host.as_str(), *port)).await.ok();
        let address = found.and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
        address
            .map(Some)
            .ok_or_else(|| HostError::input(format!("--{flag}-bind-address: no address is known for {host:?}")))
    }
}

pub async fn start(
    name: &str,
    flag: &str,
    address: SocketAddr,
    router: Router,
) -> Result<AbortOnDropHandle<()>, HostError> {
    let failed = |error| {
        HostError::failure(format!(
            "cannot listen on {address}: {error}; set --{flag}-bind-address to another address, or to 0 for off"
        ))
    };
    let listener = match TcpListener::bind(address).await {
        // The machine has no IPv6.
        Err(error) if address.ip() == Ipv6Addr::UNSPECIFIED && error.kind() != ErrorKind::AddrInUse => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    };
    let listener = listener.map_err(failed)?;
    tracing::info!(server = name, address = %listener.local_addr().map_err(failed)?, "listening");
    Ok(AbortOnDropHandle::new(tokio::spawn(accept(listener, router))))
}

async fn accept(listener: TcpListener, router: Router) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => _ = connections.spawn(serve_connection(stream, router.clone())),
                // The process is out of file descriptors, most likely.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

async fn serve_connection(stream: tokio::net::TcpStream, router: Router) {
    _ = stream.set_nodelay(true);
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(64 << 10);
    let mut connection =
        std::pin::pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    if tokio::time::timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        _ = tokio::time::timeout(LIFETIME, connection).await;
    }
}
