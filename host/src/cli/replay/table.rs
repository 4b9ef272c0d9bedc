//! Replay's output as a table. Rows are printed as they come, so the object's column widens when it has to.

use kube_rewire_core::event::{KeyRequest, Occasion};
use kube_rewire_core::time::millis;

use crate::cli::output::Output;
use crate::cli::show::duration;
use crate::config::Controller;
use crate::replay::{Difference, Line};

/// The most requests that a row lists.
const SHOWN: usize = 8;

pub struct Table {
    widths: [usize; 4],
    begun: bool,
}

impl Table {
    pub fn new<'a>(controllers: impl Iterator<Item = &'a Controller>) -> Self {
        let mut widths = ["CONTROLLER".len(), "WATCH".len(), "create (initial)".len(), 24];
        for controller in controllers {
            widths[0] = widths[0].max(controller.name.chars().count());
            widths[1] = controller.watches.iter().map(|watch| watch.name.chars().count()).fold(widths[1], usize::max);
        }
        Self { widths, begun: false }
    }

    pub fn line(&mut self, line: &Line, out: &mut Output) {
        let requests = match line.dropped_by() {
            Some(predicate) => Some(format!("dropped by {predicate}")),
            None if line.decision.mapper_failed() && line.decision.requests.is_empty() => None,
            None if line.decision.requests.is_empty() => Some("wakes nothing".into()),
            None => Some(format!("wakes {}", keys(&line.decision.requests, line))),
        };
        let parts: Vec<String> =
            requests.into_iter().chain(line.decision.error().map(|error| format!("ERROR: {error}"))).collect();
        self.event(line, &parts.join("; "), out);
    }

    pub fn difference(&mut self, difference: &Difference<'_>, out: &mut Output) {
        let Difference { line, sides: [baseline, config], .. } = difference;
        let lists = [("LOSES", &difference.lost), ("adds", &difference.added), ("changes", &difference.changed)];
        let lists = lists.into_iter().filter(|(_, requests)| !requests.is_empty());
        let mut parts: Vec<String> = lists.map(|(verb, requests)| format!("{verb} {}", keys(requests, line))).collect();
        for (side, tense) in [(config, "now"), (baseline, "before:")] {
            parts.extend(side.is_none().then(|| format!("{tense} not seen")));
            parts.extend(side.and_then(Line::dropped_by).map(|predicate| format!("{tense} dropped by {predicate}")));
            parts.extend(side.and_then(|line| line.decision.error()).map(|error| format!("{tense} {error}")));
        }
        self.event(line, &parts.join("; "), out);
    }

    pub fn end(self, summary: &str, out: &mut Output) {
        out.raw(if self.begun { "\n" } else { "" });
        out.line(summary);
    }

    fn event(&mut self, Line { info, event, .. }: &Line, result: &str, out: &mut Output) {
        let what = match event.occasion {
            Occasion::Live => event.kind.as_str(),
            Occasion::InitialList => "create (initial)",
            Occasion::Sweep => "create (sweep)",
            Occasion::Resync => "update (resync)",
        };
        let object = event.object.key().as_str();
        self.widths[3] = self.widths[3].max(object.chars().count().min(64));
        if !std::mem::replace(&mut self.begun, true) {
            self.row(["CONTROLLER", "WATCH", "EVENT", "OBJECT"], "RESULT", out);
        }
        self.row([&info.controller, &info.watch, what, object], result, out);
    }

    fn row(&self, cells: [&str; 4], result: &str, out: &mut Output) {
        let cells: String = cells.iter().zip(self.widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        out.line(cells + result);
    }
}

fn keys(requests: &[KeyRequest], line: &Line) -> String {
    let spell = |request: &KeyRequest| {
        let after = match line.debounce {
            _ if !request.after.is_zero() => format!(" in {}", duration(millis(request.after))),
            Some(debounce) => format!(" (debounced for {})", duration(millis(debounce.quiet))),
            None => String::new(),
        };
        if request.priority == line.event.priority() {
            format!("{}{after}", request.key)
        } else {
            format!("{}{after} at priority {}", request.key, request.priority)
        }
    };
    let more = if requests.len() > SHOWN { format!(" and {} more", requests.len() - SHOWN) } else { String::new() };
    requests.iter().take(SHOWN).map(spell).collect::<Vec<_>>().join(", ") + &more
}
