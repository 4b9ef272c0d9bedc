//! The OpenAPI description of `/v1`, made from the types.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::*;
use crate::reconciler::apply::Released;

pub fn openapi() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut api = Api { types: settings.for_serialize().into_generator(), paths: json!({}) };
    api.add::<Status>("get", "/v1/status", "status", "Watches, the digests that run, and the last reload")
        .query::<StatusQuestion>();
    api.add::<Shadows>("get", "/v1/shadows", "shadows", "How each shadow differs from its live watch")
        .query::<ShadowQuestion>();
    api.add::<ObjectStory>("get", "/v1/explain", "explainObject", "What became of an object's events")
        .query::<ObjectQuestion>();
    api.add::<Audit>("get", "/v1/audit", "audit", "Stale keys, and each watch's spare runs")
        .query::<AuditPageQuestion>();
    api.add::<Audit>("post", "/v1/audit/confirm", "confirm", "Run the stale keys, to see which had work to do")
        .query::<AuditQuestion>();
    api.add::<String>("get", "/v1/dump", "dump", "The caches and the recent events, as replay input").ndjson();
    api.add::<Value>("get", "/v1/openapi.json", "openapi", "This description");
    let at = |route: &str| format!("/v1/controllers/{{controller}}/{route}");
    api.add::<KeyStory>("get", &at("explain"), "explainKey", "Why a key did or did not run").query::<KeyQuestion>();
    api.add::<QueueView>("get", &at("queue"), "queue", "Waiting keys, timers and the hottest keys")
        .query::<QueueQuestion>();
    api.add::<FailingView>("get", &at("failing"), "failing", "The keys whose latest run failed, with their errors")
        .query::<FailingQuestion>();
    api.add::<HoldView>("get", &at("hold"), "hold", "The changes that wait for an approval, with their diffs")
        .query::<HoldQuestion>();
    api.add::<Done>("post", &at("enqueue"), "enqueue", "Queue keys").body::<Enqueue>();
    api.add::<Done>("post", &at("trigger"), "trigger", "Send a cached object through a watch as a generic event")
        .body::<Trigger>();
    api.add::<Done>("post", &at("sweep"), "sweep", "Give each watch its cache again as an initial list");
    api.add::<Done>("post", &at("approve"), "approve", "Allow the deletes that are held").body::<Approve>();
    api.add::<Released>("post", &at("release"), "release", "Free the parents of a controller that is gone");
    json!({
        "openapi": "3.1.0",
        "info": {"title": "rewire admin API", "version": env!("CARGO_PKG_VERSION"), "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"}},
        "security": [{}, {"token": []}],
        "paths": api.paths,
        "components": {"schemas": api.types.take_definitions(true), "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    })
}

struct Api {
    types: SchemaGenerator,
    paths: Value,
}

struct Operation<'a> {
    types: &'a mut SchemaGenerator,
    value: &'a mut Value,
}

fn content<T: JsonSchema>(types: &mut SchemaGenerator) -> Value {
    json!({"application/json": {"schema": types.subschema_for::<T>()}})
}

impl Api {
    fn add<T: JsonSchema>(&mut self, method: &str, path: &str, id: &str, summary: &str) -> Operation<'_> {
        let controller = json!({"name": "controller", "in": "path", "required": true, "schema": {"type": "string"}});
        let refusals = "400 malformed, 401 no token, 403 foreign Host or Origin, 404 unknown name, 408 late body, \
                        413 large body, 503 standby or not synced";
        let value = &mut self.paths[path][method];
        *value = json!({
            "operationId": id,
            "summary": summary,
            "parameters": Vec::from_iter(path.contains('{').then_some(controller)),
            "responses": {
                "200": {"description": summary, "content": content::<T>(&mut self.types)},
                "default": {"description": refusals, "content": content::<Refusal>(&mut self.types)},
            },
        });
        Operation { types: &mut self.types, value }
    }
}

impl Operation<'_> {
    fn body<T: JsonSchema>(self) {
        self.value["requestBody"] = json!({"required": true, "content": content::<T>(self.types)});
    }

    fn query<T: JsonSchema>(self) {
        let schema = schemars::schema_for!(T).to_value();
        let is_required =
            |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
        let parameters = schema["properties"].as_object().into_iter().flatten();
        let parameters = parameters.map(
            |(name, schema)| json!({"name": name, "in": "query", "required": is_required(name), "schema": schema}),
        );
        if let Some(all) = self.value["parameters"].as_array_mut() {
            all.extend(parameters);
        }
    }

    fn ndjson(self) {
        self.value["responses"]["200"]["content"] = json!({"application/x-ndjson": {"schema": {"type": "string"}}});
    }
}
