//! OpenTelemetry spans: an event, the plugins that it went through, and the reconcile that it caused.
//!
//! An event's spans are made after its evaluation, from the times that the evaluator noted. With traces off it notes
//! none, and nothing here is called.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kube_rewire_core::event::Occasion;
use kube_rewire_core::journal::Pass;
use kube_rewire_core::queue::{Cause, Run};
use kube_rewire_core::time::Moment;
use kube_rewire_core::watch::Evaluation;
use opentelemetry::trace::{Link, Span as _, SpanBuilder, SpanContext, SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::trace::Span;

use super::export;

/// A reconcile that starts later than this after its event only links to it. Backends close a trace that has gone quiet.
const MAX_GAP: Duration = Duration::from_secs(600);

/// Exports the spans of an evaluation that has just ended. A plugin's own words stay out of them.
pub fn evaluated(
    Evaluation { event, info, pass, calls, decision, earlier }: Evaluation<'_>,
) -> Option<Arc<SpanContext>> {
    let tracer = export::tracer()?;
    let wall_now = SystemTime::now();
    let now = Instant::now();
    let wall = |instant: Instant| wall_now - now.saturating_duration_since(instant);
    // A live event's first span includes its time in the backlog.
    let is_fresh = pass == Pass::First && event.occasion == Occasion::Live;
    let start = if is_fresh { event.at.instant } else { calls.first().map_or(now, |call| call.started) };
    let builder = SpanBuilder::from_name(format!("{} {}", event.kind.as_str(), info.kind));
    let builder = builder.with_kind(SpanKind::Consumer).with_start_time(wall(start));
    let mut span = tracer.build_with_context(builder, &child_of(earlier));
    let context = Arc::new(span.span_context().clone());
    if !span.is_recording() {
        return Some(context);
    }

    let key = event.object.key();
    span.set_attributes([
        KeyValue::new("rewire.controller", info.controller.clone()),
        KeyValue::new("rewire.watch", info.watch.clone()),
        KeyValue::new("rewire.object", key.to_string()),
        KeyValue::new("rewire.resource_version", event.version.to_string()),
        KeyValue::new("rewire.initial_list", event.occasion.is_initial_list()),
        KeyValue::new("rewire.resync", event.occasion == Occasion::Resync),
        KeyValue::new("rewire.retry", pass != Pass::First),
        KeyValue::new("rewire.requests", decision.requests.len() as i64),
    ]);
    if let Some(index) = decision.dropped_by {
        span.set_attribute(KeyValue::new("rewire.dropped_by", info.predicate_name(index).to_owned()));
    }
    if decision.mapper_failed() {
        span.set_status(Status::error("the mapper failed"));
    }
    for call in calls {
        let config = &info.plugins[call.plugin].config;
        let builder = SpanBuilder::from_name(format!("{} {}", info.role(call.plugin), config.name));
        let builder = builder.with_start_time(wall(call.started));
        let mut span = tracer.build_with_context(builder, &child_of(Some(&context)));
        span.set_attribute(KeyValue::new("rewire.plugin.digest", config.digest.clone()));
        if let Some(kind) = call.fault {
            span.set_attribute(KeyValue::new("error.type", kind.as_str()));
            span.set_status(Status::error(kind.as_str()));
        }
        span.end_with_timestamp(wall(call.started + call.took));
    }
    span.end_with_timestamp(wall_now);
    Some(context)
}

/// The span of a run. It ends when it is dropped.
pub struct ReconcileSpan(Span);

impl ReconcileSpan {
    /// It continues the trace of the first event behind the run that was sampled, and links to the others.
    pub fn start(controller: &str, run: &Run, now: Moment) -> Option<Self> {
        let tracer = export::tracer()?;
        let events = run.causes.list.iter().filter_map(|cause| match cause {
            Cause::Event(summary) => Some((summary.span.as_deref()?, summary.unix_ms)),
            Cause::Requeue | Cause::Enqueue => None,
        });
        let recent = events.clone().filter(|(_, at)| Duration::from_millis(now.unix_ms.saturating_sub(*at)) <= MAX_GAP);
        let parent = recent.map(|(span, _)| span).min_by_key(|span| !span.is_sampled());
        let others = events.map(|(span, _)| span).filter(|span| span.is_sampled() && Some(*span) != parent);
        let builder = SpanBuilder::from_name(format!("reconcile {controller}")).with_kind(SpanKind::Client);
        let builder = builder.with_links(others.cloned().map(Link::with_context).collect()).with_attributes([
            KeyValue::new("rewire.controller", controller.to_owned()),
            KeyValue::new("rewire.key", run.key.to_string()),
            KeyValue::new("rewire.priority", i64::from(run.priority)),
            KeyValue::new("rewire.attempt", i64::from(run.attempt)),
            KeyValue::new("rewire.waited_seconds", run.waited.as_secs_f64()),
        ]);
        Some(Self(tracer.build_with_context(builder, &child_of(parent))))
    }

    /// The header of W3C Trace Context.
    pub fn traceparent(&self) -> String {
        let context = self.0.span_context();
        format!("00-{}-{}-{:02x}", context.trace_id(), context.span_id(), u8::from(context.is_sampled()))
    }

    pub fn end(mut self, error: Option<&str>) {
        if let Some(error) = error {
            self.0.set_status(Status::error(error.to_owned()));
        }
    }
}

fn child_of(parent: Option<&SpanContext>) -> Context {
    parent.map_or_else(Context::new, |parent| Context::new().with_remote_span_context(parent.clone()))
}
