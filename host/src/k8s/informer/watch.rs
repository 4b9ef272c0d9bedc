//! One watch request: reads its frames, and writes them to the cache in batches.

use std::time::Duration;

use futures::FutureExt;
use kube::api::WatchParams;
use kube::client::Body;
use kube_rewire_core::cache::Reflector;
use kube_rewire_core::time::Moment;
use kube_rewire_core::watch::Inline;
use tokio::time::{Instant, timeout, timeout_at};

use super::backoff::Backoff;
use super::endpoint::Endpoint;
use super::frames::{self, Frame};
use crate::k8s::RequestError;
use crate::k8s::cluster::next_chunk;
use crate::k8s::transport::OwnConnection;

/// The longest line of a watch.
const MAX_FRAME: usize = 32 << 20;
/// The capacity that a watch keeps for a line that comes in pieces.
const LINE_CAPACITY: usize = 128 << 10;
/// A server that sends bookmarks sends one each minute. The API does not promise any.
const MAX_SILENCE: Duration = Duration::from_secs(90);
/// A proxy may hold a watch's headers back until its first event. One that is not refused in this time counts as open.
const REFUSAL_TIME: Duration = Duration::from_secs(2);
/// kube refuses to ask for a longer watch.
const MAX_WATCH_SECONDS: u64 = 290;
/// How long a watch may overrun the time that it was asked to last.
const GRACE: Duration = Duration::from_secs(10);
/// Frames that are applied under one hold of the cache's lock, and wake the watches once.
const BATCH: usize = 64;
/// The longest that an informer waits for its watches, after a full batch.
const MAX_PAUSE: Duration = Duration::from_millis(1);

pub(super) struct Watch<'a> {
    pub endpoint: &'a Endpoint<'a>,
    pub reflector: &'a mut Reflector,
    pub backoff: &'a mut Backoff,
}

/// How a watch ended without an error.
pub(super) enum Ended {
    OnTime,
    /// Its bookmarks stopped coming. The connection may be dead, though that is not certain.
    Silent,
}

impl Watch<'_> {
    /// Watches for as long as the server was asked to. An earlier end is an error.
    pub async fn run(mut self) -> Result<Ended, RequestError> {
        let options = &self.endpoint.cluster.options;
        let lifetime = options.watch_timeout.mul_f64(1.0 + fastrand::f64() / 5.0).as_secs().clamp(1, MAX_WATCH_SECONDS);
        let end = Instant::now() + Duration::from_secs(lifetime);
        let deadline = end + GRACE.min(options.request_timeout);
        let mut body = timeout_at(deadline, self.open(lifetime)).await.unwrap_or(Err(RequestError::Timeout))?;

        let mut partial = Vec::new();
        let mut frames = Vec::new();
        let mut since_yield = 0;
        // None until the first bookmark.
        let mut last_frame = None::<Instant>;
        let mut alarm = std::pin::pin!(tokio::time::sleep_until(deadline.min(Instant::now() + MAX_SILENCE)));
        let outcome = loop {
            // Whatever has already arrived joins the batch. It is applied before any wait.
            let ready = if !frames.is_empty() && since_yield + frames.len() < BATCH {
                next_chunk(&mut body).now_or_never()
            } else {
                None
            };
            let chunk = match ready {
                Some(chunk) => chunk,
                None => {
                    since_yield += frames.len();
                    if frames.iter().any(|frame| last_frame.is_some() || matches!(frame, Frame::Bookmark(_))) {
                        last_frame = Some(Instant::now());
                    }
                    self.apply(&mut frames);
                    if since_yield >= BATCH {
                        since_yield = 0;
                        self.yield_to_others().await;
                    }
                    tokio::select! {
                        biased;
                        chunk = next_chunk(&mut body) => chunk,
                        () = &mut alarm => {
                            let now = Instant::now();
                            let silent_at = last_frame.unwrap_or(now) + MAX_SILENCE;
                            if now >= deadline {
                                break Err(RequestError::Timeout);
                            } else if now >= silent_at {
                                break Ok(Ended::Silent);
                            }
                            alarm.as_mut().reset(deadline.min(silent_at));
                            continue;
                        }
                    }
                }
            };
            match chunk {
                Ok(Some(chunk)) => {
                    if let Err(error) = self.split(&chunk, &mut partial, &mut frames) {
                        self.apply(&mut frames);
                        self.reflector.note_error_in_watch();
                        break Err(error);
                    }
                }
                Ok(None) if Instant::now() + Duration::from_millis(500) >= end && partial.is_empty() => {
                    *self.backoff = Backoff::default();
                    break Ok(Ended::OnTime);
                }
                Ok(None) => break Err(RequestError::Broken("the server closed it".into())),
                Err(error) => break Err(error),
            }
        };
        self.apply(&mut frames);
        outcome
    }

    /// Sends the request, and clears the trouble of an earlier one.
    async fn open(&self, seconds: u64) -> Result<Body, RequestError> {
        let Endpoint { cluster, cache, .. } = self.endpoint;
        let mut sending = std::pin::pin!(cluster.send(self.request(seconds)?));
        let prompt = timeout(REFUSAL_TIME, &mut sending).await.ok().transpose()?;
        cache.set_trouble(self.reflector.namespace(), None);
        let response = match prompt {
            Some(response) => response,
            None => sending.await?,
        };
        Ok(response.into_body())
    }

    /// Lets the workers and the other streams run during a long burst of events.
    ///
    /// If a watch that is normally quick falls behind, the informer pauses and the burst waits in the socket. In the
    /// backlog it would take memory, drop out of the CPU's cache, and in the end overflow.
    async fn yield_to_others(&self) {
        Inline::turn().await;
        if self.endpoint.cache.outpaces_subscribers(Instant::now().into_std()) {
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
                frames.push(frames::frame(&line, &self.endpoint.cache.resource)?);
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

    fn apply(&mut self, frames: &mut Vec<Frame>) {
        if frames.is_empty() {
            return;
        }
        *self.backoff = Backoff::default();
        let mut writer = self.endpoint.cache.write(Moment::now());
        // Whoever sees the new version and then reads the cache waits for the writer, and so finds these changes.
        if let Some(version) = frames.iter().rev().find_map(Frame::version) {
            self.reflector.watched(&version);
        }
        for frame in frames.drain(..) {
            match frame {
                Frame::Put(object) => writer.put(object),
                Frame::Delete(object) => writer.delete(object),
                Frame::Bookmark(_) | Frame::Skipped => {}
            }
        }
    }

    fn request(&self, seconds: u64) -> Result<http::Request<Vec<u8>>, RequestError> {
        let (label_selector, field_selector) = self.endpoint.selectors();
        let params =
            WatchParams { label_selector, field_selector, timeout: Some(seconds as u32), ..WatchParams::default() };
        let builder = self.endpoint.request(self.reflector.namespace());
        let request = match self.endpoint.cache.resource.metadata_only {
            true => builder.watch_metadata(&params, self.reflector.version()),
            false => builder.watch(&params, self.reflector.version()),
        };
        let mut request = request.map_err(|_| RequestError::Malformed)?;
        request.extensions_mut().insert(OwnConnection);
        Ok(request)
    }
}
