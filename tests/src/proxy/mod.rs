//! A proxy on loopback between the host and a real API server. It logs each request and injects faults.
//!
//! It has an authority and a token of its own, and signs in to the server as the admin.

mod fault;
mod relay;
mod request;

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use parking_lot::Mutex;
use rewire_harness::Kubeconfig;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::server::Server;
use crate::{Cluster, Kind, api, eventually};
pub use fault::Fault;
pub use request::Request;

/// A running proxy.
pub struct Proxy {
    server: Server,
    shared: Arc<Shared>,
}

/// A rule that is in force until this is dropped.
#[must_use = "a rule is lifted when it is dropped"]
pub struct Injected {
    _lift: DropGuard,
}

struct Shared {
    client: reqwest::Client,
    upstream: String,
    token: String,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    authorization: String,
    page_size: Option<usize>,
    no_bookmarks: bool,
    rules: Vec<Rule>,
    log: Vec<Request>,
    /// A watch is open while its sender has a receiver.
    watches: Vec<(Request, watch::Sender<Flow>)>,
}

struct Rule {
    matches: Box<dyn FnMut(&Request) -> bool + Send>,
    fault: Fault,
    lifted: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Open,
    Cut,
    Silent,
}

impl State {
    fn fault_for(&mut self, request: &Request) -> Option<(Fault, CancellationToken)> {
        self.rules.retain(|rule| !rule.lifted.is_cancelled());
        self.rules.iter_mut().find_map(|rule| (rule.matches)(request).then(|| (rule.fault, rule.lifted.clone())))
    }

    fn open_watch(&mut self, request: &Request) -> watch::Receiver<Flow> {
        let (sender, receiver) = watch::channel(Flow::Open);
        self.watches.retain(|(_, sender)| !sender.is_closed());
        self.watches.push((request.clone(), sender));
        receiver
    }
}

impl Proxy {
    /// Starts a proxy in front of a cluster.
    pub fn to(cluster: &Cluster) -> Self {
        let plane = &cluster.plane;
        let (client, token) = (api::client_for(plane), plane.admin().token.clone());
        let shared = Arc::new(Shared { client, upstream: plane.url(), token, state: Mutex::default() });
        let server = Server::start(Router::new().fallback(relay::handle).with_state(shared.clone()));
        let proxy = Self { server, shared };
        proxy.rotate_authority();
        proxy.rotate_token();
        proxy
    }

    /// A kubeconfig that points here. It names the files that the two rotations write.
    pub fn kubeconfig(&self) -> PathBuf {
        let config = Kubeconfig::new(self.server.url(), self.server.authority_file());
        self.server.folder.write("kubeconfig", config.token_file(self.server.token_file()).text()).unwrap()
    }

    /// Writes a new authority to its file, serves under that alone, and closes every connection.
    pub fn rotate_authority(&self) {
        self.server.new_authority();
    }

    /// Writes a new token to its file, and answers 401 to any other. Open watches go on.
    pub fn rotate_token(&self) {
        self.shared.state.lock().authorization = self.server.new_token();
    }

    /// Makes the pages of paged lists this long, so that a few objects fill several.
    pub fn set_page_size(&self, objects: usize) {
        self.shared.state.lock().page_size = Some(objects);
    }

    /// Makes new watches get no bookmarks, as from a server that has none.
    pub fn withhold_bookmarks(&self) {
        self.shared.state.lock().no_bookmarks = true;
    }

    /// Gives `fault` to each new request that `matches`. The oldest rule that matches wins.
    pub fn inject(&self, fault: Fault, matches: impl FnMut(&Request) -> bool + Send + 'static) -> Injected {
        let lifted = CancellationToken::new();
        self.shared.state.lock().rules.push(Rule { matches: Box::new(matches), fault, lifted: lifted.clone() });
        Injected { _lift: lifted.drop_guard() }
    }

    /// Gives `fault` to the next request that `matches`, and to no other.
    pub fn inject_once(&self, fault: Fault, matches: impl Fn(&Request) -> bool + Send + 'static) -> Injected {
        let mut spent = false;
        self.inject(fault, move |request| matches(request) && !std::mem::replace(&mut spent, true))
    }

    /// Breaks the connection of each open watch of `kind`.
    pub fn cut_watches(&self, kind: Kind) {
        self.disturb(kind, Flow::Cut);
    }

    /// Makes each open watch of `kind` send nothing more, not even its end.
    pub fn silence_watches(&self, kind: Kind) {
        self.disturb(kind, Flow::Silent);
    }

    /// Keeps the host from hearing of `kind` while `edits` run. Then each watch gets `gone`, until a list starts: only
    /// a relist can tell the host what happened.
    pub fn lose_history(&self, kind: Kind, gone: Fault, edits: impl FnOnce()) -> Injected {
        let _outage = self.inject(Fault::Hold, move |request| request.concerns(kind));
        self.cut_watches(kind);
        edits();
        let mut listed = false;
        self.inject(gone, move |request| {
            // A host that saw the cut as an outage first checks its cache against the past, which is no relist.
            let is_of_the_past = request.query.get("resourceVersionMatch").is_some_and(|it| it == "Exact");
            listed |= request.starts_list(kind) && !is_of_the_past;
            !listed && request.watches(kind)
        })
    }

    /// The requests so far that `matches`, in order, whatever their answer was.
    pub fn requests(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.shared.state.lock().log.iter().filter(|request| matches(request)).cloned().collect()
    }

    /// Waits until at least `count` requests match, and returns them.
    #[track_caller]
    pub fn wait_requests(&self, count: usize, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        eventually(|| match self.requests(&matches) {
            requests if requests.len() >= count => Ok(requests),
            requests => Err(format!("{} requests match, not {count}", requests.len())),
        })
    }

    /// Waits until exactly `count` watches of `kind` are open.
    #[track_caller]
    pub fn wait_open_watches(&self, kind: Kind, count: usize) {
        eventually(|| {
            let state = self.shared.state.lock();
            let open =
                state.watches.iter().filter(|(request, flow)| request.concerns(kind) && !flow.is_closed()).count();
            (open == count)
                .then_some(())
                .ok_or_else(|| format!("{open} watches of {} are open, not {count}", kind.name))
        });
    }

    fn disturb(&self, kind: Kind, flow: Flow) {
        for (_, sender) in self.shared.state.lock().watches.iter().filter(|(request, _)| request.concerns(kind)) {
            sender.send_replace(flow);
        }
    }
}
