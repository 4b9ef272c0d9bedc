//! Sends spans over OTLP/HTTP, as the standard `OTEL_*` variables say. A collector that is slow or down loses spans,
//! and holds up nothing.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use kube_rewire_core::text;
use kube_rewire_core::time::RateLimit;
use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::{Protocol, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider, SpanData, SpanExporter};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use crate::net;

/// How long a stopping host waits for its last spans to get out.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
const DEFAULT_TIMEOUT_MS: u64 = 10_000;

/// The process has one tracer, because it has one set of `OTEL_*` variables.
static TRACES: OnceLock<Option<(SdkTracerProvider, SdkTracer)>> = OnceLock::new();

/// Why the `OTEL_*` variables cannot be followed.
#[derive(Debug, thiserror::Error)]
enum ExportError {
    #[error("OTEL_TRACES_EXPORTER is {0:?}, and must be otlp or none")]
    Exporter(String),
    #[error(
        "OTEL_EXPORTER_OTLP_PROTOCOL is {0:?}; set it to http/protobuf or http/json, \
         and the endpoint to the collector's HTTP port, usually 4318"
    )]
    Protocol(String),
    #[error("OTEL_EXPORTER_OTLP_ENDPOINT must be an http or https URL, such as http://localhost:4318")]
    Endpoint,
    #[error(transparent)]
    Client(#[from] net::SetupError),
    #[error(transparent)]
    Build(#[from] opentelemetry_otlp::ExporterBuildError),
}

/// Turns traces on if the environment asks for them. A mistake there is logged, and does not keep the host from running.
pub async fn start() {
    let set_up = || {
        let provider = provider().inspect_err(|why| tracing::error!("traces are off: {why}")).ok()??;
        tracing::info!("exporting traces");
        Some((provider.clone(), provider.tracer("rewire")))
    };
    _ = spawn_blocking(move || TRACES.get_or_init(set_up)).await;
}

pub fn is_on() -> bool {
    tracer().is_some()
}

pub(super) fn tracer() -> Option<&'static SdkTracer> {
    TRACES.get()?.as_ref().map(|(_, tracer)| tracer)
}

pub async fn flush() {
    if let Some(Some((provider, _))) = TRACES.get() {
        _ = tokio::time::timeout(FLUSH_TIMEOUT, spawn_blocking(|| provider.force_flush())).await;
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// The setting for traces, else the one for all signals.
fn otlp(setting: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{setting}"))
        .or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{setting}")))
}

fn provider() -> Result<Option<SdkTracerProvider>, ExportError> {
    let word = |value: Option<String>| value.map(|value| value.to_ascii_lowercase());
    let endpoint = otlp("ENDPOINT");
    match word(variable("OTEL_TRACES_EXPORTER")).as_deref() {
        _ if word(variable("OTEL_SDK_DISABLED")).as_deref() == Some("true") => return Ok(None),
        Some("none") => return Ok(None),
        None if endpoint.is_none() => return Ok(None),
        None | Some("otlp") => {}
        Some(other) => return Err(ExportError::Exporter(other.into())),
    }
    let protocol = match word(otlp("PROTOCOL")).as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(other) => return Err(ExportError::Protocol(other.into())),
    };
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().with_protocol(protocol);
    let exporter = exporter.with_http_client(client(endpoint.as_deref().unwrap_or("http://localhost:4318"))?);
    let inner = exporter.build()?;
    let exporter = Reporting { inner, warnings: Mutex::new(RateLimit::new(1, Duration::from_secs(60))) };
    Ok(Some(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource()).build()))
}

fn client(endpoint: &str) -> Result<reqwest::blocking::Client, ExportError> {
    net::install();
    let url = reqwest::Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or(ExportError::Endpoint)?;
    let timeout = otlp("TIMEOUT").and_then(|ms| ms.parse().ok()).unwrap_or(DEFAULT_TIMEOUT_MS);
    let mut builder = reqwest::blocking::Client::builder().timeout(Duration::from_millis(timeout));
    if let Some(path) = otlp("CERTIFICATE") {
        builder = builder.tls_certs_only(net::read_certificates(path.as_ref())?);
    } else if url.scheme() == "http" {
        // A small image has no certificates to load.
        builder = builder.tls_certs_only([]);
    }
    if url.host_str().is_some_and(net::is_loopback) {
        builder = builder.no_proxy();
    }
    Ok(builder.build().map_err(net::SetupError::Client)?)
}

/// What the environment states, and then what the host knows of itself.
fn resource() -> Resource {
    let stated = Resource::builder().build();
    let is_stated = |key: &Key| stated.get(key).is_some_and(|value| !value.as_str().starts_with("unknown_service"));
    let known = [
        ("service.name", Some("rewire".to_owned())),
        ("service.version", Some(env!("CARGO_PKG_VERSION").to_owned())),
        ("k8s.pod.name", variable("POD_NAME")),
        ("k8s.namespace.name", variable("POD_NAMESPACE")),
    ];
    let known = known.into_iter().filter_map(|(key, value)| Some(KeyValue::new(key, value?)));
    Resource::builder().with_attributes(known.filter(|attribute| !is_stated(&attribute.key))).build()
}

/// Logs that exports fail, which the SDK keeps to itself.
#[derive(Debug)]
struct Reporting {
    inner: opentelemetry_otlp::SpanExporter,
    warnings: Mutex<RateLimit>,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        self.inner.export(batch).await.inspect_err(|error| {
            if self.warnings.lock().admit(Instant::now()).is_some() {
                tracing::warn!("cannot export traces: {}", text::message(&error.to_string()));
            }
        })
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.inner.set_resource(resource);
    }
}
