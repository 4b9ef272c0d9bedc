//! `--record`. Records are queued under the lock of their cache, which fixes their order, and written by a thread.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use kube_rewire_core::cache::{Cache, Listing, Phase, Subscriber};
use kube_rewire_core::event::{Event, Occasion};
use kube_rewire_core::policy::PolicyInfo;
use kube_rewire_core::time::Moment;
use kube_rewire_core::watch;
use parking_lot::Mutex;

use super::{CacheState, Record, Wiring};

/// How many bytes may wait for the disk. Past this, the recording stops.
const MAX_UNWRITTEN: usize = 64 << 20;
/// How long a host that ends waits for the disk.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Recorder {
    pub file: String,
    queue: Arc<RecordQueue>,
    subscribers: Mutex<Vec<(Arc<Cache>, Arc<CacheRecorder>)>>,
}

struct RecordQueue {
    /// The channel is bounded by `progress.unwritten`.
    records: Sender<(u64, Record)>,
    progress: Arc<Progress>,
}

struct Progress {
    file: String,
    /// The size of the records that wait for the disk, in bytes.
    unwritten: AtomicUsize,
    stopped: OnceLock<String>,
}

impl Recorder {
    /// A file that is there and holds anything is moved aside, so that a restart loses no recording.
    pub fn start(path: &Path) -> io::Result<Arc<Self>> {
        let file = path.display().to_string();
        let path = path.to_owned();
        // Opening a pipe waits for its reader, so that is left to the thread.
        let is_stream = fs::metadata(&path).is_ok_and(|metadata| !metadata.is_file() && !metadata.is_dir());
        let opened = (!is_stream).then(|| move_aside(&path).and_then(|()| open(&path))).transpose()?;

        let (records, waiting) = mpsc::channel();
        let progress = Arc::new(Progress { file: file.clone(), unwritten: 0.into(), stopped: OnceLock::new() });
        let queue = Arc::new(RecordQueue { records, progress: progress.clone() });
        let run = move || {
            if let Err(error) = opened.map_or_else(|| open(&path), Ok).and_then(|file| write(file, &waiting, &progress))
            {
                progress.stop(format!("cannot write: {error}"));
                progress.unwritten.store(0, Relaxed);
            }
        };
        std::thread::Builder::new().name("record".into()).spawn(run)?;
        queue.push(Moment::now(), Record::Header);
        Ok(Arc::new(Self { file, queue, subscribers: Mutex::default() }))
    }

    /// Why nothing more is recorded.
    pub fn stopped(&self) -> Option<String> {
        self.queue.progress.stopped.get().cloned()
    }

    /// Follows the caches of `wiring` from now on. It must come before any watch joins a new one.
    pub fn rewire(&self, wiring: &Wiring, now: Moment) {
        let mut subscribers = self.subscribers.lock();
        let is_wired = |cache: &Cache| wiring.caches.iter().any(|wired| wired.id == cache.id);
        for (cache, subscriber) in subscribers.extract_if(.., |(cache, _)| !is_wired(cache)) {
            cache.unsubscribe(&*subscriber);
        }
        self.queue.push(now, wiring.record());
        for cache in &wiring.caches {
            if subscribers.iter().all(|(known, _)| known.id != cache.id) {
                let subscriber =
                    Arc::new(CacheRecorder { queue: self.queue.clone(), informer: cache.id, era: 0.into() });
                cache.subscribe(subscriber.clone(), now);
                subscribers.push((cache.clone(), subscriber));
            }
        }
    }

    /// Lets go of the caches, and gives the last records a moment to get out.
    pub async fn finish(&self) {
        for (cache, subscriber) in std::mem::take(&mut *self.subscribers.lock()) {
            cache.unsubscribe(&*subscriber);
        }
        let progress = &self.queue.progress;
        let deadline = Instant::now() + FLUSH_TIMEOUT;
        while progress.unwritten.load(Relaxed) > 0 {
            if Instant::now() > deadline {
                return progress.stop("the host ended before the disk had taken the last events".into());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

impl watch::Recorder for Recorder {
    fn listed(&self, to: &Arc<PolicyInfo>, listing: &Listing) {
        let record = match listing.occasion {
            Occasion::Resync => Record::Resync { to: to.clone(), objects: listing.objects().to_vec() },
            occasion => Record::Pass { to: to.clone(), sweep: occasion == Occasion::Sweep },
        };
        self.queue.push(listing.at, record);
    }

    fn triggered(&self, to: &Arc<PolicyInfo>, event: &Event) {
        self.queue.push(event.at, Record::Generic { to: to.clone(), object: event.object.clone() });
    }
}

impl RecordQueue {
    fn push(&self, at: Moment, mut record: Record) {
        if self.progress.stopped.get().is_some() {
            return;
        }
        if self.progress.unwritten.load(Relaxed) > MAX_UNWRITTEN {
            let reason = format!("the disk fell {} MiB behind", MAX_UNWRITTEN >> 20);
            self.progress.stop(reason.clone());
            record = Record::Stopped(reason);
        }
        self.progress.unwritten.fetch_add(record.size(), Relaxed);
        _ = self.records.send((at.unix_ms, record));
    }
}

impl Progress {
    fn stop(&self, reason: String) {
        if self.stopped.set(reason.clone()).is_ok() {
            tracing::error!(file = self.file, "the recording has stopped: {reason}");
        }
    }
}

/// Records the events of one cache.
struct CacheRecorder {
    queue: Arc<RecordQueue>,
    informer: u64,
    era: AtomicU32,
}

impl Subscriber for CacheRecorder {
    fn event(&self, event: &Event) {
        if self.era.swap(event.version.era, Relaxed) != event.version.era {
            self.queue.push(event.at, Record::State { informer: self.informer, state: CacheState::Restored });
        }
        self.queue.push(event.at, Record::change(self.informer, event));
    }

    fn listing(&self, listing: Listing) {
        match listing.phase {
            Phase::Listing => {}
            Phase::Missing => self.missing(),
            Phase::Synced => {
                let objects = listing.objects().to_vec();
                self.queue.push(listing.at, Record::List { informer: self.informer, objects, scope: listing.scope });
            }
        }
    }

    fn missing(&self) {
        self.queue.push(Moment::now(), Record::State { informer: self.informer, state: CacheState::Missing });
    }
}

/// Flushes whenever it has caught up, so that a kill loses little.
fn write(file: File, waiting: &Receiver<(u64, Record)>, progress: &Progress) -> io::Result<()> {
    const BATCH: usize = 256;
    let mut out = BufWriter::with_capacity(256 << 10, file);
    while let Ok(first) = waiting.recv() {
        let mut size = 0;
        for (unix_ms, record) in std::iter::once(first).chain(waiting.try_iter().take(BATCH)) {
            record.write(unix_ms, &mut out)?;
            size += record.size();
        }
        out.flush()?;
        progress.unwritten.fetch_sub(size, Relaxed);
    }
    Ok(())
}

/// A recording holds whole objects, so only its owner may read it.
fn open(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

fn move_aside(path: &Path) -> io::Result<()> {
    if !fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0) {
        return Ok(());
    }
    let numbered = |number: u32| path.with_added_extension(number.to_string());
    let aside = (1..).map(numbered).find(|other| fs::symlink_metadata(other).is_err()).unwrap_or_default();
    tracing::info!(file = %path.display(), to = %aside.display(), "moving an earlier recording aside");
    fs::rename(path, aside)
}
