//! Terraform's or OpenTofu's state, for the IDs in it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::{Context, ensure};
use serde::Deserialize;
use stackfleet_schemas::{Address, Json, KindRef, address::Part, message::Question, secret::SealKey};

use super::Notes;
use crate::{
    link::{Hands, seal_password},
    load::data,
    model::Resource,
    observed::{Observed, Questions},
};

/// The format since Terraform 0.12.
const VERSION: u64 = 4;

#[derive(Deserialize)]
struct Block {
    module: Option<String>,
    mode: String,
    r#type: String,
    name: String,
    instances: Vec<Instance>,
}

/// It has no `Debug`, since its attributes hold secrets.
#[derive(Deserialize)]
struct Instance {
    index_key: Option<Part>,
    status: Option<String>,
    deposed: Option<String>,
    #[serde(default)]
    attributes: Json,
}

pub struct State(BTreeMap<Address, Instance>);

impl State {
    pub fn read(path: &Path, notes: &mut Notes) -> anyhow::Result<Self> {
        Self::parse(&data::read_text(path)?, notes).with_context(|| format!("cannot use {} as a state", path.display()))
    }

    fn parse(text: &str, notes: &mut Notes) -> anyhow::Result<Self> {
        let state: Json = serde_json::from_str(text).context("it is not JSON")?;
        let advice = "`tofu state pull` writes it in the form that is needed";
        ensure!(state.get("encrypted_data").is_none(), "it is encrypted; {advice}");
        let blocks = state["resources"].as_array().filter(|_| state["version"] == VERSION);
        let mut instances = BTreeMap::new();
        for (position, block) in
            blocks.with_context(|| format!("it is not of format {VERSION}; {advice}"))?.iter().enumerate()
        {
            // serde's own message could quote a secret.
            let block =
                Block::deserialize(block).ok().with_context(|| format!("`resources[{position}]` is not a resource"))?;
            let module: Address = block.module.as_deref().map(str::parse).transpose()?.unwrap_or_default();
            let address = module.join(block.r#type.as_str()).join(block.name.as_str());
            for instance in block.instances.into_iter().filter(|_| block.mode == "managed") {
                let address = instance.index_key.clone().map_or_else(|| address.clone(), |key| address.join(key));
                match instance.deposed {
                    Some(_) => {
                        notes.add(address, "the state also has a deposed object for it, which is yours to delete")
                    }
                    None => drop(instances.insert(address, instance)),
                }
            }
        }
        Ok(Self(instances))
    }

    /// Gives each resource its ID, where it needs one, and returns the addresses whose objects Terraform owned.
    pub async fn assign(
        &self,
        resources: &mut [Resource],
        (hands, key): (&Hands, &SealKey),
        observed: &mut Observed,
        notes: &mut Notes,
    ) -> anyhow::Result<BTreeSet<Address>> {
        let (mut owned, mut used, mut questions) = (BTreeSet::new(), BTreeSet::new(), Questions::new());
        let region =
            |resource: &Resource| hands.cloud.region_of(resource.kind, resource.controls.region.as_deref()).to_owned();
        for resource in resources.iter_mut().filter(|resource| resource.lookup.is_none()) {
            let Some((address, instance, part)) = self.find(resource) else { continue };
            used.insert(address);
            if instance.status.as_deref() == Some("tainted") {
                if resource.kind.api.is_none() {
                    notes.add(address, "it is tainted, so the next apply does it again");
                    continue;
                }
                notes
                    .add(format!("the taint of {address}"), "an object is replaced only when its config asks for that");
            }
            resource.controls.import = instance.id_for(resource.kind, part.as_deref(), key)?;
            let id = resource.controls.import.clone().filter(|_| hands.cloud.offers(resource.kind, &region(resource)));
            questions.entry(region(resource)).or_default().extend(id.map(|id| Question::ById(resource.kind, id)));
            owned.insert(resource.address.clone());
        }
        ensure!(
            self.0.is_empty() || !used.is_empty(),
            "the config declares nothing that is in this state; give the folder of the .tf files that it was made from"
        );
        for address in self.0.keys().filter(|address| !used.contains(address)) {
            notes.add(address, "the config does not declare it, so its object is left alone");
        }

        hands.observe(questions, observed).await?;
        let (mut sought, mut gone) = (0, 0);
        for resource in resources
            .iter_mut()
            .filter(|each| owned.contains(&each.address) && each.kind.api.is_some())
            .collect::<Vec<_>>()
        {
            let Some(id) = &resource.controls.import else { continue };
            sought += 1;
            if observed.object(resource.kind, &region(resource), id).is_none() {
                notes.add(&resource.address, "its object is gone from the cloud");
                resource.controls.import = None;
                owned.remove(&resource.address);
                gone += 1;
            }
        }
        ensure!(
            sought == 0 || gone < sought,
            "none of the state's objects is in {}; is it the right cloud?",
            hands.cloud.place
        );
        Ok(owned)
    }

    /// A block that stands for several objects has the others as parts, one step below its address.
    fn find(&self, resource: &Resource) -> Option<(&Address, &Instance, Option<String>)> {
        let addresses = || [&resource.address].into_iter().chain(&resource.controls.formerly);
        let whole = addresses().find_map(|address| self.0.get_key_value(address)).map(|(at, found)| (at, found, None));
        whole.or_else(|| {
            addresses().find_map(|address| {
                let (Part::Name(part), block) = address.parts().split_last()? else { return None };
                let (at, found) = self.0.get_key_value(&block.iter().cloned().collect())?;
                Some((at, found, Some(part.to_string())))
            })
        })
    }
}

impl Instance {
    /// `None` leaves it to be found by its identity.
    fn id_for(&self, kind: KindRef, part: Option<&str>, key: &SealKey) -> anyhow::Result<Option<String>> {
        let attribute = |name: &str| self.attributes[name].as_str().filter(|text| !text.is_empty());
        Ok(match (kind.api, part) {
            (None, _) if kind.name == "password" => {
                attribute(part.unwrap_or("result")).map(|password| seal_password(key, password)).transpose()?
            }
            // A step that has been taken leaves no object, so any ID serves.
            (None, None) if kind.identity.is_empty() => Some(uuid::Uuid::new_v4().to_string()),
            _ if !has_the_providers_id(kind) => None,
            (_, None) => attribute("id").map(str::to_owned),
            (_, Some(_)) => attribute(&format!("{}_id", kind.name)).map(str::to_owned),
        })
    }
}

/// For a link, or an object under a parent's path, the providers and we each make up an ID of our own.
fn has_the_providers_id(kind: KindRef) -> bool {
    let is_plain = kind.field("name").is_some() && kind.listed_by.is_none();
    kind.api.is_some() && !kind.rest.path.contains("{}") && (!kind.unique || is_plain)
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    #[test]
    fn instances_get_the_addresses_that_the_loader_gives() {
        let block = |mode, instances| json!({"module": "module.a[\"x.y\"]", "mode": mode, "type": "t", "name": mode, "instances": instances});
        let instances = json!([{"index_key": 0}, {"index_key": "0"}, {"index_key": 1, "deposed": "00a1"}]);
        let state = json!({"version": 4, "resources": [block("managed", instances), block("data", json!([{}]))]});
        let mut notes = Notes::default();
        let addresses: Vec<_> =
            State::parse(&state.to_string(), &mut notes).unwrap().0.keys().map(Address::to_string).collect();
        assert_eq!(addresses, [r#"module.a["x.y"].t.managed.0"#, r#"module.a["x.y"].t.managed[0]"#]);
        assert_eq!(notes.json()[0]["what"], r#"module.a["x.y"].t.managed[1]"#);
    }

    #[test]
    fn what_is_not_a_state_is_refused_without_being_quoted() {
        for (text, expected) in [
            ("hunter2", "not JSON"),
            (r#"["hunter2"]"#, "not of format 4"),
            (r#"{"version": 3, "modules": []}"#, "not of format 4"),
            (r#"{"encrypted_data": "hunter2"}"#, "it is encrypted"),
            (r#"{"version": 4, "resources": ["hunter2"]}"#, "`resources[0]` is not a resource"),
        ] {
            let error = format!("{:#}", State::parse(text, &mut Notes::default()).err().unwrap());
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
