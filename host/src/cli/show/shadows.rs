//! `rewire shadow`.

use kube_rewire_core::text::table;

use super::count;
use crate::cli::output::Output;
use crate::server::api::{KeyDifference, ShadowReport, Shadows, SideReport};

const EXAMPLES: usize = 10;

pub fn shadows(Shadows { shadows, .. }: &Shadows, out: &mut Output) {
    if shadows.is_empty() {
        out.line(
            "No watch has a shadow. To try a mapper beside the live one, add `shadow: {mapper: NAME}` to a watch.",
        );
    }
    for (index, report) in shadows.iter().enumerate() {
        out.raw(if index > 0 { "\n" } else { "" });
        shadow(report, out);
    }
}

fn shadow(report: &ShadowReport, out: &mut Output) {
    let ShadowReport { controller, watch, since, differing, skipped, backlog, live, shadow, .. } = report;
    out.line(format_args!("Shadow of the watch {watch} of {controller}, since {since}"));
    let events = count(report.events, "event");
    out.line(format_args!("  {events} compared, {differing} differ; {skipped} skipped, {backlog} waiting"));
    report.waiting_for.iter().for_each(|read| out.line(format_args!("  its events wait for a read: {read}")));
    keys("Only the live side gave these, so promoting would LOSE them", &report.only_live, "IN THE SHADOW", out);
    keys("Only the shadow gave these", &report.only_shadow, "ON THE LIVE SIDE", out);
    keys("Both gave these, with another delay or priority", &report.changed, "DIFFERENCE", out);

    let row = |name: &str, side: &SideReport| {
        let cost = format!("{:.1} µs", side.seconds * 1e6 / report.events.max(1) as f64);
        let plugins: Vec<&str> = side.plugins.iter().map(|plugin| plugin.name.as_str()).collect();
        [
            format!("  {name}"),
            side.requests.to_string(),
            side.dropped.to_string(),
            side.failures.to_string(),
            cost,
            plugins.join(", "),
        ]
    };
    out.line("");
    let header = ["  SIDE", "REQUESTS", "DROPPED", "FAILURES", "EACH EVENT", "PLUGINS"];
    out.raw(table(header, [row("live", live), row("shadow", shadow)]));
    let change = i128::from(shadow.requests) - i128::from(live.requests);
    let share = if live.requests > 0 {
        format!(" ({:+.1}%)", change as f64 * 100.0 / live.requests as f64)
    } else {
        String::new()
    };
    out.line(format_args!("  Change in requests: {change:+}{share}"));
    if let Some(failure) = &report.last_failure {
        out.line(format_args!("  At {}, on {}, the shadow's {}", failure.at, failure.object, failure.message));
    }
}

fn keys(title: &str, difference: &KeyDifference, why: &str, out: &mut Output) {
    if difference.requests == 0 {
        return;
    }
    let more = if difference.more_keys { "over " } else { "" };
    out.line("");
    let requests = count(difference.requests, "request");
    out.line(format_args!("  {title}: {requests} for {more}{}", count(difference.keys, "key")));
    let rows = difference.examples.iter().take(EXAMPLES).map(|example| {
        let event = format!("{} of {}", example.event.as_str(), example.object);
        [format!("    {}", example.key), example.count.to_string(), event, example.because.clone()]
    });
    out.raw(table(["    KEY", "TIMES", "LATEST EVENT", why], rows));
}
