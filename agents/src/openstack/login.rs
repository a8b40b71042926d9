//! Keystone's token request and its reply.

use anyhow::{Context, bail};
use serde::Deserialize;
use stackfleet_schemas::{Json, json};

use super::{Client, Profile, Result, catalog::Catalog};

#[derive(Default, Deserialize)]
pub struct Token {
    #[serde(skip)]
    pub secret: String,
    pub user: Named,
    pub project: Option<Named>,
    pub domain: Option<Named>,
    #[serde(default)]
    pub roles: Vec<Named>,
    #[serde(default)]
    pub catalog: Catalog,
}

#[derive(Default, Deserialize)]
pub struct Named {
    pub id: String,
    #[serde(default)]
    pub name: String,
}

impl Client {
    /// The ID and name of each role that the caller holds.
    pub async fn roles(&self) -> Result<Vec<(String, String)>> {
        Ok(self.token(None, None).await?.roles.iter().map(|role| (role.id.clone(), role.name.clone())).collect())
    }
}

/// The body of `POST /auth/tokens` for `profile`.
pub fn request(profile: &Profile) -> anyhow::Result<Json> {
    let need =
        |option: &str| profile.get(option).with_context(|| format!("cloud `{}` has no `{option}`", profile.name));
    let implied =
        ["application_credential_secret", "password", "token"].into_iter().find(|each| profile.get(each).is_some());
    let (method, proof) = match profile.get("auth_type").or(implied).unwrap_or("password").trim_start_matches("v3") {
        "password" => {
            let mut user = user(profile)?;
            user["password"] = need("password")?.into();
            ("password", json!({"user": user}))
        }
        "token" => ("token", json!({"id": need("token")?})),
        "applicationcredential" | "application_credential_secret" => {
            let secret = need("application_credential_secret")?;
            let proof = match profile.get("application_credential_id") {
                Some(id) => json!({"id": id, "secret": secret}),
                None => json!({"name": need("application_credential_name")?, "user": user(profile)?, "secret": secret}),
            };
            // It has its scope built in, and Keystone refuses another.
            return Ok(
                json!({"auth": {"identity": {"methods": ["application_credential"], "application_credential": proof}}}),
            );
        }
        other => bail!(
            "auth_type `{other}` is not supported; use password, token, v3applicationcredential, http_basic or none"
        ),
    };
    let mut request = json!({"auth": {"identity": {"methods": [method], method: proof}}});
    if let Some(scope) = scope(profile) {
        request["auth"]["scope"] = scope;
    }
    Ok(request)
}

/// In a project's place, the whole system. No project's ID has a space.
pub const SYSTEM: &str = "the system";

/// `request`, for a token that is scoped to another project.
pub fn rescoped(request: &Json, project: &str) -> Json {
    let mut request = request.clone();
    request["auth"]["scope"] =
        if project == SYSTEM { json!({"system": {"all": true}}) } else { json!({"project": {"id": project}}) };
    request
}

fn user(profile: &Profile) -> anyhow::Result<Json> {
    match (profile.get("user_id"), profile.first(&["username", "user_name"])) {
        (Some(id), _) => Ok(json!({"id": id})),
        (None, Some(name)) => Ok(json!({"name": name, "domain": domain_of(profile, "user")})),
        (None, None) => bail!("cloud `{}` has no `username`", profile.name),
    }
}

fn scope(profile: &Profile) -> Option<Json> {
    if profile.get("system_scope").is_some() {
        return Some(json!({"system": {"all": true}}));
    }
    let by_id = profile.first(&["project_id", "tenant_id"]).map(|id| json!({"id": id}));
    let by_name = || {
        Some(json!({"name": profile.first(&["project_name", "tenant_name"])?, "domain": domain_of(profile, "project")}))
    };
    match by_id.or_else(by_name) {
        Some(project) => Some(json!({"project": project})),
        None => Some(json!({"domain": id_or_name(profile, "domain")?})),
    }
}

fn domain_of(profile: &Profile, owner: &str) -> Json {
    id_or_name(profile, &format!("{owner}_domain"))
        .or_else(|| id_or_name(profile, "domain"))
        .or_else(|| id_or_name(profile, "default_domain"))
        .unwrap_or_else(|| json!({"id": profile.get("default_domain").unwrap_or("default")}))
}

fn id_or_name(profile: &Profile, stem: &str) -> Option<Json> {
    ["id", "name"].into_iter().find_map(|key| Some(json!({key: profile.get(&format!("{stem}_{key}"))?})))
}
