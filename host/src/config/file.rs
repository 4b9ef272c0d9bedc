//! A configuration as it is written. The doc comments here are the descriptions in the JSON Schema.
//!
//! Every key is a [`Field`] that may be absent, so that one missing key hides no other mistake. `resolve` asks for
//! those that the schema calls required.

use std::borrow::Cow;
use std::collections::BTreeMap;

use kube_rewire_core::object::Scope;
use kube_rewire_core::watch::OnSwap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use super::field::{Field, List, Shape};

/// The controllers that a rewire host runs, and their plugins.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "rewire configuration", extend("required" = ["version", "controllers"]))]
pub(super) struct Config {
    /// The version of this format.
    #[schemars(extend("const" = 1))]
    pub version: Field<u64>,
    /// Plugins by name. A bundled plugin needs no entry, and an entry of its name replaces it.
    pub plugins: Field<BTreeMap<String, Field<Plugin>>>,
    /// Each has a queue and a reconciler of its own.
    #[schemars(extend("minItems" = 1))]
    pub controllers: List<Controller>,
}

/// Where a plugin comes from, and what it may use.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("required" = ["source"]))]
pub(super) struct Plugin {
    /// A file (relative to this one), `bundled:NAME`, `configmap://NAMESPACE/NAME/KEY` or `oci://REFERENCE`.
    pub source: Field<String>,
    /// The SHA-256 that the plugin must have, as 64 hexadecimal digits.
    pub sha256: Field<String>,
    /// How often an OCI tag is looked up. Default: 1m.
    #[schemars(with = "Duration")]
    pub poll_interval: Field<String>,
    /// A call that reaches one of these fails.
    pub limits: Field<Limits>,
    /// Whether every call gets a new instance. Default: false.
    pub fresh_instance: Field<bool>,
}

/// What a plugin may use.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Limits {
    /// The time for one call. Default: 1s.
    #[schemars(with = "Duration")]
    pub time: Field<String>,
    /// The memory of one instance, as a Kubernetes size. Default: 128Mi.
    #[schemars(extend("type" = ["string", "integer"]))]
    pub memory: Field<String>,
    /// The requests that one call may return. Default: 1000000.
    #[schemars(extend("minimum" = 1))]
    pub requests: Field<u64>,
}

/// Watches that feed one queue, and the reconciler that works it off.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "for"]))]
pub(super) struct Controller {
    /// Unique among the controllers.
    pub name: Field<String>,
    /// How many keys may be reconciled at a time. Default: 1.
    #[schemars(extend("minimum" = 1))]
    pub workers: Field<u64>,
    /// The wait before a failed key runs again.
    pub backoff: Field<Backoff>,
    /// A key starts at most once in this time. It is delayed, and never dropped. Default: 0, which is off.
    #[schemars(with = "Duration")]
    pub min_interval: Field<String>,
    /// What gets the keys. Default: log.
    pub reconciler: Field<Shape<Reconciler>>,
    /// For every watch of this controller, ahead of the watch's own.
    pub predicates: List<Shape<Predicate>>,
    /// The kind that is reconciled. Its default mapper is `self`.
    pub r#for: Field<Watch>,
    /// Kinds whose objects wake their controlling owner of the `for` kind.
    pub owns: List<Watch>,
    /// Other kinds. Each needs a mapper.
    pub watches: List<Watch>,
    /// What the reconciler may read through the host, beside the watched kinds.
    pub reads: List<ReconcilerRead>,
    /// Whether a change to anything that a key has read wakes it. Default: false.
    pub watch_reads: Field<bool>,
    /// Whether a key is spared the run that only its own reported writes would cause. Default: false.
    pub ignore_own_writes: Field<bool>,
}

/// A wait that doubles with each failure of a key.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Backoff {
    /// The first wait. Default: 5ms.
    #[schemars(with = "Duration")]
    pub initial: Field<String>,
    /// The longest wait. Default: 1000s.
    #[schemars(with = "Duration")]
    pub max: Field<String>,
}

