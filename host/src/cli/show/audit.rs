//! `rewire audit`.

use std::collections::BTreeMap;

use super::{count, key_text};
use crate::cli::output::Output;
use crate::server::api::*;

/// The keys that are shown for one cause.
const KEYS: usize = 10;

pub fn audit(audit: &Audit, is_confirmed: bool, out: &mut Output) {
    for (index, controller) in audit.controllers.iter().enumerate() {
        let ControllerAudit { name, read_sets, stale_count, .. } = controller;
        out.raw(if index > 0 { "\n" } else { "" });
        match read_sets {
            0 => out.line(format_args!("{name}: no key has read through the host, so there is nothing to compare.")),
            _ => out.line(format_args!("{name}: {} of {read_sets}.", count(stale_count, "stale key"))),
        }
        stale(&controller.stale, is_confirmed, out);
        for UntrackedKind { api_version, kind, runs } in &controller.untracked {
            let runs = count(runs, "run");
            out.line(format_args!("  {runs} read {kind} ({api_version}) from elsewhere, so its changes are not seen."));
        }
        for WatchAudit { name, runs, spare } in controller.watches.iter().filter(|watch| watch.runs > 0) {
            let share = 100 * spare / runs;
            out.line(format_args!(
                "  The watch {name} woke {}, of which {spare} spare ({share}%).",
                count(runs, "run")
            ));
        }
    }
    if !is_confirmed && audit.controllers.iter().any(|controller| controller.stale_count > 0) {
        out.line("");
        out.line("A stale key may not care about what changed. `rewire audit --confirm` runs each one to find out.");
    }
}

fn stale(keys: &[StaleKey], is_confirmed: bool, out: &mut Output) {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (key, cause) in keys.iter().flat_map(|key| key.because.iter().map(move |cause| (key, cause))) {
        groups.entry((&cause.kind, cause.why, &cause.watches, &cause.dropped_by)).or_default().push((key, cause));
    }
    for ((kind, why, watches, dropped_by), mut found) in groups {
        let watches = watches.join(", ");
        let what = match (why, dropped_by) {
            (_, Some(predicate)) => format!("that {predicate} dropped on the watch {watches}"),
            (StaleReason::Unwatched, _) => "that no watch sees".into(),
            _ => format!("that the watch {watches} mapped to other keys"),
        };
        out.line("");
        out.line(format_args!("  Changes to a {kind} {what}:"));
        found.sort_by_key(|(key, _)| key.confirmed != Some(true));
        for (key, cause) in found.iter().take(KEYS) {
            let verdict = match key.confirmed {
                Some(true) => "MISSED: its run changed the cluster",
                Some(false) => "its run changed nothing",
                None if is_confirmed => "its runs proved nothing",
                None => "stale",
            };
            let [key, object] = [(&key.namespace, &key.name), (&cause.namespace, &cause.name)]
                .map(|(namespace, name)| key_text(namespace.as_deref(), name));
            let change = match &cause.paths[..] {
                [] => "came, went or changed".into(),
                paths => format!("changed at {}", paths.join(", ")),
            };
            out.line(format_args!("    {key} read {object}, which {change}; {verdict}"));
        }
        if found.len() > KEYS {
            out.line(format_args!("    and {} more; -o json has them", found.len() - KEYS));
        }
        found.iter().take(1).for_each(|(_, cause)| out.line(format_args!("    To mend it, {}.", cause.remedy)));
    }
    out.raw(if keys.is_empty() { "" } else { "\n" });
}
