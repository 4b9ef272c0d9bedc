//! `rewire explain`. Where the host has no record of something, the output says so.

use kube_rewire_core::event::Occasion;
use kube_rewire_core::journal::Pass;
use kube_rewire_core::text::short_digest;

use super::{count, duration, key_text};
use crate::cli::output::Output;
use crate::server::api::*;

const RUNS: usize = 5;
const READS: usize = 20;
const MISSES: usize = 10;
const DECISIONS: usize = 10;

pub fn key(story: &KeyStory, out: &mut Output) {
    let state = match (story.running_ms, &story.waiting, story.runs.first()) {
        (Some(ms), ..) => format!("has been running for {}", duration(ms)),
        (_, Some(_), _) => "waits in the queue".into(),
        (_, _, Some(run)) => format!("last ran at {}", run.started_at),
        _ if story.horizon.complete => "has not run since the host started".into(),
        _ => format!("has not run since {}", story.horizon.runs_since),
    };
    out.line(format_args!("{} of {} {state}.", story.key, story.controller));
    story.notes.iter().for_each(|note| out.line(format_args!("Note: {note}.")));
    if let Some(waiting) = &story.waiting {
        out.line("");
        out.line(format_args!("It has waited {} at priority {}", duration(waiting.waited_ms), waiting.priority));
        causes(&waiting.causes, out);
    }
    for timer in &story.timers {
        let source = ["a retry", "its requeueAfter", "a mapper's delay", "a watch's debounce"][timer.source as usize];
        out.line("");
        out.line(format_args!("A timer for {source} is due in {}, at {}", duration(timer.due_in_ms), timer.due_at));
        causes(&timer.causes, out);
    }
    heading("Events that did not wake it", story.missed.len().min(MISSES), story.missed_count, out);
    let mut misses = Vec::from_iter(story.missed.iter().enumerate());
    misses.sort_by_key(|(age, miss)| (miss.relevance as u8, *age));
    for (_, miss) in misses.into_iter().take(MISSES) {
        decision(&miss.decision, out);
        out.line(match miss.relevance {
            Relevance::WouldWake => {
                format!(
                    "      the mapper {}, asked now, gives this key for it",
                    mappers(&miss.decision.event, |it| it.name.clone())
                )
            }
            Relevance::OwnObject => "      it is an event of the key's own object".into(),
            Relevance::RelatedObject => "      another event of this object maps to this key".into(),
            Relevance::Unknown => "      whether it concerned this key is not known".into(),
        });
    }
    story.read_set.iter().for_each(|set| read_set(set, out));
    heading("Runs", story.runs.len().min(RUNS), story.run_count, out);
    story.runs.iter().take(RUNS).for_each(|one| run(one, out));
    horizon(&story.horizon, out);
    if story.unexamined > 0 {
        let events = count(story.unexamined, "dropped event");
        out.line(format_args!("For {events} of other objects, no mapper could be asked whom they concerned."));
    }
}

pub fn object(story: &ObjectStory, out: &mut Output) {
    out.line(format_args!("{} {}", story.kind, story.object));
    story.notes.iter().for_each(|note| out.line(format_args!("Note: {note}.")));
    for watch in &story.watches {
        let title = format!("Watch {} of {}", watch.watch, watch.controller);
        let shown = watch.decisions.len().min(DECISIONS);
        heading(&title, shown, watch.decision_count, out);
        if shown == 0 {
            out.line("");
            out.line(format_args!("{title} has no event of it on record."));
        }
        watch.decisions.iter().take(shown).for_each(|one| decision(one, out));
        watch.notes.iter().for_each(|note| out.line(format_args!("  Note: {note}.")));
    }
    horizon(&story.horizon, out);
}

fn heading(title: &str, shown: usize, total: usize, out: &mut Output) {
    if shown > 0 {
        out.line("");
        let more = if total > shown { format!(" ({shown} of {total}; -o json has more)") } else { String::new() };
        out.line(format_args!("{title}{more}:"));
    }
}

fn read_set(set: &ReadSet, out: &mut Output) {
    heading("It has read", set.reads.len().min(READS), set.count, out);
    for read in set.reads.iter().take(READS) {
        let namespace = read.namespace.as_deref();
        let what = match &read.name {
            Some(name) => format!("get {} {}", read.kind, key_text(namespace, name)),
            None => format!("list {}{}", read.kind, namespace.map(|name| format!(" in {name}")).unwrap_or_default()),
        };
        let paths = read.paths.iter().flatten().map(|path| format!("select={path}"));
        let mut parts = Vec::from_iter([what].into_iter().chain(read.conditions.clone()).chain(paths));
        parts.extend(read.woke_last_run.then(|| "(its change woke the last run)".into()));
        parts.extend(read.changed.then(|| "(CHANGED since)".into()));
        out.line(format_args!("  {}", parts.join(" ")));
    }
    if set.widened {
        out.line("  It read more than a set holds, so some reads count as reads of a whole namespace or kind.");
    }
}

