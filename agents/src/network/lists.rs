//! Objects whose list is changed by calls of its own, or holds several kinds.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, json};

use crate::{
    driver::{Driver, Endpoint, member, rest, wire},
    openstack::{Request, Result},
};

/// `field` changes through `add_…` and `remove_…`.
pub struct AddAndRemove {
    field: &'static str,
    noun: &'static str,
}

pub const TRUNK: AddAndRemove = AddAndRemove { field: "sub_ports", noun: "subports" };
pub const ADDRESS_GROUP: AddAndRemove = AddAndRemove { field: "addresses", noun: "addresses" };

#[async_trait]
impl Driver for AddAndRemove {
    /// A disabled trunk takes no changes, so it is enabled first and disabled last.
    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        let others = rest::without(changes, &[self.field]);
        let disabling = others.get("admin_state_up") == Some(&Json::Bool(false));
        let mut updated = if disabling { current.clone() } else { rest::update(at, current, &others).await? };
        let (added, removed) = rest::delta(at, self.field, current, changes);
        for (verb, elements) in
            [("remove", removed), ("add", added)].into_iter().filter(|(_, elements)| !elements.is_empty())
        {
            let list = at.kind.field(self.field).map(|field| wire::encode_value(&field.ty, &json!(elements)));
            let request = Request::put(format!("{}/{verb}_{}", at.path_of(&current.id), self.noun));
            at.service.send(request.json(json!({self.field: list}))).await?;
            updated.fields.insert(self.field.to_owned(), changes[self.field].clone());
        }
        if disabling { rest::update(at, &updated, &others).await } else { Ok(updated) }
    }
}

/// A policy has one list for its rules of every type.
pub struct QosRule;

#[async_trait]
impl Driver for QosRule {
    async fn members(&self, at: &Endpoint<'_>, policy: &Object) -> Result<Vec<Json>> {
        let mut rules = member::of(at, policy).await?;
        rules.retain(|rule| rule["type"] == at.kind.name.trim_end_matches("_rule"));
        Ok(rules)
    }
}
