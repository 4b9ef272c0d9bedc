//! What each bundled plugin is for, and what it takes. A test compares the settings with those that the plugin knows.

use serde::Serialize;

#[derive(Serialize)]
pub struct Entry {
    pub name: &'static str,
    pub purpose: &'static str,
    pub settings: &'static [Setting],
}

#[derive(Serialize)]
pub struct Setting {
    pub name: &'static str,
    pub required: bool,
    pub description: &'static str,
}

const fn required(name: &'static str, description: &'static str) -> Setting {
    Setting { name, required: true, description }
}

const fn optional(name: &'static str, description: &'static str) -> Setting {
    Setting { name, required: false, description }
}

const STRICT: Setting = optional("strict", "true gives exactly controller-runtime's answer, which drops more");

pub const CATALOG: &[Entry] = &[
    Entry { name: "annotations-changed", purpose: "Passes updates that change the annotations", settings: &[STRICT] },
    Entry {
        name: "cel",
        purpose: "Passes events, or makes requests, by a CEL expression",
        settings: &[required(
            "expression",
            "over object, oldObject and event. It gives a boolean, or a list of names or of {namespace, name}",
        )],
    },
    Entry {
        name: "event-kind",
        purpose: "Passes the given kinds of event",
        settings: &[required("kinds", "a list of create, update, delete and generic")],
    },
    Entry {
        name: "field-changed",
        purpose: "Passes updates that change any of the given paths",
        settings: &[required("paths", "a list of paths, such as /spec/replicas"), STRICT],
    },
    Entry {
        name: "field-ref",
        purpose: "Requests the names at a path in the old and the new object",
        settings: &[required("path", "where the names are, such as /subjects/*/name")],
    },
    Entry {
        name: "generation-changed",
        purpose: "Passes updates that change metadata.generation",
        settings: &[STRICT],
    },
    Entry {
        name: "label-selector",
        purpose: "Passes events whose object, or old object, matches a label selector",
        settings: &[required("selector", "in kubectl's syntax"), STRICT],
    },
    Entry { name: "labels-changed", purpose: "Passes updates that change the labels", settings: &[STRICT] },
    Entry {
        name: "namespace",
        purpose: "Passes objects whose namespace matches one regex and not another",
        settings: &[
            optional("include", "an unanchored regex that must match"),
            optional("exclude", "an unanchored regex that must not match"),
        ],
    },
    Entry {
        name: "owner",
        purpose: "Requests the owners of one group and kind, of the old and the new object",
        settings: &[
            required("apiVersion", "the owners'; only its group counts"),
            required("kind", "the owners'"),
            optional("controllerOnly", "true takes only the owner that is the controller"),
            optional("scope", "the owners': Namespaced, the default, or Cluster"),
        ],
    },
    Entry {
        name: "placement-decision",
        purpose: "Requests the subjects that are bound to a PlacementDecision's Placement",
        settings: &[optional("subjectKind", "the kind to request; PolicySet by default")],
    },
    Entry {
        name: "policyset-diff",
        purpose: "Requests the policies that joined or left a PolicySet, or whose exclusions changed",
        settings: &[],
    },
    Entry {
        name: "referenced-by",
        purpose: "Requests the objects of a kind that hold this object's name at a path",
        settings: &[
            required("apiVersion", "of the objects to request"),
            required("kind", "of the objects to request; the watch's reads must list it"),
            required("path", "where they hold the name, such as /spec/secrets/*/name"),
        ],
    },
    Entry {
        name: "rescan-due",
        purpose: "Passes objects whose timestamp is older than an interval, or requests each when it is due",
        settings: &[
            required("timestamp", "the path of an RFC 3339 time, such as /status/lastScanTime"),
            required("interval", "a duration, such as 12h"),
            optional("observedGeneration", "a path; the mapper does not wait where it differs from the generation"),
        ],
    },
    Entry { name: "resource-version-changed", purpose: "Passes everything but resyncs", settings: &[] },
    Entry { name: "self", purpose: "Requests the object itself", settings: &[] },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_bundled_plugin_is_described() {
        assert_eq!(
            Vec::from_iter(CATALOG.iter().map(|entry| entry.name)),
            Vec::from_iter(crate::sources::bundled::names())
        );
    }
}
