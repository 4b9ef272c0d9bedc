//! `rewire queue`.

use kube_rewire_core::text::table;

use super::{count, duration, word};
use crate::cli::output::Output;
use crate::server::api::{CauseView, FailingView, QueueView};

pub fn queue(queue: &QueueView, out: &mut Output) {
    let QueueView { controller, running_count, waiting_count, .. } = queue;
    let timers = count(queue.timer_count, "timer");
    out.line(format_args!("Controller {controller}: {running_count} running, {waiting_count} waiting, {timers}"));
    if queue.failing_count > 0 {
        out.line(format_args!("{}; see --failing", count(queue.failing_count, "failing key")));
    }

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

pub fn failing(FailingView { controller, failing_count, failing }: &FailingView, out: &mut Output) {
    out.line(format_args!("Controller {controller}: {}", count(failing_count, "failing key")));
    let rows = failing.iter().map(|key| {
        let retry = match key.retry_in_ms {
            None => "none (terminal)".into(),
            Some(0) => "due".into(),
            Some(ms) => format!("in {}", duration(ms)),
        };
        [key.key.clone(), key.attempts.to_string(), retry, key.error.clone().unwrap_or_else(|| "(not kept)".into())]
    });
    section(["KEY", "ATTEMPTS", "NEXT RETRY", "ERROR"], rows, *failing_count, out);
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
        out.line(format_args!("and {} more; see --limit and --offset", total - shown));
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
