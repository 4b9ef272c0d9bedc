//! `rewire replay`.

mod progress;
mod table;

use std::path::PathBuf;

use kube_rewire_core::time::Moment;
use kube_rewire_input::Reader;
use progress::Progress;
use table::Table;

use super::flags::ConfigFlags;
use super::output::{Format, Outcome, Output, OutputArgs};
use super::show::count;
use crate::error::HostError;
use crate::replay::{Error, ForeignFiles, Line, Player, Runs, Step, Totals, differences};
use crate::sources::{ControllerSpec, Loader};

#[derive(clap::Args)]
pub struct Args {
    /// Recordings, watch events or manifests, as JSON or YAML: files, folders, or - for standard input
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// A baseline configuration. Print only what --config would lose and add against it, and exit with 1 if anything
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// The clock until the input sets it, as in 2026-03-01T12:00:00Z [default: the present]
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<u64>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    config: ConfigFlags,
}

fn time(text: &str) -> Result<u64, &'static str> {
    let time = text.parse::<jiff::Timestamp>().ok().and_then(|time| time.as_millisecond().try_into().ok());
    time.ok_or("expected an RFC 3339 time from 1970 on, as in 2026-03-01T12:00:00Z")
}

pub fn run(args: &Args) -> Outcome {
    let loader = args.config.loader();
    let loaded = loader.load()?;
    let baseline = args.against.clone().map(|config| Loader { config, ..loader.clone() }.load()).transpose()?;
    let specs = || loaded.specs.iter().chain(baseline.iter().flat_map(|baseline| &baseline.specs));
    let runs_of = |side: &[ControllerSpec]| {
        let is_paced = |name: &str| specs().any(|spec| spec.config.name == name && spec.config.is_paced());
        side.iter().filter(|spec| is_paced(&spec.config.name)).map(|spec| Runs::new(&spec.config)).collect()
    };
    let mut replay = Replay {
        player: Player::new(&loaded.specs),
        baseline: baseline.as_ref().map(|baseline| Player::new(&baseline.specs)),
        report: Report {
            out: Output::new(),
            table: (args.output.output == Format::Text).then(|| Table::new(specs().map(|spec| &*spec.config))),
            counts: Counts::default(),
            totals: Totals::default(),
            runs: runs_of(&loaded.specs),
            baseline_runs: baseline.as_ref().map(|baseline| runs_of(&baseline.specs)).unwrap_or_default(),
        },
    };
    let played = replay.play_all(args);
    let Report { mut out, table, counts, totals, mut runs, mut baseline_runs } = replay.report;
    if played.is_ok() && out.is_open() {
        let summary = match &args.against {
            Some(against) => comparison(&loader.config, against, &counts, &totals),
            None => format!(
                "{}: {} dropped, {}, {}",
                count(counts.events, "event"),
                counts.dropped,
                count(counts.requests, "request"),
                count(counts.failures, "failure")
            ),
        };
        runs.iter_mut().chain(&mut baseline_runs).for_each(Runs::finish);
        let runs = runs.iter().map(|runs| describe_runs(runs, &baseline_runs));
        match table {
            Some(table) => {
                table.end(&summary, &mut out);
                runs.for_each(|line| out.line(line));
            }
            // With `-o json`, standard output holds the lines alone.
            None => args
                .against
                .is_some()
                .then_some(summary)
                .into_iter()
                .chain(runs)
                .for_each(|line| tracing::info!("{line}")),
        }
    }
    out.finish()?;
    played.map_err(HostError::input)?;
    if counts.events == 0 {
        tracing::warn!("no watch saw an event: the input holds no object that a watch selects");
    }
    Ok(counts.failures == 0 && totals.events == 0)
}

fn comparison(config: &std::path::Path, against: &std::path::Path, counts: &Counts, totals: &Totals) -> String {
    let config = config.display();
    let against = against.display();
    let events = count(counts.events, "event");
    let failures = match counts.failures {
        0 => String::new(),
        failures => format!("; its plugins failed on {}", count(failures, "event")),
    };
    let Totals { events: differing, added, changed, lost } = totals;
    match differing {
        0 => format!("{config} gives the same requests as {against} on {events}{failures}"),
        _ => format!(
            "against {against}, {config} would lose {}, add {added} and change {changed}, on {differing} of {events}{failures}",
            count(lost, "request")
        ),
    }
}

