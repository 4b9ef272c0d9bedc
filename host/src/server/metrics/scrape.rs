//! The samples of one scrape.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use prometheus::TextEncoder;
use prometheus::core::Metric as _;
use prometheus::proto::{Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};

pub type Labels<'a> = [(&'static str, &'a str)];

#[derive(Default)]
pub struct Scrape {
    families: BTreeMap<&'static str, Family>,
    /// The families that come from a `prometheus` collector.
    pub collected: Vec<MetricFamily>,
}

/// The value of a counter or a gauge, or else a histogram.
type Sample = (f64, Option<Histogram>);

struct Family {
    help: &'static str,
    kind: MetricType,
    series: BTreeMap<Vec<(&'static str, String)>, Sample>,
}

/// What a sample can be made of.
pub trait Number {
    fn value(self) -> f64;
}

macro_rules! numbers {
    ($($type:ty: $number:ident => $value:expr;)*) => {$(
        impl Number for $type {
            fn value(self) -> f64 {
                let $number = self;
                $value
            }
        }
    )*};
}

numbers! {
    f64: number => number;
    u64: number => number as f64;
    usize: number => number as f64;
    bool: number => number.into();
    &AtomicU64: number => number.load(Relaxed) as f64;
    &AtomicUsize: number => number.load(Relaxed) as f64;
}

impl Scrape {
    /// Samples with the same name and labels add up, as those of a plugin that one watch uses twice.
    pub fn counter(&mut self, name: &'static str, help: &'static str, labels: &Labels<'_>, count: impl Number) {
        self.series(name, help, MetricType::COUNTER, labels).0 += count.value();
    }

    /// Gauges with the same name and labels add up too.
    pub fn gauge(&mut self, name: &'static str, help: &'static str, labels: &Labels<'_>, level: impl Number) {
        self.series(name, help, MetricType::GAUGE, labels).0 += level.value();
    }

    /// A gauge that is 1 however often it is set, and carries its information in its labels.
    pub fn info(&mut self, name: &'static str, help: &'static str, labels: &Labels<'_>) {
        self.series(name, help, MetricType::GAUGE, labels).0 = 1.0;
    }

    pub fn histogram(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: &Labels<'_>,
        of: &prometheus::Histogram,
    ) {
        self.series(name, help, MetricType::HISTOGRAM, labels).1 = Some(of.metric().get_histogram().clone());
    }

    pub fn into_text(mut self) -> prometheus::Result<String> {
        for (name, Family { help, kind, series }) in self.families {
            let mut family = MetricFamily::default();
            family.set_name(name.into());
            family.set_help(help.into());
            family.set_field_type(kind);
            family.set_metric(series.into_iter().map(|(labels, sample)| metric(kind, labels, sample)).collect());
            self.collected.push(family);
        }
        TextEncoder::new().encode_to_string(&self.collected)
    }

    fn series(&mut self, name: &'static str, help: &'static str, kind: MetricType, labels: &Labels<'_>) -> &mut Sample {
        let family = self.families.entry(name).or_insert_with(|| Family { help, kind, series: BTreeMap::new() });
        let mut labels: Vec<_> = labels.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        // As Go's client orders them.
        labels.sort();
        family.series.entry(labels).or_default()
    }
}

fn metric(kind: MetricType, labels: Vec<(&str, String)>, (value, histogram): Sample) -> Metric {
    let pair = |(name, value): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value);
        pair
    };
    let mut metric = Metric::from_label(labels.into_iter().map(pair).collect());
    if let Some(histogram) = histogram {
        metric.set_histogram(histogram);
    } else if kind == MetricType::COUNTER {
        let mut counter = Counter::default();
        counter.set_value(value);
        metric.set_counter(counter);
    } else {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
    }
    metric
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_labels_add_up_and_a_value_stays_text() {
        let mut scrape = Scrape::default();
        (1..=2u64).for_each(|count| scrape.counter("calls_total", "Calls.", &[("z", "a\"} 7\n\\"), ("a", "")], count));
        let series = r#"calls_total{a="",z="a\"} 7\n\\"} 3"#;
        assert_eq!(
            scrape.into_text().unwrap(),
            format!("# HELP calls_total Calls.\n# TYPE calls_total counter\n{series}\n")
        );
    }
}
