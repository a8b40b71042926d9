//! Why a call failed, and whether it may have taken effect all the same.

use std::time::Duration;

use reqwest::{StatusCode, header::HeaderMap};
use stackfleet_schemas::Json;

use super::tls;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    pub effect: Effect,
    pub(crate) cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    None,
    /// The service is done with the request, and may have carried it out.
    Possible,
    /// The request may still be running.
    Pending,
}

#[derive(Clone, Debug)]
pub(crate) enum Cause {
    Reply {
        status: StatusCode,
        from_service: bool,
        retry_after: Option<Duration>,
    },
    /// Worth trying again: a lost connection, a timeout, a body that was cut off.
    Transport,
    /// The service returned part of a list and no way to the rest.
    Truncated,
    /// The object is in a failed state.
    Broken,
    Other,
}

const LONGEST_MESSAGE: usize = 600;

impl Error {
    pub fn other(message: impl Into<String>) -> Self {
        Self { message: message.into(), effect: Effect::None, cause: Cause::Other }
    }

    pub fn broken(message: String) -> Self {
        Self { message, effect: Effect::None, cause: Cause::Broken }
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.cause, Cause::Broken)
    }

    /// The service answered with success, in a form that we cannot use.
    pub fn unreadable(message: impl Into<String>) -> Self {
        Self { message: message.into(), effect: Effect::Possible, cause: Cause::Transport }
    }

    pub(crate) fn transport(call: &str, error: reqwest::Error) -> Self {
        if tls::is_untrusted(&error) {
            let fix = "set `cacert` in clouds.yaml (or OS_CACERT) to its authority's file, or `verify: false` to skip the check";
            return Self::other(format!("{call}: {:#}; {fix}", anyhow::Error::from(error).root_cause()));
        }
        let effect = if error.is_connect() || error.is_builder() { Effect::None } else { Effect::Pending };
        let reason = anyhow::Error::from(error).root_cause().to_string();
        Self { message: format!("{call}: {reason}"), effect, cause: Cause::Transport }
    }

    pub fn reply(call: &str, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let request_id = request_id(headers);
        let json = serde_json::from_slice::<Json>(body).ok();
        let said = json.as_ref().and_then(find_message).unwrap_or_else(|| String::from_utf8_lossy(body).into_owned());
        let said: String = without_markup(&said).chars().take(LONGEST_MESSAGE).collect();
        let effect = match status.as_u16() {
            502 | 504 => Effect::Pending,
            500.. => Effect::Possible,
            _ => Effect::None,
        };
        Self {
            message: format!(
                "{said} ({call}: {status}{})",
                request_id.map(|id| format!(", request {id}")).unwrap_or_default()
            ),
            effect,
            cause: Cause::Reply {
                status,
                from_service: json.is_some() || request_id.is_some(),
                retry_after: header("retry-after").and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs),
            },
        }
    }

    pub fn status(&self) -> Option<u16> {
        match self.cause {
            Cause::Reply { status, .. } => Some(status.as_u16()),
            _ => None,
        }
    }

    /// The service's own 404. One from a proxy says nothing about the object.
    pub fn is_absence(&self) -> bool {
        matches!(self.cause, Cause::Reply { status: StatusCode::NOT_FOUND, from_service: true, .. })
    }

    /// Nothing listens at the address yet, or only the proxy in front of it.
    pub fn is_unavailable(&self) -> bool {
        matches!((&self.cause, self.effect), (Cause::Transport, Effect::None))
            || matches!(self.status(), Some(502 | 503))
    }

    pub fn is_truncation(&self) -> bool {
        matches!(self.cause, Cause::Truncated)
    }

    /// The service understood the request and turned down what was in it.
    pub fn is_rejection(&self) -> bool {
        matches!(self.status(), Some(400 | 403 | 404 | 409 | 413))
    }
}

pub(super) fn request_id(headers: &HeaderMap) -> Option<&str> {
    headers.get("x-openstack-request-id").or(headers.get("x-compute-request-id"))?.to_str().ok()
}

/// Each service wraps its message in an envelope of its own.
fn find_message(body: &Json) -> Option<String> {
    // Ironic's holds JSON as text, and Magnum's a list.
    if let Some(text) = body["error_message"].as_str() {
        return Some(text.parse().ok().as_ref().and_then(find_message).unwrap_or_else(|| text.to_owned()));
    }
    let entries = body.get(0).unwrap_or(body).as_object()?;
    let direct = ["message", "faultstring", "description", "detail"].iter().find_map(|key| entries.get(*key)?.as_str());
    direct.map(str::to_owned).or_else(|| entries.values().find_map(find_message))
}

/// Proxies and Glance answer in HTML.
fn without_markup(text: &str) -> String {
    let is_page = text.trim_start().starts_with('<') || text.contains("<br />");
    let pieces = text.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, words)| words));
    let text = if is_page { itertools::join(pieces, " ") } else { text.to_owned() };
    itertools::join(text.split_whitespace(), " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(status: u16, body: &str) -> Error {
        Error::reply("GET x", StatusCode::from_u16(status).unwrap(), &HeaderMap::new(), body.as_bytes())
    }

    #[test]
    fn the_message_is_the_services_own() {
        for body in [
            r#"{"NeutronError": {"type": "X", "message": "It is in use."}}"#,
            r#"{"error": {"code": 409, "message": "It is in use."}}"#,
            r#"{"error_message": "{\"faultstring\": \"It is in use.\"}"}"#,
            r#"{"errors": [{"status": 409, "detail": "It is in use."}]}"#,
            "<html><body><h1>It is\n in use.</h1></body></html>",
        ] {
            assert_eq!(reply(409, body).message, "It is in use. (GET x: 409 Conflict)");
        }
    }

    #[test]
    fn a_proxys_404_is_not_an_absence() {
        assert!(reply(404, r#"{"itemNotFound": {"message": "gone"}}"#).is_absence());
        assert!(!reply(404, "<h1>Not Found</h1>").is_absence());
    }
}
