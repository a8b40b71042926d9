//! Reading a whole list, however its service pages it.

use std::collections::HashSet;

use stackfleet_schemas::Json;

use super::{Effect, Error, Request, Result, Service, error::Cause};

impl Service<'_> {
    /// Every item under `key`, or an error: never part of the list.
    pub async fn list(&self, target: &str, key: &str) -> Result<Vec<Json>> {
        let mut items = Vec::new();
        let mut visited = HashSet::new();
        let joint = if target.contains('?') { '&' } else { '?' };
        let mut current =
            self.api.traits().long_pages.map_or(target.to_owned(), |query| format!("{target}{joint}{query}"));
        loop {
            let mut page = self.send(Request::get(&current)).await?;
            // With no key, the reply is the list, and null stands for an empty one.
            match if key.is_empty() { Some(page.take()) } else { page.get_mut(key).map(Json::take) } {
                Some(Json::Null) if key.is_empty() => return Ok(items),
                Some(Json::Array(found)) if found.is_empty() => return Ok(items),
                Some(Json::Array(found)) => items.extend(found),
                _ => return Err(Error::unreadable(format!("{}'s reply to {target} has no list `{key}`", self.api))),
            }
            match next_page(target, &page, key) {
                Some(next) if visited.insert(next.clone()) => current = next,
                Some(_) => return Err(Error::unreadable(format!("{}'s pages of {target} go in a circle", self.api))),
                None if page["truncated"] == true => {
                    let message = format!("{} cut its list of {key} short; raise its `list_limit`", self.api);
                    return Err(Error { message, effect: Effect::None, cause: Cause::Truncated });
                }
                None => return Ok(items),
            }
        }
    }
}

/// Only the link's query is used. Its host and path are the service's own idea of them, which a proxy makes wrong.
fn next_page(first: &str, page: &Json, key: &str) -> Option<String> {
    let mut links = page[format!("{key}_links")].as_array().into_iter().flatten();
    let linked = links.find(|link| link["rel"] == "next").and_then(|link| link["href"].as_str());
    let (_, query) = linked.or(page["links"]["next"].as_str()).or(page["next"].as_str())?.split_once('?')?;
    let (path, _) = first.split_once('?').unwrap_or((first, ""));
    Some(format!("{path}?{query}"))
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    #[test]
    fn every_services_link_leads_back_to_our_endpoint() {
        let previous = json!({"rel": "previous", "href": "http://inside/v2.0/things?marker=a"});
        for page in [
            json!({"things_links": [previous, {"rel": "next", "href": "http://inside/v2.0/things?marker=b"}]}),
            json!({"links": {"next": "http://inside/v3/things?marker=b"}}),
            json!({"next": "/v2/things?marker=b"}),
        ] {
            assert_eq!(next_page("things?limit=1", &page, "things").unwrap(), "things?marker=b");
        }
        assert_eq!(next_page("things", &json!({"things_links": [previous], "links": {"next": null}}), "things"), None);
    }
}
