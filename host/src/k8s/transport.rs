//! The connections under kube's client, made so that a stream of events costs few system calls and task switches.
//! With kube's own connections, an event takes 1.3 times the CPU on the benchmark's `status` load, and 1.5 on `pods`.
//!
//! The server's prefix and impersonation are kube's layers.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use bytes::Bytes;
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::Either;
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1;
use hyper_timeout::TimeoutConnector;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::client::{Body, ConfigExt};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder};

use super::dial::{DialError, Dialer, Socket};

/// Every stream lists at once, and then watches on another connection. The lists' connections must not all stay open.
const MAX_IDLE: usize = 16;

/// Marks a request that gets a connection of its own, which its reader drives. Once it is connected, the caller sets the
/// deadlines.
#[derive(Clone, Copy)]
pub struct OwnConnection;

pub type ResponseBody = Either<Incoming, Driven>;

type Connector = TimeoutConnector<BoxCloneSyncService<Uri, TokioIo<Socket>, DialError>>;

/// The connections that are made with one credential.
pub struct Transport {
    dialer: Arc<Dialer>,
    pool: hyper_util::client::legacy::Client<Connector, Body>,
    authorization: Option<HeaderValue>,
}

impl Transport {
    pub fn new(config: &kube::Config, tls: rustls::ClientConfig, authorization: Option<HeaderValue>) -> Self {
        let dialer = Arc::new(Dialer::new(config, tls));
        let for_pool = dialer.clone();
        let connect = tower::service_fn(move |_: Uri| for_pool.clone().connect());
        let mut timed = TimeoutConnector::new(BoxCloneSyncService::new(connect));
        timed.set_write_timeout(config.write_timeout);
        let mut pool = hyper_util::client::legacy::Builder::new(TokioExecutor::new());
        let pool = pool.pool_timer(TokioTimer::new()).pool_max_idle_per_host(MAX_IDLE).build(timed);
        Self { dialer, pool, authorization }
    }

    pub async fn send(&self, mut request: Request<Body>) -> Result<Response<ResponseBody>, BoxError> {
        if let Some(authorization) = &self.authorization {
            request.headers_mut().insert(http::header::AUTHORIZATION, authorization.clone());
        }
        if request.extensions().get::<OwnConnection>().is_none() {
            return Ok(self.pool.request(request).await?.map(Either::Left));
        }
        let io = self.dialer.clone().connect().await?;
        Ok(exchange(io, request).await?.map(Either::Right))
    }
}

/// A client that completes each request's URL and headers, and hands it to `send`. It retries nothing: every caller
/// has a backoff of its own, and a Lease must not be written again behind its holder's back.
pub fn client<F>(
    mut config: kube::Config,
    send: impl FnMut(Request<Body>) -> F + Send + 'static,
) -> Result<kube::Client, kube::Error>
where
    F: Future<Output = Result<Response<ResponseBody>, BoxError>> + Send + 'static,
{
    config.headers.push((http::header::USER_AGENT, HeaderValue::from_static(crate::net::USER_AGENT)));
    let layers = ServiceBuilder::new().layer(config.base_uri_layer()).layer(config.extra_headers_layer()?);
    Ok(kube::Client::new(layers.service_fn(send), config.default_namespace))
}

async fn exchange<Io>(io: Io, mut request: Request<Body>) -> Result<Response<Driven>, BoxError>
where
    Io: hyper::rt::Read + hyper::rt::Write + Unpin + Send + 'static,
{
    let uri = std::mem::take(request.uri_mut());
    let host = uri.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
    request.headers_mut().insert(http::header::HOST, host.parse()?);
    *request.uri_mut() = uri.into_parts().path_and_query.map(Uri::from).unwrap_or_default();
    let (mut sender, connection) = http1::handshake(io).await?;
    let mut connection: Option<Pin<Box<Drive>>> = Some(Box::pin(connection));
    let mut response = std::pin::pin!(sender.send_request(request));
    let response = std::future::poll_fn(|context| {
        drive(&mut connection, context);
        response.as_mut().poll(context)
    });
    Ok(response.await?.map(|body| Driven { body, connection }))
}

type Drive = dyn Future<Output = hyper::Result<()>> + Send;

/// A connection that has ended is dropped. The response or its body then tells how it ended.
fn drive(connection: &mut Option<Pin<Box<Drive>>>, context: &mut Context<'_>) {
    connection.take_if(|connection| connection.as_mut().poll(context).is_ready());
}

/// A body that reads its connection itself. A task of the connection's own would have to run once for each chunk.
pub struct Driven {
    body: Incoming,
    connection: Option<Pin<Box<Drive>>>,
}

impl hyper::body::Body for Driven {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let Self { body, connection } = self.get_mut();
        // Only the connection fills the body, so only the connection has to wake the task.
        let mut take = || Pin::new(&mut *body).poll_frame(&mut Context::from_waker(Waker::noop()));
        if let frame @ Poll::Ready(_) = take() {
            return frame;
        }
        drive(connection, context);
        take()
    }
}

#[cfg(test)]
mod tests {
    use futures::stream::{FuturesUnordered, StreamExt};
    use http_body_util::BodyExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::{TcpListener, TcpStream};

    use super::*;

    fn client(config: kube::Config) -> Result<kube::Client, kube::Error> {
        let tls = crate::k8s::tls::config(&config, None, None).unwrap();
        let transport = Arc::new(Transport::new(&config, tls, Some(HeaderValue::from_static("Bearer secret"))));
        super::client(config, move |request| {
            let transport = transport.clone();
            async move { transport.send(request).await }
        })
    }

