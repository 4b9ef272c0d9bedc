//! Accepts a server's connections. A new client always gets in: stalled ones make room, and descriptors are kept for it.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use futures::FutureExt;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};

use crate::manager::descriptors::{Shortage, placeholder};

const MAX_CONNECTIONS: usize = 256;
/// The descriptors that a server keeps, so that it can still say that the process has run out of them.
const RESERVED: usize = 4;
/// How long a request's head may take to arrive. It also limits the idle time between two requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(10);
/// After this long a connection ends with its present request, which gets as long again.
const LIFETIME: Duration = Duration::from_secs(300);
const RETRY: Duration = Duration::from_millis(50);

/// Since when a connection has waited for its client. It holds nothing while the host works on a request.
///
/// Each request has it as an extension.
#[derive(Clone, Default)]
pub struct Waiting(Arc<Mutex<Option<Instant>>>);

impl Waiting {
    pub fn begin(&self) {
        *self.0.lock() = Some(Instant::now());
    }

    pub fn end(&self) {
        *self.0.lock() = None;
    }
}

#[derive(Clone, Default)]
pub struct Reserve(Arc<Mutex<Vec<File>>>);

impl Reserve {
    pub fn full() -> Self {
        let reserve = Self::default();
        reserve.refill();
        reserve
    }

    fn refill(&self) {
        let mut files = self.0.lock();
        let missing = RESERVED - files.len();
        files.extend((0..missing).map_while(|_| placeholder().ok()));
    }

    /// Accepts a connection with a reserved descriptor. It must not wait, or an informer would take that descriptor.
    fn accept(&self, listener: &TcpListener) -> Option<TcpStream> {
        drop(self.0.lock().pop()?);
        let accepted = listener.accept().now_or_never().and_then(io::Result::ok);
        self.refill();
        accepted.map(|(stream, _)| stream)
    }
}

pub async fn accept(listener: TcpListener, router: Router, reserve: Reserve) {
    let mut tasks = JoinSet::new();
    let mut open = HashMap::<Id, (AbortHandle, Waiting)>::new();
    loop {
        let accepted = tokio::select! {
            biased;
            Some(ended) = tasks.join_next_with_id() => {
                open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                continue;
            }
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => Some(stream),
                Err(error) => Shortage::behind(&error).and_then(|_| reserve.accept(&listener)),
            },
        };
        let Some(stream) = accepted else {
            tokio::time::sleep(RETRY).await;
            continue;
        };
        while open.len() >= MAX_CONNECTIONS {
            let waiting = open.iter().filter_map(|(id, (_, waiting))| Some(((*waiting.0.lock())?, *id)));
            match waiting.min_by_key(|(since, _)| *since).and_then(|(_, id)| open.remove(&id)) {
                Some((longest_waiting, _)) => longest_waiting.abort(),
                None => tokio::time::sleep(RETRY).await,
            }
        }
        let waiting = Waiting::default();
        waiting.begin();
        let reserve = reserve.clone();
        let task = tasks.spawn(serve(stream, router.clone(), waiting.clone()).map(move |()| reserve.refill()));
        open.insert(task.id(), (task, waiting));
        // The new connection gets to read its request before a flood of later ones can push it out.
        tokio::task::yield_now().await;
    }
}

async fn serve(stream: TcpStream, router: Router, waiting: Waiting) {
    _ = stream.set_nodelay(true);
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: http::Request<hyper::body::Incoming>| {
        let waiting = waiting.clone();
        waiting.end();
        request.extensions_mut().insert(waiting.clone());
        router.call(request).inspect(move |_| waiting.begin())
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(64 << 10);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
    if tokio::time::timeout(LIFETIME, connection.as_mut()).await.is_err() {
        connection.as_mut().graceful_shutdown();
        _ = tokio::time::timeout(LIFETIME, connection).await;
    }
}
