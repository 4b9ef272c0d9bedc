//! A reconciler that is a component. It has as many instances as there have been runs at one time.

use std::sync::Arc;

use kube_rewire_core::controller::apply::MAX_REPLY;
use kube_rewire_core::object::Object;
use kube_rewire_core::policy::{Fault, FaultKind, PluginConfig};
use kube_rewire_core::reads::Lookups;
use parking_lot::Mutex;

use crate::guest::output::PluginLog;
use crate::guest::state::{Prepare, Run};
use crate::instance::{Sandboxed, Setup};

pub struct Component {
    setup: Arc<Setup>,
    log: Arc<PluginLog>,
    /// The instances that are not in a call: those that log, and those of dry runs.
    idle: [Mutex<Vec<Sandboxed>>; 2],
}

/// One call.
pub struct Reconcile {
    pub parent: Object,
    pub unix_ms: u64,
    pub lookups: Lookups,
    /// Only a controller that reads `"*"` has one.
    pub prepare: Option<Prepare>,
}

impl Component {
    pub fn new(setup: Setup, controller: &str) -> Self {
        setup.module.ticker.adapt_to(setup.config.limits.time);
        let log = Arc::new(PluginLog::new(controller, "reconciler", &setup.config.name));
        Self { setup: Arc::new(setup), log, idle: Default::default() }
    }

    pub fn config(&self) -> &PluginConfig {
        &self.setup.config
    }

    /// Gives the plugin's reply, and what it has read. It blocks.
    pub fn reconcile(&self, call: Reconcile, is_dry_run: bool) -> (Result<Vec<u8>, Fault>, Lookups) {
        let Reconcile { parent, unix_ms, mut lookups, prepare } = call;
        let idle = &self.idle[usize::from(is_dry_run)];
        let known = idle.lock().pop();
        let mut plugin =
            known.unwrap_or_else(|| Sandboxed::new(self.setup.clone(), (!is_dry_run).then(|| self.log.clone())));
        let lookup = lookups.target(&parent.api_version(), &parent.kind(), parent.key(), Some(&parent));
        let lookups = Arc::new(Mutex::new(lookups));
        let run = Run { unix_ms, lookups: lookups.clone(), prepare };
        let reply = plugin.call(
            |state| state.run = Some(run),
            |store, exports| {
                let guest =
                    exports.reconciler.as_ref().ok_or_else(|| wasmtime::format_err!("it is not a reconciler"))?;
                let parent = store.data_mut().handles.give_from(parent, Some(lookup))?;
                guest.call_reconcile(store, parent, unix_ms)
            },
        );
        idle.lock().push(plugin);
        let too_large =
            || Fault::new(FaultKind::Limit, format_args!("its reply is larger than {} MiB", MAX_REPLY >> 20));
        let reply = reply.and_then(|reply| if reply.len() > MAX_REPLY { Err(too_large()) } else { Ok(reply) });
        (reply, lookups.lock().take())
    }
}
