//! The one document that `--json` prints.

use stackfleet_schemas::{Address, Json, json};

use super::Outcome;
use crate::plan::{Change, FieldChange, Shown};

impl Outcome<'_> {
    pub(super) fn json(&self) -> Json {
        self.json_with(self.plan.changes.iter().map(|(address, change)| self.change(address, change)).collect())
    }

    pub(super) fn json_with(&self, changes: Json) -> Json {
        let plan = self.plan;
        let drift = plan.drift.iter().map(|each| json!({"address": each.parent.to_string(), "kind": each.kind, "id": each.id, "description": each.description}));
        let mut document = json!({
            "stack": self.stack,
            "summary": self.summary(),
            "warnings": plan.warnings,
            "outputs": self.outputs(),
            "drift": drift.collect::<Json>(),
            "notes": plan.notes.iter().map(|(address, note)| json!({"address": address.to_string(), "note": note})).collect::<Json>(),
        });
        // `json!` would copy them.
        document["changes"] = changes;
        document
    }

    pub(super) fn change(&self, address: &Address, change: &Change) -> Json {
        let side = |pick: fn(&FieldChange) -> &Option<Box<Shown>>| -> Json {
            change.fields.iter().filter_map(|field| Some((field.name, pick(field).as_ref()?.value.clone()))).collect()
        };
        let mut document = json!({
            "address": address.to_string(),
            "kind": change.kind,
            "action": change.action,
            "id": change.id,
            "before": side(|field| &field.before),
            "after": side(|field| &field.after),
            "replace_because": change.fields.iter().filter(|field| field.forces_replacement).map(|field| field.name).collect::<Json>(),
            "moved_from": change.moved_from.as_ref().map(Address::to_string),
            "data_loss": change.data_loss,
            "blocked_by": change.blockers,
        });
        if let Some((status, id)) = self.run.as_ref().and_then(|run| run.results.get(address)) {
            document["id"] = json!(id);
            json!(status).as_object().into_iter().flatten().for_each(|(key, value)| document[key] = value.clone());
        }
        document
    }
}