fn describe_runs(Runs { config, requests, runs, .. }: &Runs, baseline: &[Runs]) -> String {
    let before = baseline.iter().find(|before| before.config.name == config.name);
    let before = before.map(|before| format!(", against {}", before.runs)).unwrap_or_default();
    format!("controller {:?}: {} would start {}{before}", config.name, count(requests, "request"), count(runs, "run"))
}

struct Replay {
    player: Player,
    baseline: Option<Player>,
    report: Report,
}

struct Report {
    out: Output,
    /// None with `-o json`.
    table: Option<Table>,
    counts: Counts,
    totals: Totals,
    /// Of the controllers that have `debounce` or `minInterval` on either side.
    runs: Vec<Runs>,
    baseline_runs: Vec<Runs>,
}

#[derive(Default)]
struct Counts {
    events: u64,
    dropped: u64,
    requests: u64,
    failures: u64,
}

impl Replay {
    fn play_all(&mut self, args: &Args) -> Result<(), Error> {
        let mut reader = Reader::open(&args.inputs);
        let mut time = args.now;
        let mut recording = None;
        let mut foreign = ForeignFiles::default();
        let mut progress = Progress::new();
        let is_stream = reader.bytes_total().is_none();
        while let Some(item) = reader.next().filter(|_| self.report.out.is_open()) {
            if reader.is_in_folder() && foreign.skips(&item) {
                continue;
            }
            let item = match item {
                Ok(item) => item,
                Err(error) if error.is_cut_short() && recording.as_ref() == Some(&error.at.file) => {
                    let at = error.at;
                    tracing::warn!("{at}: the recording is cut short, as by a kill; it is replayed up to there");
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            time = item.time.or(time);
            let file = item.at.file.clone();
            let now = Moment::now();
            let step = Step::new(item, Moment { unix_ms: time.unwrap_or(now.unix_ms), ..now })?;
            if step.begins_recording() {
                recording = Some(file);
            }
            self.advance(time, |player, emit| player.play(&step, emit))?;
            if is_stream {
                self.report.out.flush();
            }
            progress.update(&reader, self.report.counts.events, now.instant);
        }
        self.advance(time, |player, emit| player.finish(emit))
    }

    /// `time` is the input's clock, once that is set.
    fn advance(
        &mut self,
        time: Option<u64>,
        act: impl Fn(&mut Player, &mut dyn FnMut(Line)) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let report = &mut self.report;
        let queue = |all: &mut [Runs], line: &Line| all.iter_mut().for_each(|runs| runs.add(line, time.unwrap_or(0)));
        let Some(baseline) = &mut self.baseline else {
            return act(&mut self.player, &mut |line| {
                report.counts.add(&line);
                queue(&mut report.runs, &line);
                match &mut report.table {
                    Some(table) => table.line(&line, &mut report.out),
                    None => report.out.json(&line),
                }
            });
        };
        let mut before = Vec::new();
        let mut after = Vec::new();
        act(baseline, &mut |line| before.push(line))?;
        act(&mut self.player, &mut |line| after.push(line))?;
        after.iter().for_each(|line| report.counts.add(line));
        after.iter().for_each(|line| queue(&mut report.runs, line));
        before.iter().for_each(|line| queue(&mut report.baseline_runs, line));
        for difference in differences([&before, &after]) {
            report.totals.add(&difference);
            report.counts.events += u64::from(difference.sides[1].is_none());
            match &mut report.table {
                Some(table) => table.difference(&difference, &mut report.out),
                None => report.out.json(&difference),
            }
        }
        Ok(())
    }
}

impl Counts {
    fn add(&mut self, Line { decision, .. }: &Line) {
        self.events += 1;
        self.dropped += u64::from(decision.dropped_by.is_some());
        self.requests += decision.requests.len() as u64;
        self.failures += u64::from(!decision.failures.is_empty());
    }
}
