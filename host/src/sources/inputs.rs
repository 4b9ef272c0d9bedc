//! The content of a configuration and of all its plugins, at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube_rewire_core::policy::Limits;

use super::{Blob, Fetched, Sources, bundled};
use crate::config;
use crate::config::{Config, Origin, Place, Plugin, Problem, Problems, Source, uses};

/// What the sources of a configuration, and of every plugin that it names, held at one poll.
#[derive(Clone)]
pub struct Inputs {
    pub text: Fetched,
    /// The parsed text. `None` until the text is ready.
    parsed: Option<Result<Arc<Config>, Problems>>,
    /// The entries of `plugins`, and the bundled plugins that are used without one.
    pub plugins: BTreeMap<String, (Plugin, Fetched)>,
}

/// Why inputs cannot be built into controllers.
pub enum Unready {
    /// This remote source has yet to answer.
    Pending(String),
    /// A remote source gave no content, and is being tried again.
    Unavailable(String),
    Invalid(Problems),
}

impl PartialEq for Inputs {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text && self.plugins.values().map(|p| &p.1).eq(other.plugins.values().map(|p| &p.1))
    }
}

impl Inputs {
    /// It reads files, so it blocks. `last` spares parsing a text that has not changed.
    pub fn gather(sources: &mut Sources, origin: &Origin, last: Option<&Self>) -> Self {
        let text = sources.config(origin);
        let parsed = match (&text, last) {
            (_, Some(last)) if last.text == text => last.parsed.clone(),
            (Fetched::Ready(blob), _) => Some(config::parse(&blob.bytes, origin).map(Arc::new)),
            _ => None,
        };
        let entries = parsed.iter().flatten().flat_map(|config| entries(config));
        let plugins = entries.map(|(name, plugin)| (name, (sources.plugin(&plugin), plugin)));
        Self { plugins: plugins.map(|(name, (fetched, plugin))| (name, (plugin, fetched))).collect(), text, parsed }
    }

    /// The inputs of a text that no source gave. Its plugins are pending, for the caller to fill in.
    pub fn from_text(text: Blob, origin: &Origin) -> Result<Self, Problems> {
        let config = Arc::new(config::parse(&text.bytes, origin)?);
        let plugins = entries(&config).into_iter().map(|(name, plugin)| (name, (plugin, Fetched::Pending))).collect();
        Ok(Self { text: Fetched::Ready(text), parsed: Some(Ok(config)), plugins })
    }

    /// The configuration, if its text is sound, whatever its plugins' sources hold.
    pub fn parsed(&self) -> Option<&Arc<Config>> {
        self.parsed.as_ref()?.as_ref().ok()
    }

    /// The configuration, less the parts that have mistakes. It must not run.
    pub fn salvaged(&self, origin: &Origin) -> Option<Config> {
        config::parse_or_salvage(&self.text.blob()?.bytes, origin).map_or_else(|(_, rest)| rest, Some)
    }

    /// Waits until every source has answered once. `last` is from an earlier poll.
    pub fn gather_once(sources: &mut Sources, origin: &Origin, last: &Self) -> Self {
        let mut inputs = Self::gather(sources, origin, Some(last));
        while matches!(inputs.config(origin), Err(Unready::Pending(_))) {
            std::thread::sleep(Duration::from_millis(20));
            inputs = Self::gather(sources, origin, Some(&inputs));
        }
        inputs
    }

    /// What is left of a text that has mistakes, with its local plugins. Nothing is fetched for it.
    pub(super) fn salvage(&self, sources: &mut Sources, origin: &Origin) -> Option<(Config, Self)> {
        let Fetched::Ready(blob) = &self.text else { return None };
        let config = config::parse_or_salvage(&blob.bytes, origin).err()?.1?;
        let plugins = entries(&config).into_iter().map(|(name, plugin)| {
            let fetched = if plugin.source.is_local() { sources.plugin(&plugin) } else { Fetched::Pending };
            (name, (plugin, fetched))
        });
        Some((config, Self { plugins: plugins.collect(), ..self.clone() }))
    }

    /// The configuration, once it is ready to be built. Building it reports the plugins that are invalid.
    pub fn config(&self, origin: &Origin) -> Result<Arc<Config>, Unready> {
        let config = match (&self.text, &self.parsed) {
            (_, Some(parsed)) => parsed.clone().map_err(Unready::Invalid)?,
            (Fetched::Unavailable(why), _) => return Err(Unready::Unavailable(why.clone())),
            (Fetched::Invalid(why), _) => {
                return Err(Unready::Invalid(Problems(vec![Problem::new(Place::whole_file(origin), why.clone())])));
            }
            _ => return Err(Unready::Pending(origin.to_string())),
        };
        // A local mistake is told at once, whatever the remote sources do.
        if self.plugins.values().any(|(_, fetched)| matches!(fetched, Fetched::Invalid(_))) {
            return Ok(config);
        }
        for (name, (plugin, fetched)) in &self.plugins {
            match fetched {
                Fetched::Pending => return Err(Unready::Pending(plugin.source.to_string())),
                Fetched::Unavailable(why) => {
                    return Err(Unready::Unavailable(format!("{}: plugin {name:?}: {why}", plugin.at)));
                }
                Fetched::Ready(_) | Fetched::Invalid(_) => {}
            }
        }
        Ok(config)
    }
}

fn entries(config: &Config) -> BTreeMap<String, Plugin> {
    let mut names = Vec::new();
    for controller in &config.controllers {
        let watches = controller.watches.iter().chain(controller.any_kind.iter().flat_map(|any| &any.watch));
        let logic = watches.flat_map(|watch| std::iter::once(&watch.logic).chain(&watch.shadow));
        names.extend(logic.clone().flat_map(|logic| logic.mapper_names()));
        let predicates = controller.predicates.iter().chain(logic.flat_map(|logic| &logic.predicates));
        names.extend(uses(predicates).into_iter().map(|(used, _)| used.name.as_str()));
    }
    let mut entries = config.plugins.clone();
    for name in names.into_iter().filter(|name| bundled::get(name).is_some()) {
        entries.entry(name.to_owned()).or_insert_with(|| Plugin {
            at: Place::whole_file("bundled"),
            source: Source::Bundled(name.to_owned()),
            sha256: None,
            poll_interval: Duration::MAX,
            limits: Limits::default(),
            fresh_instance: false,
        });
    }
    entries
}
