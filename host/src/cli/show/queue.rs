//! `rewire queue`.

use kube_rewire_core::text::table;

use super::{count, duration, word};
use crate::cli::output::Output;
use crate::server::api::{CauseView, QueueView};

pub fn queue(queue: &QueueView, out: &mut Output) {
    let QueueView { controller, running_count, waiting_count, .. } = queue;
    let timers = count(queue.timer_count, "timer");
    out.line(format_args!("Controller {controller}: {running_count} running, {waiting_count} waiting, {timers}"));

    let running = queue.running.iter().map(|run| [run.key.clone(), duration(run.running_ms)]);
    section(["RUNNING", "FOR"], running, *running_count, out);
    let waiting = queue
        .waiting
        .iter()
        .map(|key| [key.key.clone(), key.priority.to_string(), duration(key.waited_ms), latest(&key.causes)]);
    section(["WAITING", "PRIORITY", "FOR", "LATEST CAUSE"], waiting, *waiting_count, out);
    let timers = queue
        .timers
        .iter()
        .map(|timer| [timer.key.clone(), word(timer.source), duration(timer.due_in_ms), latest(&timer.causes)]);
    section(["TIMER", "SOURCE", "DUE IN", "LATEST CAUSE"], timers, queue.timer_count, out);
    let hottest = queue.hottest.iter().map(|key| [key.key.clone(), key.runs.to_string(), key.failures.to_string()]);
    section([&format!("HOTTEST SINCE {}", queue.hottest_since), "RUNS", "FAILURES"], hottest, 0, out);
}

fn section<const N: usize>(
    header: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    total: usize,
    out: &mut Output,
) {
    let shown = rows.len();
    if shown > 0 {
        out.line("");
        out.raw(table(header, rows));
    }
    if total > shown {
        out.line(format_args!("and {} more; see --limit", total - shown));
    }
}

fn latest(causes: &[CauseView]) -> String {
    match causes.first() {
        Some(CauseView::Event(event)) => {
            format!("{} of {} {} (watch {})", event.event.as_str(), event.kind, event.object, event.watch)
        }
        Some(CauseView::Requeue) => "requeueAfter".into(),
        Some(CauseView::Enqueue) => "enqueue".into(),
        None => String::new(),
    }
}
