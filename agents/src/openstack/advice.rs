//! The next step, for the errors that a new setup meets.

use itertools::Itertools;
use stackfleet_schemas::Api;

use super::{Error, Profile, login::Token};

/// Why a login failed, and what to try. `project` is its scope, if that is not the profile's own.
pub fn on_login(error: &Error, profile: &Profile, project: Option<&str>) -> Error {
    let step = match (error.status(), project) {
        (Some(401 | 403), Some(_)) => "; give this user a role there",
        (Some(401), None) if profile.get("application_credential_secret").is_some() => {
            "; check the application credential's ID and secret, and that it has not expired"
        }
        (Some(401), None) if profile.get("password").is_none() => "; get a new token",
        // Keystone answers all of these alike.
        (Some(401), None) => "; check the user's name, password and domain, and that it has a role in the project",
        (Some(300..=399 | 404 | 405), _) => "; check that `auth_url` (or OS_AUTH_URL) is Keystone's address",
        _ if error.is_unavailable() => {
            "; check `auth_url` (or OS_AUTH_URL), and that Keystone can be reached from here"
        }
        _ => "",
    };
    let scope = project.map(|project| format!("project {project} of ")).unwrap_or_default();
    Error::other(format!("cannot log in to {scope}cloud `{}`: {error}{step}", profile.name))
}

/// `error`, which ended a call to `api` with `token`, and what to try if the call itself was not at fault.
pub fn on_call(error: Error, api: Api, token: Option<&Token>) -> Error {
    // A full quota is a 403 too.
    let said = error.message.to_lowercase();
    let by_policy = error.status() == Some(403) && ["policy", "not authorized"].iter().any(|it| said.contains(it));
    let step = match token {
        Some(token) if by_policy => {
            let roles = token.roles.iter().map(|role| &role.name).sorted().join(", ");
            let scope = token.project.as_ref().map(|it| format!(" in project {}", it.name)).unwrap_or_default();
            let usually = if token.roles.iter().any(|role| role.name == "admin") { "" } else { ", usually admin" };
            format!("the login's roles{scope} are [{roles}]: grant the one that {api}'s policy asks for{usually}")
        }
        _ if error.is_unavailable() && error.status().is_none() => {
            let option = format!("{}_endpoint_override", api.traits().types[0].replace('-', "_"));
            format!("check that {api} is up; to reach it another way, set `interface` or `{option}` in clouds.yaml")
        }
        _ => return error,
    };
    Error { message: format!("{}; {step}", error.message), ..error }
}
