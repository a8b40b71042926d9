//! Objects whose list is changed by calls of its own.

use async_trait::async_trait;
use stackfleet_schemas::{Fields, Json, Object, fields, json};

use crate::{
    driver::{Driver, Endpoint, rest, wire},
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
            updated.fields.insert(self.field.into(), changes[self.field].clone());
        }
        if disabling { rest::update(at, &updated, &others).await } else { Ok(updated) }
    }

    async fn delete(&self, at: &Endpoint<'_>, object: &Object, _: &Fields) -> Result<()> {
        if *object.get("admin_state_up") == false {
            rest::update(at, object, &fields([("admin_state_up", true)])).await?;
        }
        rest::delete(at, &object.id).await
    }
}
