//! An informer that lags behind the server by its own amount.

use std::sync::Arc;

use serde_json::Value;

use super::server::{API_VERSION, Server, Stored};
use crate::cache::{Cache, Grant};
use crate::object::{Object, Resource, Scope};
use crate::time::Moment;

pub struct Informer {
    pub cache: Arc<Cache>,
    /// How many of the server's writes it has seen, once it has listed.
    seen: Option<usize>,
}

impl Informer {
    pub fn new(kind: &str, labels: &str, metadata_only: bool) -> Self {
        let resource = Resource { labels: labels.parse().unwrap(), metadata_only, ..Resource::new(API_VERSION, kind) };
        let cache = Cache::new(resource, tokio::sync::watch::Sender::new(()));
        cache.set_scope(Scope::Namespaced);
        Self { cache, seen: None }
    }

    pub fn grant(&self) -> Grant {
        Grant { cache: self.cache.clone(), optional: false }
    }

    pub fn is_quiet(&self, server: &Server) -> bool {
        self.seen == Some(server.log.len())
    }

    /// Brings the first list, or the next write that concerns it. An object that leaves the selector is deleted.
    pub fn watch(&mut self, server: &Server, now: Moment) {
        let Some(seen) = self.seen else { return self.list(server, now) };
        for (index, (old, new)) in server.log.iter().enumerate().skip(seen) {
            self.seen = Some(index + 1);
            if let Some(new) = new.as_ref().and_then(|new| self.object(new)) {
                return self.cache.write(now).put(new);
            } else if let Some(old) = old.as_ref().filter(|old| self.selects(old)) {
                let mut value = old.value.clone();
                value["metadata"]["resourceVersion"] = (index + 2).to_string().into();
                return self.cache.write(now).delete(self.kept(value));
            }
        }
    }

    /// Skips to the present, which folds the writes in between.
    pub fn list(&mut self, server: &Server, now: Moment) {
        self.seen = Some(server.log.len());
        let mut writer = self.cache.write(now);
        writer.begin_list(None);
        server.all(&self.cache.resource.kind).filter_map(|it| self.object(it)).for_each(|object| writer.put(object));
        writer.end_list(None, &server.version().to_string());
        writer.synced();
    }

    /// The object as this informer gets it, if it does.
    pub fn object(&self, stored: &Stored) -> Option<Object> {
        self.selects(stored).then(|| match self.cache.resource.metadata_only {
            true => self.kept(stored.value.clone()),
            false => stored.object.clone(),
        })
    }

    fn selects(&self, stored: &Stored) -> bool {
        self.cache.resource.kind == stored.object.kind() && self.cache.resource.selects(&stored.object)
    }

    fn kept(&self, mut value: Value) -> Object {
        if self.cache.resource.metadata_only {
            value.as_object_mut().unwrap().retain(|name, _| name != "spec" && name != "status");
        }
        Object::parse(value.to_string()).unwrap()
    }
}
