//! Changes as a JSON patch, which is how Ironic and Magnum take them.

use stackfleet_schemas::{Json, JsonMap, Object, json, types::Type};

use super::Endpoint;

pub fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Sets `changes` in the mapping at `path`. A null removes its key, if the mapping, which is `now`, has it.
pub fn entries(path: &str, changes: &JsonMap, now: &Json) -> Vec<Json> {
    let operation = |(key, value): (&String, &Json)| match value {
        Json::Null => now.get(key).map(|_| json!({"op": "remove", "path": pointer(path, key)})),
        value => Some(json!({"op": "add", "path": pointer(path, key), "value": value})),
    };
    changes.iter().filter_map(operation).collect()
}

/// The patch that makes the changes in `body` to `current`.
pub fn of(at: &Endpoint<'_>, body: &JsonMap, current: &Object) -> Vec<Json> {
    let operations = |(key, value): (&String, &Json)| {
        let map = at.kind.fields.iter().find(|field| field.wire == key && matches!(field.ty, Type::Map(_)));
        match (map, value) {
            (Some(map), Json::Object(changes)) => entries(&pointer("", key), changes, current.get(map.name)),
            (_, Json::Null) => vec![json!({"op": "remove", "path": pointer("", key)})],
            _ => vec![json!({"op": "replace", "path": pointer("", key), "value": value})],
        }
    };
    body.iter().flat_map(operations).collect()
}
