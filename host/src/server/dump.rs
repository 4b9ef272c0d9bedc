//! `GET /v1/dump`. It streams, so that memory holds no second copy of the caches.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::header;
use tokio::runtime::Handle;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, mpsc};
use tokio::time::{sleep, timeout};

use super::HostView;
use crate::manager::Refused;
use crate::replay::recording;

/// A dump whose client has read nothing for this long ends, but only if another dump needs its turn.
const STALLED: Duration = Duration::from_secs(1);
const MAX_WAIT: Duration = Duration::from_secs(5);

static TURNS: Semaphore = Semaphore::const_new(2);
static TURN_WANTED: Notify = Notify::const_new();

pub async fn dump(State(host): State<HostView>) -> Result<Response, Refused> {
    let busy = |_| Refused::Unavailable("two dumps are under way; try again".into());
    let turn = timeout(MAX_WAIT, take_turn()).await.map_err(busy)?;
    let (chunks, mut received) = mpsc::channel(4);
    let written = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let watches = host.controllers.all().into_iter().flat_map(|running| running.controller().watches());
        let watches: Vec<_> = watches
            .map(|it| (it.spec.policy.info.clone(), it.watch.cache.clone(), it.watch.recent().to_vec()))
            .collect();
        let mut out = BufWriter::with_capacity(64 << 10, Chunks(Some(chunks)));
        recording::dump(&host.controllers.caches(), &watches, &mut out).and_then(|()| out.flush())
    });
    // A dump that was cut short must not look whole to its client.
    let end = stream::once(async { written.await?.map(|()| Bytes::new()) });
    let chunks = stream::poll_fn(move |context| received.poll_recv(context)).map(Ok).chain(end);
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(chunks)).into_response())
}

async fn take_turn() -> SemaphorePermit<'static> {
    loop {
        if let Ok(turn) = TURNS.try_acquire() {
            return turn;
        }
        TURN_WANTED.notify_waiters();
        sleep(Duration::from_millis(50)).await;
    }
}

/// It holds nothing once a write has failed.
struct Chunks(Option<mpsc::Sender<Bytes>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunks = self.0.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let displaced = async {
            sleep(STALLED).await;
            TURN_WANTED.notified().await;
        };
        Handle::current().block_on(async {
            tokio::select! {
                biased;
                sent = chunks.send(Bytes::copy_from_slice(bytes)) => sent.map_err(|_| io::ErrorKind::BrokenPipe),
                () = displaced => Err(io::ErrorKind::TimedOut),
            }
        })?;
        self.0 = Some(chunks);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