    async fn read_head(connection: &mut TcpStream) -> String {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head.push(connection.read_u8().await.unwrap().into());
        }
        head
    }

    /// Asks for a watch below `/prefix`. Gives its body, the server's end, and the head of the request.
    async fn watch() -> (Body, TcpStream, String) {
        crate::net::install();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = kube::Config::new(format!("http://{}/prefix", listener.local_addr().unwrap()).parse().unwrap());
        let request = Request::get("/api/v1/pods?watch=true").extension(OwnConnection).body(Body::empty()).unwrap();
        let serve = async {
            let mut server = listener.accept().await.unwrap().0;
            let head = read_head(&mut server).await;
            server.write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n").await.unwrap();
            (server, head)
        };
        let client = client(config).unwrap();
        let (response, (server, head)) = tokio::join!(client.send(request), serve);
        (response.unwrap().into_body(), server, head)
    }

    #[tokio::test]
    async fn a_watch_carries_the_servers_prefix_its_name_and_the_credentials() {
        let (_, server, head) = watch().await;
        assert!(head.starts_with("GET /prefix/api/v1/pods?watch=true HTTP/1.1\r\n"), "{head}");
        assert!(head.contains(&format!("host: {}\r\n", server.local_addr().unwrap())), "{head}");
        assert!(head.contains("authorization: Bearer secret\r\n"), "{head}");
    }

    #[tokio::test]
    async fn every_chunk_arrives_and_only_a_stream_that_is_cut_off_is_an_error() {
        for ending in ["0\r\n\r\n", "", "5\r\nab"] {
            let ((mut body, mut server, _), mut text) = (watch().await, Vec::new());
            tokio::spawn(async move {
                for chunk in std::iter::repeat_n("2\r\nx\n\r\n", 500).chain([ending]) {
                    server.write_all(chunk.as_bytes()).await.unwrap();
                }
            });
            let end = loop {
                match body.frame().await {
                    Some(Ok(frame)) => text.extend(frame.into_data().unwrap()),
                    end => break end,
                }
            };
            assert!(text.starts_with("x\n".repeat(500).as_bytes()), "{ending:?}");
            assert_eq!(end.is_none(), ending.starts_with('0'), "{ending:?}");
        }
    }

    #[tokio::test]
    async fn a_watch_goes_through_the_kubeconfigs_proxy() {
        crate::net::install();
        let (server, proxy) =
            (TcpListener::bind("127.0.0.1:0").await.unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = |listener: &TcpListener| format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let mut config = kube::Config::new(url(&server));
        config.proxy_url = Some(url(&proxy));
        let request = Request::get("/api/v1/pods?watch=true").extension(OwnConnection).body(Body::empty()).unwrap();
        let tunnel = async {
            let mut connection = proxy.accept().await.unwrap().0;
            let connect = read_head(&mut connection).await;
            connection.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            let get = read_head(&mut connection).await;
            connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nx\n").await.unwrap();
            (connect, get)
        };
        let client = client(config).unwrap();
        let (response, (connect, get)) = tokio::select! {
            both = async { tokio::join!(client.send(request), tunnel) } => both,
            _ = server.accept() => panic!("it went past the proxy"),
        };
        assert!(connect.starts_with(&format!("CONNECT {} ", server.local_addr().unwrap())), "{connect}");
        assert!(get.starts_with("GET /api/v1/pods?watch=true "), "{get}");
        assert_eq!(response.unwrap().into_body().collect().await.unwrap().to_bytes(), "x\n");
    }

    /// A client of a server on loopback.
    async fn connected(scheme: &str) -> (kube::Client, TcpListener) {
        crate::net::install();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config = kube::Config::new(format!("{scheme}://{}", listener.local_addr().unwrap()).parse().unwrap());
        config.accept_invalid_certs = true;
        (client(config).unwrap(), listener)
    }

    #[tokio::test(start_paused = true)]
    async fn a_watch_gives_up_on_a_handshake_that_stalls() {
        let (client, _silent) = connected("https").await;
        let request = Request::get("/api/v1/pods").extension(OwnConnection).body(Body::empty()).unwrap();
        let answer = tokio::time::timeout(std::time::Duration::from_secs(31), client.send(request)).await;
        assert!(answer.is_ok_and(|answer| answer.is_err()));
    }

    #[tokio::test]
    async fn most_connections_of_a_crowd_of_lists_are_closed() {
        let ((client, listener), crowd) = (connected("http").await, 3 * MAX_IDLE);
        let list = |_| client.request_text(Request::get("/api/v1/pods").body(Vec::new()).unwrap());
        let serve = async {
            let mut connections = Vec::new();
            while connections.len() < crowd {
                connections.push(listener.accept().await.unwrap().0);
            }
            for connection in &mut connections {
                read_head(connection).await;
                connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").await.unwrap();
            }
            connections
        };
        let (lists, connections) = tokio::join!(futures::future::try_join_all((0..crowd).map(list)), serve);
        lists.unwrap();
        let closed = FuturesUnordered::from_iter(connections.into_iter().map(async |mut it| it.read(&mut [0]).await));
        let closed = closed.take(crowd - MAX_IDLE).collect::<Vec<_>>();
        let closed = tokio::time::timeout(std::time::Duration::from_secs(60), closed).await.unwrap();
        assert!(closed.iter().all(|read| matches!(read, Ok(0))));
    }

    #[tokio::test]
    async fn dropping_the_body_closes_the_connection() {
        let (body, mut server, _) = watch().await;
        drop(body);
        assert_eq!(server.read(&mut [0]).await.unwrap(), 0);
    }
}