/// One of the reconcilers, with its settings.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("minProperties" = 1, "maxProperties" = 1))]
pub(super) struct Reconciler {
    /// Prints each request as a line of JSON.
    pub log: Field<Log>,
    /// POSTs each request as JSON.
    pub http: Field<Http>,
}

/// The log reconciler has no settings.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Log {}

/// A reconciler behind a URL.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(extend("required" = ["url"]))]
pub(super) struct Http {
    /// An http or https URL.
    pub url: Field<String>,
    /// How long a reconcile may take. Default: 30s.
    #[schemars(with = "Duration")]
    pub timeout: Field<String>,
    /// A PEM file of the certificates to trust.
    pub ca_file: Field<String>,
    /// A file with the token to send. A configuration in a ConfigMap may not name one.
    pub bearer_token_file: Field<String>,
    /// Whether a Secret's data is sent along. Default: false.
    pub include_secret_data: Field<bool>,
    /// Whether each request has a URL at which the reconciler can read the host's caches. Default: false.
    pub cache: Field<bool>,
}

/// The keys that watches and reads share, borrowed from either.
pub(super) struct Resource<'a> {
    pub api_version: &'a Field<String>,
    pub kind: &'a Field<String>,
    pub namespaces: &'a List<String>,
    pub namespace_selector: &'a Field<String>,
    pub label_selector: &'a Field<String>,
    pub field_selector: &'a Field<String>,
    pub metadata_only: &'a Field<bool>,
    pub drop: &'a List<String>,
}

/// Declares a struct with the shared keys ahead of its own. Serde's `flatten` would hide the list of known keys.
macro_rules! with_resource_keys {
    ($(#[$doc:meta])* struct $name:ident { $($own:tt)* }) => {
        #[derive(Default, Deserialize, JsonSchema)]
        $(#[$doc])*
        #[serde(default, deny_unknown_fields, rename_all = "camelCase")]
        pub(super) struct $name {
            /// Such as `v1` or `apps/v1`.
            pub api_version: Field<String>,
            /// Such as `ConfigMap`.
            pub kind: Field<String>,
            /// The namespaces to fetch from. Default: all.
            pub namespaces: List<String>,
            /// Only objects in namespaces with these labels, in kubectl's syntax. Default: all.
            pub namespace_selector: Field<String>,
            /// In kubectl's syntax, such as `tier in (web,api),!legacy`.
            pub label_selector: Field<String>,
            /// In kubectl's syntax, such as `status.phase!=Failed`.
            pub field_selector: Field<String>,
            /// Whether to fetch metadata alone. Default: false.
            pub metadata_only: Field<bool>,
            /// Paths to remove before caching. Default: `[/metadata/managedFields]`.
            pub drop: List<String>,
            /// Whether the controller runs while the cluster lacks this kind. Default: false.
            pub optional: Field<bool>,
            $($own)*
        }

        impl $name {
            pub fn resource(&self) -> Resource<'_> {
                Resource {
                    api_version: &self.api_version,
                    kind: &self.kind,
                    namespaces: &self.namespaces,
                    namespace_selector: &self.namespace_selector,
                    label_selector: &self.label_selector,
                    field_selector: &self.field_selector,
                    metadata_only: &self.metadata_only,
                    drop: &self.drop,
                }
            }
        }
    };
}

with_resource_keys! {
    /// A kind that a watch's plugins may read. A change to it wakes nothing.
    #[schemars(extend("required" = ["apiVersion", "kind"]))]
    struct Read {}
}

with_resource_keys! {
    /// A kind that the reconciler may read. The kind `*`, with no apiVersion, is any but Secrets.
    #[schemars(extend("required" = ["kind"]))]
    struct ReconcilerRead {
        /// With `watchReads`: whether a change to it wakes its readers. Default: true.
        pub wake: Field<bool>,
    }
}

with_resource_keys! {
    /// A kind whose events pass through predicates and a mapper into the queue.
    #[schemars(extend("required" = ["apiVersion", "kind"]))]
    struct Watch {
        /// Unique in the controller. Default: the kind in lower case.
        pub name: Field<String>,
        /// All must pass an event, in order.
        pub predicates: List<Shape<Predicate>>,
        /// Turns an event into keys. The keys of a list of mappers are joined. Default: `self` on `for`, `owner` in `owns`.
        pub mapper: Field<Shape<Mapper>>,
        /// The kinds that this watch's plugins may read.
        pub reads: List<Read>,
        /// Each cached object comes again once in this period; 0 is off. Default: 10h on `for`, else off.
        #[schemars(with = "Duration")]
        pub resync: Field<String>,
        /// This watch's requests for a key wait until none has come for this long. Default: 0, which is off.
        #[schemars(with = "Duration")]
        pub debounce: Field<String>,
        /// The longest that `debounce` makes a request wait. Default: ten times `debounce`.
        #[schemars(with = "Duration")]
        pub max_wait: Field<String>,
        /// Plugins to try beside the live ones. They queue nothing.
        pub shadow: Field<Shadow>,
        /// How many live events may wait for this watch's plugins. Default: 10000.
        #[schemars(extend("minimum" = 1))]
        pub backlog: Field<u64>,
        /// What to catch up after this watch's plugins change. Default: diff.
        pub on_swap: Field<OnSwap>,
        /// Only on `for`: the kind's scope, for replay input that does not tell it. Default: Namespaced.
        pub scope: Field<Scope>,
    }
}

/// A candidate for a watch. A part that is left out is the live one.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Shadow {
    /// In place of the watch's own predicates.
    pub predicates: List<Shape<Predicate>>,
    /// In place of the watch's mapper.
    pub mapper: Field<Shape<Mapper>>,
    /// All that the plugins named here may read.
    pub reads: List<Read>,
}

