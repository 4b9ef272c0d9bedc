//! Keeps one namespace of a cache, or all of it, up to date: lists, watches, and recovers.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::FutureExt;
use kube::api::WatchParams;
use kube_rewire_core::cache::{Cache, Trouble};
use kube_rewire_core::event::Version;
use kube_rewire_core::time::Moment;
use tokio::time::{Instant, timeout_at};

use super::backoff::Backoff;
use super::frames::{self, Frame};
use crate::k8s::cluster::next_chunk;
use crate::k8s::transport::OwnConnection;
use crate::k8s::{Cluster, RequestError, Served};

/// The longest line of a watch.
const MAX_FRAME: usize = 32 << 20;
/// The capacity that a stream keeps for a line that comes in pieces.
const LINE_CAPACITY: usize = 128 << 10;
/// A server that has sent anything on a watch sends a bookmark each minute from then on.
const MAX_SILENCE: Duration = Duration::from_secs(90);
/// kube refuses to ask for a longer watch.
const MAX_WATCH_SECONDS: u64 = 290;
/// How long a watch may overrun the time that it was asked to last.
const GRACE: Duration = Duration::from_secs(10);
/// Frames that are applied under one hold of the cache's lock, and wake the watches once.
const BATCH: usize = 64;
/// The longest that a stream waits for its watches, after a full batch.
const MAX_PAUSE: Duration = Duration::from_millis(1);
/// Errors in a row within the stream, after which it is taken to be stuck at its version.
const STUCK: u32 = 3;

pub(super) struct Stream<'a> {
    pub cluster: &'a Cluster,
    pub cache: &'a Cache,
    pub served: &'a Served,
    pub namespace: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    List,
    Watch,
    /// Check the server's resourceVersion: the connection broke, so it may have been restored from a backup.
    Probe,
}

/// Where a stream has got to.
#[derive(Default)]
struct Progress {
    version: String,
    backoff: Backoff,
    errors_in_stream: u32,
}

