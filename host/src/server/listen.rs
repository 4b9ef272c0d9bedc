//! A server's address, and its listener.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use axum::Router;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::connections::{Reserve, accept};
use crate::error::HostError;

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
    let (listener, _) = bind(name, flag, address).await?;
    Ok(AbortOnDropHandle::new(tokio::spawn(accept(listener, router, Reserve::full()))))
}

/// Also gives the address that it got.
pub async fn bind(name: &str, flag: &str, address: SocketAddr) -> Result<(TcpListener, SocketAddr), HostError> {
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
    let own = listener.local_addr().map_err(failed)?;
    tracing::info!(server = name, address = %own, "listening");
    Ok((listener, own))
}