pub(super) type Settings = serde_json::Map<String, serde_json::Value>;

/// A mapper with its settings.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend("required" = ["plugin"]))]
pub(super) struct Mapper {
    /// A bundled plugin, or an entry of `plugins`.
    pub plugin: Field<String>,
    /// Handed to the plugin as JSON.
    pub settings: Field<Settings>,
}

/// A plugin with its settings, or one of `all`, `any` and `not`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(extend(
    "oneOf" = [{"required": ["plugin"]}, {"required": ["all"]}, {"required": ["any"]}, {"required": ["not"]}],
    "dependencies" = {"settings": ["plugin"]},
))]
pub(super) struct Predicate {
    /// A bundled plugin, or an entry of `plugins`.
    pub plugin: Field<String>,
    /// Handed to the plugin as JSON.
    pub settings: Field<Settings>,
    /// Passes unless one of these drops.
    pub all: List<Shape<Predicate>>,
    /// Drops unless one of these passes.
    pub any: List<Shape<Predicate>>,
    /// Passes what this drops.
    pub not: Field<Box<Shape<Predicate>>>,
}

/// Stands for a duration in the schema.
struct Duration;

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "As Go writes it, such as 90s or 1h30m.",
            "anyOf": [{"type": "string", "pattern": "^\\+?(0|([0-9.]+(ns|us|µs|μs|ms|s|m|h))+)$"}, {"const": 0}],
        })
    }
}

/// What else a mapping may be written as.
trait ShortForms: JsonSchema + Sized {
    fn short_forms(generator: &mut SchemaGenerator) -> Vec<Schema> {
        vec![json_schema!({"type": "string"}), generator.subschema_for::<Vec<Shape<Self>>>()]
    }
}

impl ShortForms for Mapper {}

impl ShortForms for Predicate {}

impl ShortForms for Reconciler {
    fn short_forms(_: &mut SchemaGenerator) -> Vec<Schema> {
        vec![json_schema!({"const": "log"})]
    }
}

impl<T: ShortForms> JsonSchema for Shape<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut forms = T::short_forms(generator);
        forms.push(T::json_schema(generator));
        json_schema!({"anyOf": forms})
    }
}
