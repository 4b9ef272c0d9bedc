//! The ways to misbehave.

use std::cell::{Cell, RefCell};
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, SystemTime};

use kube_rewire_sdk::prelude::*;
use wasip2::cli::stdout::get_stdout;
use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::random::insecure::get_insecure_random_bytes;
use wasip2::random::random::get_random_bytes;

thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static KEPT: RefCell<Option<Object<'static>>> = const { RefCell::new(None) };
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Act {
    Fail,
    /// Fails so many times in each instance, and then works.
    FailAtFirst(usize),
    Panic,
    Exit,
    Loop,
    Recurse,
    /// In milliseconds.
    Sleep(u64),
    /// In MiB.
    Allocate(usize),
    /// Takes so many MiB for good.
    LeakMemory(usize),
    /// Never drops so many handles of the event's object, which must be readable.
    LeakHandles(usize),
    /// Reads the object of the call before. The event's object must be readable.
    UseStaleHandle,
    /// Searches the event's kind for ever, by so many different paths.
    Search(usize),
    /// Searches the event's kind once by each of so many paths, which has the host build an index for each.
    Index(usize),
    /// Looks for the object of this name beside the event's until it is there, which holds up the watch.
    WaitFor(String),
    /// Reads a core kind in a namespace.
    Read(String, String),
    /// Holds so many WASI streams at once.
    HoldStreams(usize),
    /// Holds so many WASI timers at once.
    HoldTimers(usize),
    /// Asks for so many random bytes at once, and requests the number that it got.
    Random(u64),
    InsecureRandom(u64),
    OpenFile(String),
    /// A port on loopback.
    Connect(u16),
    /// Logs, prints and complains so many times.
    Say(String, usize),
    /// Logs one line of so many MiB.
    Shout(usize),
    /// Requests so many names.
    FanOut(usize),
    /// Requests this name.
    Request(String),
    /// Requests the number of this call in its instance.
    Count,
    /// Requests the names of the environment's variables, and the arguments.
    Environment,
    /// Requests the time in Unix milliseconds, and a random number.
    Chance,
}

impl Act {
    /// Gives the names to request in place of the object's.
    pub fn on(&self, event: &Event) -> Result<Option<Vec<String>>> {
        let (object, cache) = (event.object(), event.cache());
        let (api_version, kind, namespace) = (object.api_version(), object.kind(), object.namespace());
        let beside = |name: &str| cache.get(&api_version, &kind, namespace.as_deref(), name);
        match self {
            Self::LeakHandles(count) => {
                let name = object.name();
                (0..*count).try_for_each(|_| beside(&name).map(std::mem::forget))?;
            }
            Self::UseStaleHandle => {
                let this = beside(&object.name())?;
                // SAFETY: the lifetime guards no memory. It only keeps a plugin from this very mistake.
                let this = unsafe { std::mem::transmute::<Option<Object<'_>>, Option<Object<'static>>>(this) };
                return Ok(KEPT.replace(this).map(|stale| vec![stale.name()]));
            }
            Self::Search(paths) => {
                for path in (0..*paths).cycle() {
                    cache.find(&Query::new(&api_version, &kind).field(&format!("/data/{path}"), "nothing"))?;
                }
            }
            Self::Index(paths) => {
                for path in 0..*paths {
                    let query = Query::new(&api_version, &kind).field(&format!("/items/*/key-{path}"), "nothing");
                    cache.find(&query.namespace(namespace.as_deref().unwrap_or_default()))?;
                }
            }
            Self::WaitFor(name) => {
                info!("waiting for {name}");
                while beside(name)?.is_none() {}
            }
            Self::Read(kind, namespace) => {
                let found = cache.find(&Query::new("v1", kind).namespace(namespace.as_str()))?;
                return Ok(Some(found.iter().map(Object::name).collect()));
            }
            Self::FanOut(count) => {
                let name = object.name();
                return Ok(Some((0..*count).map(|number| format!("{name}-{number}")).collect()));
            }
            _ => return self.alone(),
        }
        Ok(None)
    }

    /// The acts that need no event.
    pub fn alone(&self) -> Result<Option<Vec<String>>> {
        let call = CALLS.replace(CALLS.get() + 1) + 1;
        match self {
            Self::Fail => return Err(Error::new("my own words")),
            Self::FailAtFirst(times) if call <= *times => return Err(Error::new("not yet")),
            Self::Panic => panic!("my own words"),
            Self::Exit => std::process::exit(0),
            Self::Loop => while black_box(true) {},
            Self::Recurse => _ = recurse(0),
            Self::Sleep(ms) => std::thread::sleep(Duration::from_millis(*ms)),
            Self::Allocate(mib) => drop(black_box(vec![1u8; mib << 20])),
            Self::LeakMemory(mib) => std::mem::forget(black_box(vec![1u8; mib << 20])),
            Self::HoldStreams(count) => drop(Vec::from_iter((0..*count).map(|_| get_stdout()))),
            Self::HoldTimers(count) => drop(Vec::from_iter((0..*count).map(|_| subscribe_duration(1)))),
            Self::Random(count) => return Ok(Some(vec![get_random_bytes(*count).len().to_string()])),
            Self::InsecureRandom(count) => return Ok(Some(vec![get_insecure_random_bytes(*count).len().to_string()])),
            Self::OpenFile(path) => return Ok(Some(vec![std::fs::read_to_string(path)?])),
            Self::Connect(port) => drop(TcpStream::connect((Ipv4Addr::LOCALHOST, *port))?),
            Self::Say(text, times) => (0..*times).for_each(|_| {
                warn!("logged {text}");
                println!("printed {text}");
                eprintln!("complained {text}");
            }),
            Self::Shout(mib) => warn!("{}", "a".repeat(mib << 20)),
            Self::Request(name) => return Ok(Some(vec![name.clone()])),
            Self::Count => return Ok(Some(vec![call.to_string()])),
            Self::Environment => return Ok(Some(std::env::vars().map(|v| v.0).chain(std::env::args()).collect())),
            Self::Chance => {
                let time = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH)?.as_millis();
                return Ok(Some(vec![format!("at-{time}"), format!("dice-{}", RandomState::new().hash_one(0))]));
            }
            _ => {}
        }
        Ok(None)
    }
}

fn recurse(depth: u64) -> u64 {
    if black_box(true) { black_box(recurse(depth + 1)) + 1 } else { depth }
}
