//! Security groups, and their rules, which are far cheaper to read through them.

use async_trait::async_trait;
use itertools::Itertools;
use stackfleet_schemas::{Fields, Json, Object, fields};

use crate::{
    driver::{Driver, Endpoint, read, rest, text, values, wire},
    openstack::{Error, Result, escape},
};

pub struct SecurityGroup;

#[async_trait]
impl Driver for SecurityGroup {
    fn extra_keys(&self) -> &'static [&'static str] {
        &["security_group_rules"]
    }

    /// Neutron makes a `default` group for the first project in a list's filter. A plan must leave no trace in the
    /// projects that it reads, so the caller's own project goes first.
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let own = at.service.client.caller().await?.project.unwrap_or_default();
        let shielded = |query: String| {
            if query.contains("project_id=") { format!("project_id={}&{query}", escape(&own)) } else { query }
        };
        read::list_all(at, read::merged_filters(at, patterns).into_iter().map(shielded).collect()).await
    }

    /// A project's `default` group cannot be created, only called up by listing it.
    async fn create(&self, at: &Endpoint<'_>, fields: &Fields) -> Result<Object> {
        if !at.kind.is_machinery(fields) {
            return rest::create(at, fields).await;
        }
        let query = format!("project_id={}&name=default", escape(text(fields, "project")));
        let group = read::list_all(at, vec![query])
            .await?
            .pop()
            .ok_or_else(|| Error::other("Neutron made no default group"))?;
        let changes =
            fields.clone().into_iter().filter(|(name, value)| group.get(name) != value && name != "tags").collect();
        rest::update(at, &group, &changes).await
    }

    async fn update(&self, at: &Endpoint<'_>, current: &Object, changes: &Fields) -> Result<Object> {
        if changes.get("delete_default_rules") == Some(&true.into()) {
            let rules = at.of_kind("security_group_rule")?;
            let found = read::matching(&rules, &[&fields([("security_group", current.id.as_str())])]).await?;
            for rule in found.iter().filter(|rule| rules.kind.is_machinery(&rule.fields)) {
                rest::delete(&rules, &rule.id).await?;
            }
        }
        rest::update(at, current, changes).await
    }
}

pub struct Rule;

#[async_trait]
impl Driver for Rule {
    async fn list(&self, at: &Endpoint<'_>, patterns: &[&Fields]) -> Result<Vec<Object>> {
        let rules_of = |mut group: Json| -> Result<Vec<Object>> {
            let mut rules = wire::decode_all(at, wire::take_items(&mut group, "security_group_rules"))?;
            for rule in &mut rules {
                // Only the list of rules has this key, and only in newer releases.
                rule.fields.insert("belongs_to_default_sg".into(), (group["name"] == "default").into());
            }
            Ok(rules)
        };
        let queries = read::any_of("id=", &values(patterns, "security_group"));
        let decode = |groups: Vec<Json>| groups.into_iter().map(rules_of).flatten_ok().collect();
        let mut rules = read::list_decoding(&at.of_kind("security_group")?, queries, decode).await?;
        let others = patterns.iter().copied().filter(|pattern| !pattern.contains_key("security_group")).collect_vec();
        rules.extend(read::list_matching(at, &others).await?);
        Ok(rules)
    }
}
