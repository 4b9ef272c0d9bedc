//! Predicates and mappers, and the macro that makes a component of a plugin.

use serde::de::DeserializeOwned;

use crate::{Error, Event, Grants, Request, Result, json, unit};

/// Decides whether an event goes on to the mapper. The type is decoded from the plugin's settings.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// /// Drops the events of paused objects.
/// #[derive(Deserialize)]
/// struct NotPaused;
///
/// impl Predicate for NotPaused {
///     fn filter(&self, event: &Event) -> Result<bool> {
///         Ok(event.object().field("/spec/paused")? != Some(true))
///     }
/// }
///
/// kube_rewire_sdk::export!(predicate: NotPaused);
/// ```
pub trait Predicate: DeserializeOwned {
    /// Whether the event passes. An error or a panic is reported, and lets the event through.
    fn filter(&self, event: &Event<'_>) -> Result<bool>;

    /// Checks the settings and the watch's `reads` before any event. An error rejects the configuration.
    fn validate(&self, _grants: &Grants) -> Result<()> {
        Ok(())
    }
}

/// Turns an event into keys to reconcile. The type is decoded from the plugin's settings.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// /// Wakes every Deployment.
/// #[derive(Deserialize)]
/// struct Everything {}
///
/// impl Mapper for Everything {
///     fn requests(&self, event: &Event) -> Result<Vec<Request>> {
///         Ok(event.cache().find(&Query::new("apps/v1", "Deployment"))?.iter().map(Object::request).collect())
///     }
///
///     fn validate(&self, grants: &Grants) -> Result<()> {
///         grants.require("apps/v1", "Deployment")
///     }
/// }
///
/// kube_rewire_sdk::export!(mapper: Everything);
/// ```
pub trait Mapper: DeserializeOwned {
    /// The keys that the event wakes; the host drops duplicates. An error or a panic is reported and retried.
    fn requests(&self, event: &Event<'_>) -> Result<Vec<Request>>;

    /// Checks the settings and the watch's `reads` before any event. An error rejects the configuration.
    fn validate(&self, _grants: &Grants) -> Result<()> {
        Ok(())
    }
}

/// A trait's `validate`.
pub(crate) type Check<T> = fn(&T, &Grants) -> Result<()>;

/// Makes a plugin from its settings. Two exports call it, and one copy of the decoder is enough.
#[inline(never)]
pub(crate) fn configure<T: DeserializeOwned>(settings: &[u8], checks: &[Check<T>]) -> Result<T> {
    // serde would fill a struct from a list, by position.
    if settings.trim_ascii_start().starts_with(b"[") {
        return Err(Error::new("the settings must be a map, not a list"));
    }
    let plugin = match unit::value() {
        // A unit struct takes the empty map, which serde would refuse.
        Some(plugin) if matches!(settings, b"{}" | b"null") => plugin,
        Some(_) => return Err(Error::new("the plugin takes no settings")),
        None => json::decode(settings, "").map_err(|problem| match problem.strip_prefix('/') {
            Some(placed) => Error::new(format!("setting {placed}")),
            None => Error::new(problem),
        })?,
    };
    checks.iter().try_for_each(|check| check(&plugin, &Grants(())))?;
    Ok(plugin)
}

/// Makes the crate a component that exports a [`Predicate`], a [`Mapper`], both, or a
/// [`Reconciler`](crate::Reconciler), and its [description](crate::Describe).
///
/// Use it once: `export!(reconciler: T)`, `export!(predicate: T)`, `export!(mapper: T)` or
/// `export!(predicate + mapper: T)`.
/// The host does not tell a plugin which role it is loaded for, so the last form runs both `validate`s.
///
/// ```
/// # use kube_rewire_sdk::prelude::*;
/// #[derive(Deserialize)]
/// struct Alive {}
///
/// impl Predicate for Alive {
///     fn filter(&self, event: &Event) -> Result<bool> {
///         Ok(!event.object().is_deleting())
///     }
/// }
///
/// impl Mapper for Alive {
///     fn requests(&self, event: &Event) -> Result<Vec<Request>> {
///         Ok(self.filter(event)?.then(|| event.object().request()).into_iter().collect())
///     }
/// }
///
/// kube_rewire_sdk::export!(predicate + mapper: Alive);
/// ```
#[macro_export]
macro_rules! export {
    (predicate: $plugin:ty) => {
        $crate::__component!(for $plugin; predicate: <$plugin as $crate::Predicate>::validate);
    };
    (mapper: $plugin:ty) => {
        $crate::__component!(for $plugin; mapper: <$plugin as $crate::Mapper>::validate);
    };
    (predicate + mapper: $plugin:ty) => {
        $crate::__component!(
            for $plugin;
            predicate: <$plugin as $crate::Predicate>::validate,
            mapper: <$plugin as $crate::Mapper>::validate
        );
    };
    (reconciler: $plugin:ty) => {
        $crate::__component!(for $plugin; reconciler: $crate::__private::validate_reconciler::<$plugin>);
    };
}