fn run(run: &RunView, out: &mut Output) {
    let again = run.again_in_ms.map(duration).unwrap_or_default();
    let error = run.error.as_deref().unwrap_or_default();
    let result = match run.result {
        RunResult::Success => "success".into(),
        RunResult::RequeueAfter => format!("success, and asked to run again in {again}"),
        RunResult::Failure => format!("failed, to be retried in {again}: {error}"),
        RunResult::TerminalFailure => format!("failed for good: {error}"),
    };
    out.line(format_args!("  {}  {result}", run.started_at));
    let waited = duration(run.waited_ms);
    let took = duration(run.took_ms);
    out.line(format_args!("    attempt {} at priority {}; waited {waited}, took {took}", run.attempt, run.priority));
    causes(&run.causes, out);
}

fn causes(causes: &[CauseView], out: &mut Output) {
    for cause in causes {
        match cause {
            CauseView::Requeue => out.line("    because the reconciler had asked for it with requeueAfter"),
            CauseView::Enqueue => out.line("    because somebody enqueued it"),
            CauseView::Event(event) => {
                out.line(format_args!("    because {}", describe_event(event)));
                changes(event, out);
                out.line(format_args!("      mapped by {}", mappers(event, plugin)));
            }
        }
    }
}

fn decision(decision: &DecisionView, out: &mut Output) {
    let pass = match decision.pass {
        Pass::First => "",
        Pass::Retry => ", on a retry",
        Pass::Unparked => ", tried again after a swap",
        Pass::CatchUp => ", in the catch-up after a swap",
    };
    out.line(format_args!("  {}  {}{pass}", decision.event.at, describe_event(&decision.event)));
    changes(&decision.event, out);
    decision.error.iter().for_each(|error| out.line(format_args!("      the {error}")));
    let mapper = mappers(&decision.event, plugin);
    match (decision.outcome, &decision.dropped_by) {
        (_, Some(DroppedBy { predicate, controller_wide, plugins })) => {
            let digests: Vec<&str> = plugins.iter().map(|plugin| short_digest(&plugin.digest)).collect();
            let whose = if *controller_wide { "the controller's" } else { "the watch's" };
            out.line(format_args!("      DROPPED by {whose} predicate {predicate} ({})", digests.join(", ")));
        }
        (DecisionOutcome::Failed, _) => out.line("      the event was to be tried again"),
        (DecisionOutcome::Parked, _) => out.line("      the event was PARKED until the next swap"),
        (DecisionOutcome::Discarded, _) => {
            out.line("      DISCARDED with a backlog that overflowed; a sweep stands in for it")
        }
        _ => out.line(format_args!("      the mapper {mapper} gave {}", count(decision.request_count, "key"))),
    }
    for request in decision.requests.iter().take(5) {
        let after = if request.after_ms > 0 { format!(" after {}", duration(request.after_ms)) } else { String::new() };
        let ran = request.ran_at.as_ref().map(|at| format!(", which next ran at {at}")).unwrap_or_default();
        out.line(format_args!("        {}{after}{ran}", request.key));
    }
}

fn describe_event(event: &EventView) -> String {
    let what = match event.occasion {
        Occasion::Live => event.event.as_str(),
        Occasion::InitialList => "create (initial list)",
        Occasion::Sweep => "create (sweep)",
        Occasion::Resync => "update (resync)",
    };
    format!("the watch {} saw the {what} of {} {}", event.watch, event.kind, event.object)
}

fn changes(event: &EventView, out: &mut Output) {
    match &event.changed_paths {
        _ if event.occasion != Occasion::Live || event.event != kube_rewire_core::event::EventKind::Update => {}
        Some(paths) if paths.is_empty() => out.line("      nothing that is cached changed, but the resourceVersion"),
        Some(paths) => out.line(format_args!("      changed: {}", paths.join(", "))),
        None => out.line("      what changed is no longer known"),
    }
}

fn mappers(event: &EventView, spell: impl Fn(&PluginName) -> String) -> String {
    Vec::from_iter(std::iter::once(&event.mapper).chain(&event.further_mappers).map(spell)).join(" + ")
}

fn plugin(plugin: &PluginName) -> String {
    format!("{} ({})", plugin.name, short_digest(&plugin.digest))
}

fn horizon(horizon: &Horizon, out: &mut Output) {
    out.line("");
    out.line(match horizon.complete {
        true => format!("This sees every decision and run since the host started, at {}.", horizon.host_started_at),
        false => {
            format!("This sees decisions since {}, and runs since {}.", horizon.decisions_since, horizon.runs_since)
        }
    });
}
