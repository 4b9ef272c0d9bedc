//! Which proxy leads to the API server, by the rules of Go's `net/http`.
//!
//! kube's rules differ on loopback, subdomains and `proxy-url`, and hyper-util's know no ports.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use super::KubeconfigError;
use crate::k8s::env::variable;

/// `stated` is the cluster's `proxy-url`, which no variable overrides.
pub fn choose(server: &Uri, stated: Option<&str>) -> Result<Option<Uri>, KubeconfigError> {
    if let Some(stated) = stated {
        return parse(stated, "the cluster's `proxy-url`").map(Some);
    }
    let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_ascii_lowercase()));
    let name = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    match either_case(name).filter(|_| !is_exempt(server, &either_case("NO_PROXY").unwrap_or_default())) {
        Some(proxy) if proxy.contains("://") => parse(&proxy, name).map(Some),
        Some(proxy) => parse(&format!("http://{proxy}"), name).map(Some),
        None => Ok(None),
    }
}

fn parse(text: &str, name: &'static str) -> Result<Uri, KubeconfigError> {
    // `Url` checks the port, and escapes what a password may hold and a `Uri` may not.
    let url = reqwest::Url::parse(text).ok().and_then(|url| url.as_str().parse::<Uri>().ok());
    url.filter(|url| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h")))
        .ok_or(KubeconfigError::Proxy(name))
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default();
    let address = address(host);
    if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
        return true;
    }
    let host = host.to_ascii_lowercase();
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("https") { 443 } else { 80 });
    no_proxy.to_ascii_lowercase().split(',').map(str::trim).any(|entry| match address {
        _ if entry == "*" => true,
        Some(address) => {
            entry.parse::<IpNet>().is_ok_and(|network| network.contains(&address))
                || [Some(entry), at_port(entry, port)]
                    .into_iter()
                    .flatten()
                    .any(|it| self::address(it) == Some(address))
        }
        None => at_port(entry, port).is_some_and(|domain| is_within(&host, domain)),
    })
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok().map(|address: IpAddr| address.to_canonical())
}

/// The host of an entry, unless the entry names another port.
fn at_port(entry: &str, port: u16) -> Option<&str> {
    match entry.rsplit_once(':') {
        Some((host, _)) if host.contains(':') && !host.ends_with(']') => None,
        Some((host, named)) => (named.is_empty() || named.parse() == Ok(port)).then_some(host),
        None => Some(entry),
    }
}

/// `a.example` holds itself and its subdomains. `.a.example` and `*.a.example` hold the subdomains alone.
fn is_within(host: &str, domain: &str) -> bool {
    match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => !domain.is_empty() && (host == domain || host.ends_with(&format!(".{domain}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_domains_addresses_networks_and_ports_as_go_does() {
        let cases: [(&str, &[&str], &[&str]); 4] = [
            (
                "https://api.a.example:6443",
                &["a.example", ".a.example", "*.A.example", "b, api.a.example:6443", "a.example:6443", "x,*"],
                &["", ",", "pi.a.example", ".api.a.example", "a.example:443", "10.0.0.0/8", "*a.example"],
            ),
            ("https://a.example", &["a.example:443"], &["a.example:80", ".a.example"]),
            ("https://10.1.2.3:6443", &["10.1.2.3", "10.1.2.3:6443", "10.0.0.0/8"], &["10.1.2.3:1", "10.2.0.0/16"]),
            ("https://[fd00::1]:6443", &["fd00::1", "[fd00::1]:6443", "fd00::/8"], &["[fd00::1]:1", "fd00::1:6443"]),
        ];
        for (server, exempting, others) in cases {
            let server = server.parse().unwrap();
            exempting.iter().for_each(|list| assert!(is_exempt(&server, list), "{server} {list}"));
            others.iter().for_each(|list| assert!(!is_exempt(&server, list), "{server} {list}"));
        }
    }
}