impl Stream<'_> {
    /// Runs until the kind is not served any more. `unlisted` counts the cache's streams that have yet to list.
    pub async fn run(&self, unlisted: &AtomicUsize) {
        let mut next = Next::List;
        let mut progress = Progress::default();
        let mut listed = false;
        loop {
            let outcome = match next {
                Next::List => self.list().await.map(|version| {
                    progress.version = version;
                    progress.errors_in_stream = 0;
                    if !std::mem::replace(&mut listed, true) {
                        self.cache.set_trouble(self.namespace, None);
                        if unlisted.fetch_sub(1, Ordering::Relaxed) == 1 {
                            self.cache.write(Moment::now()).synced();
                        }
                    }
                    Next::Watch
                }),
                Next::Watch => self.watch(&mut progress).await.map(|()| Next::Watch),
                Next::Probe => self.probe().await.map(|present| {
                    if !Version::new(0, &present).precedes(&Version::new(0, &progress.version)) {
                        return Next::Watch;
                    }
                    let kind = &self.cache.resource.kind;
                    let seen = &progress.version;
                    tracing::warn!(kind, seen, present, "the server's resourceVersion went backwards; listing again");
                    self.cache.write(Moment::now()).begin_era();
                    Next::List
                }),
            };
            let error = match outcome {
                Ok(then) => {
                    next = then;
                    continue;
                }
                Err(error) if error.code() == Some(404) => return,
                Err(error) => error,
            };
            let verb = if next == Next::Watch { "watch" } else { "list" };
            next = match next {
                Next::Watch if error.code() == Some(410) || progress.errors_in_stream >= STUCK => Next::List,
                Next::Watch | Next::Probe => Next::Probe,
                Next::List => Next::List,
            };
            let within = self.namespace.map(|namespace| format!(" in the namespace {namespace}")).unwrap_or_default();
            let doing = format!("{verb} {} ({}){within}", self.served.plural, self.cache.resource.kind);
            pause(self.cache, self.namespace, &format!("cannot {doing}: {error}"), &error, &mut progress.backoff).await;
        }
    }

    /// Watches for as long as the server was asked to. An earlier end is an error.
    async fn watch(&self, progress: &mut Progress) -> Result<(), RequestError> {
        let options = &self.cluster.options;
        let lifetime = options.watch_timeout.mul_f64(1.0 + fastrand::f64() / 5.0).as_secs().clamp(1, MAX_WATCH_SECONDS);
        let started = Instant::now();
        let request = self.watch_request(&progress.version, lifetime)?;
        let end = started + Duration::from_secs(lifetime);
        let deadline = end + GRACE.min(options.request_timeout);
        let response = timeout_at(deadline.min(started + options.request_timeout), self.cluster.send(request)).await;
        let mut body = response.unwrap_or(Err(RequestError::Timeout))?.into_body();
        self.cache.set_trouble(self.namespace, None);

        let mut partial = Vec::new();
        let mut frames = Vec::new();
        let mut last_frame = None::<Instant>;
        let mut alarm = std::pin::pin!(tokio::time::sleep_until(deadline.min(started + MAX_SILENCE)));
        let outcome = loop {
            // Whatever has already arrived joins the batch. It is applied before any wait.
            let ready = if (1..BATCH).contains(&frames.len()) { next_chunk(&mut body).now_or_never() } else { None };
            let chunk = match ready {
                Some(chunk) => chunk,
                None => {
                    let is_full = frames.len() >= BATCH;
                    if self.apply(&mut frames, progress) {
                        last_frame = Some(Instant::now());
                    }
                    if is_full {
                        self.yield_to_others().await;
                    }
                    tokio::select! {
                        biased;
                        chunk = next_chunk(&mut body) => chunk,
                        () = &mut alarm => {
                            let now = Instant::now();
                            let silent_at = last_frame.map(|last_frame| last_frame + MAX_SILENCE);
                            if now >= deadline || silent_at.is_some_and(|at| now >= at) {
                                break Err(RequestError::Timeout);
                            }
                            alarm.as_mut().reset(deadline.min(silent_at.unwrap_or(now + MAX_SILENCE)));
                            continue;
                        }
                    }
                }
            };
            match chunk {
                Ok(Some(chunk)) => {
                    if let Err(error) = self.split(&chunk, &mut partial, &mut frames) {
                        self.apply(&mut frames, progress);
                        progress.errors_in_stream += 1;
                        break Err(error);
                    }
                }
                Ok(None) if Instant::now() + Duration::from_millis(500) >= end && partial.is_empty() => {
                    progress.backoff = Backoff::default();
                    break Ok(());
                }
                Ok(None) => break Err(RequestError::Broken("the server closed it".into())),
                Err(error) => break Err(error),
            }
        };
        self.apply(&mut frames, progress);
        outcome
    }

    /// Lets the workers and the other streams run during a long burst of events.
    ///
    /// If a watch that is normally quick falls behind, the stream pauses and the burst waits in the socket. In the
    /// backlog it would take memory, drop out of the CPU's cache, and in the end overflow.
    async fn yield_to_others(&self) {
        if self.cache.outpaces_subscribers(Instant::now().into_std()) {
            tokio::time::sleep(MAX_PAUSE).await;
        } else {
            tokio::task::yield_now().await;
        }
    }

    /// Reads the lines that `chunk` completes. `partial` carries an unfinished one to the next chunk.
    fn split(&self, chunk: &[u8], partial: &mut Vec<u8>, frames: &mut Vec<Frame>) -> Result<(), RequestError> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', chunk) {
            let mut line = &chunk[start..end];
            if !partial.is_empty() {
                partial.extend_from_slice(line);
                line = partial;
            }
            let (line, _) = encoding_rs::UTF_8.decode_without_bom_handling(line);
            if !line.trim_ascii().is_empty() {
                frames.push(frames::frame(&line, &self.cache.resource)?);
            }
            partial.clear();
            partial.shrink_to(LINE_CAPACITY);
            start = end + 1;
        }
        if partial.len() + chunk.len() - start > MAX_FRAME {
            return Err(RequestError::TooLarge(MAX_FRAME));
        }
        partial.extend_from_slice(&chunk[start..]);
        Ok(())
    }

    /// Writes the frames to the cache, and returns whether there were any.
    fn apply(&self, frames: &mut Vec<Frame>, progress: &mut Progress) -> bool {
        if frames.is_empty() {
            return false;
        }
        progress.backoff = Backoff::default();
        progress.errors_in_stream = 0;
        if let Some(version) = frames.iter().rev().find_map(Frame::version) {
            (*version).clone_into(&mut progress.version);
        }
        let mut writer = self.cache.write(Moment::now());
        for frame in frames.drain(..) {
            match frame {
                Frame::Put(object) => writer.put(object),
                Frame::Delete(object) => writer.delete(object),
                Frame::Bookmark(_) | Frame::Skipped => {}
            }
        }
        true
    }

    fn watch_request(&self, version: &str, seconds: u64) -> Result<http::Request<Vec<u8>>, RequestError> {
        let (label_selector, field_selector) = self.selectors();
        let params =
            WatchParams { label_selector, field_selector, timeout: Some(seconds as u32), ..WatchParams::default() };
        let builder = self.request();
        let request = match self.cache.resource.metadata_only {
            true => builder.watch_metadata(&params, version),
            false => builder.watch(&params, version),
        };
        let mut request = request.map_err(|_| RequestError::Malformed)?;
        request.extensions_mut().insert(OwnConnection);
        Ok(request)
    }

    pub(super) fn request(&self) -> kube::core::Request {
        kube::core::Request::new(self.served.url(self.namespace))
    }

    pub(super) fn selectors(&self) -> (Option<String>, Option<String>) {
        let resource = &self.cache.resource;
        [resource.labels.to_string(), resource.fields.to_string()].map(|s| Some(s).filter(|s| !s.is_empty())).into()
    }
}

/// Logs a failure, sets it as the cache's trouble, and waits before the next try.
pub(super) async fn pause(
    cache: &Cache,
    namespace: Option<&str>,
    message: &str,
    error: &RequestError,
    backoff: &mut Backoff,
) {
    let delay = backoff.next(error);
    let trouble = Trouble { message: message.to_owned(), refused: matches!(error.code(), Some(401 | 403)) };
    let retry_in = kube_rewire_core::time::go_duration(delay);
    match error.code() {
        // A kind can be missing for good, and an expired version is routine.
        Some(404) if cache.trouble().as_ref() == Some(&trouble) => {}
        Some(410) => tracing::info!(retry_in, "{message}"),
        _ => tracing::warn!(retry_in, "{message}"),
    }
    cache.set_trouble(namespace, Some(trouble));
    tokio::time::sleep(delay).await;
}
