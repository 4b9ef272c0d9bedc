//! TLS for every client in the process.

/// Makes ring the provider, unless the program that embeds the host has chosen one.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone")]
pub fn install() {
    _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client for `url` that follows no redirect, and trusts `authorities` alone if there are any.
pub fn client(url: &str, authorities: Vec<reqwest::Certificate>) -> Result<reqwest::Client, String> {
    install();
    let url = reqwest::Url::parse(url).map_err(|error| format!("{url:?} is not a URL: {error}"))?;
    let mut builder =
        reqwest::Client::builder().user_agent(crate::USER_AGENT).redirect(reqwest::redirect::Policy::none());
    // The system's certificates take time to load, and a small image has none.
    if url.scheme() != "https" || !authorities.is_empty() {
        builder = builder.tls_certs_only(authorities);
    }
    if url.host_str().is_some_and(is_loopback) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| crate::text::chain(&error))
}

/// Whether a host, with no port, can only be this machine.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_start_matches('[').trim_end_matches(']').parse::<std::net::IpAddr>();
    host.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}
