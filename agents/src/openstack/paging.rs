//! Reading a whole list, however its service pages it.

use std::{collections::HashSet, time::Duration};

use itertools::Itertools;
use stackfleet_schemas::{Json, items, service::Paging};

use super::{Effect, Error, Request, Result, Service, error::Cause, retry::Retry};

/// How long a list that others keep changing is read again from its start.
const PATIENCE: Duration = Duration::from_secs(10);

/// Why a walk through the pages ended early.
enum Stop {
    Failed(Error),
    /// Objects came or went in a way that loses our place.
    Shifted(String),
    /// The service offers a next page, and answers with the first, which has this many items.
    Stuck(usize),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Service<'_> {
    /// Every item under `key`, or an error: never part of the list.
    pub async fn list(&self, target: &str, key: &str) -> Result<Vec<Json>> {
        let paging = self.api.traits().paging(split(target).0);
        let first = match paging {
            Paging::Linked(query) => with_query(target, query),
            Paging::Offset | Paging::CutAt(_) => target.to_owned(),
        };
        let fetch = |target: String| self.send(Request::get(target));
        let mut retry = Retry::new();
        loop {
            return match walk(&first, key, paging, fetch).await {
                Ok(items) => Ok(items),
                Err(Stop::Failed(error)) => Err(error),
                Err(Stop::Shifted(_)) if retry.within(PATIENCE).await => continue,
                Err(Stop::Shifted(why)) => Err(Error::other(format!("{} lost its place in {key}: {why}", self.api))),
                // Keystone's LDAP driver takes a limit and no marker. Without a limit, it gives everything.
                Err(Stop::Stuck(size)) => match walk(target, key, paging, fetch).await {
                    Ok(items) if items.len() > size => Ok(items),
                    Err(Stop::Failed(error)) => Err(error),
                    _ => Err(cut_short(key)),
                },
            };
        }
    }
}

fn cut_short(key: &str) -> Error {
    let message =
        format!("the service cut its list of {key} short, and has no way to the rest; in Keystone, raise `list_limit`");
    Error { message, effect: Effect::None, cause: Cause::Truncated }
}

async fn walk<F: Future<Output = Result<Json>>>(
    first: &str,
    key: &str,
    paging: Paging,
    fetch: impl Fn(String) -> F,
) -> std::result::Result<Vec<Json>, Stop> {
    let (mut all, mut visited) = (Vec::<Json>::new(), HashSet::new());
    let (mut current, mut overlaps) = (first.to_owned(), false);
    loop {
        let mut page = match fetch(current).await {
            // The object that the marker names has been deleted. This 404 must not pass for the list's own.
            Err(error) if !all.is_empty() && matches!(error.status(), Some(400 | 404)) => {
                return Err(Stop::Shifted(error.message));
            }
            page => page?,
        };
        let found = take_items(&mut page, key)
            .ok_or_else(|| Error::unreadable(format!("the reply to {first} has no list `{key}`")))?;
        if overlaps && found.first() != all.last() {
            return Err(Stop::Shifted("it changed between two pages".to_owned()));
        }
        if found.len() <= usize::from(overlaps) {
            return Ok(all);
        }
        if !overlaps && found.first() == all.first() {
            return Err(Stop::Stuck(all.len()));
        }
        let size = found.len();
        all.extend(found.into_iter().skip(overlaps.into()));

        let link = next_link(&page).filter(|_| matches!(paging, Paging::Linked(_)));
        let by_offset = paging == Paging::Offset || link.is_some_and(|query| query.contains("offset="));
        // A delete moves the rest forward, past us. A page that starts with the last item seen proves that none did.
        overlaps = by_offset && size > 1;
        current = match link {
            _ if by_offset => with_query(first, &format!("offset={}", all.len() - usize::from(overlaps))),
            Some(query) => following(first, query),
            None if page["truncated"] == true || paging == Paging::CutAt(size) => return Err(cut_short(key).into()),
            None => return Ok(all),
        };
        if !visited.insert(current.clone()) {
            return Err(Error::unreadable(format!("the pages of {first} go in a circle")).into());
        }
    }
}

/// With no key, the reply is the list, and null stands for an empty one.
fn take_items(page: &mut Json, key: &str) -> Option<Vec<Json>> {
    match if key.is_empty() { page.take() } else { page.get_mut(key)?.take() } {
        Json::Null if key.is_empty() => Some(Vec::new()),
        Json::Array(found) => Some(found),
        _ => None,
    }
}

/// The query of the link to the next page. Its host and path are the service's own idea of them, which a proxy makes
/// wrong. The links of `volume_types` are in `volume_type_links`, so any such key counts.
fn next_link(page: &Json) -> Option<&str> {
    let lists = page.as_object()?.iter().filter(|(key, _)| key.ends_with("_links"));
    let linked = lists.flat_map(|(_, links)| items(links)).find(|link| link["rel"] == "next");
    let link = linked.and_then(|link| link["href"].as_str()).or(page["links"]["next"].as_str());
    Some(link.or(page["next"].as_str())?.split_once('?')?.1)
}

/// Only the link's place in the list is used, since Octavia and Ironic leave our filters out of it.
fn following(first: &str, link: &str) -> String {
    let place = link.split('&').filter(|pair| matches!(name_in(pair), "marker" | "limit")).join("&");
    if place.contains("marker=") { with_query(first, &place) } else { format!("{}?{link}", split(first).0) }
}

/// `target` with the pairs of `query`, in place of its own of the same names.
fn with_query(target: &str, query: &str) -> String {
    let (path, own) = split(target);
    let kept = own.split('&').filter(|pair| query.split('&').all(|new| name_in(new) != name_in(pair)));
    match kept.chain([query]).filter(|part| !part.is_empty()).join("&").as_str() {
        "" => path.to_owned(),
        query => format!("{path}?{query}"),
    }
}

fn split(target: &str) -> (&str, &str) {
    target.split_once('?').unwrap_or((target, ""))
}

fn name_in(pair: &str) -> &str {
    pair.split_once('=').map_or(pair, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use std::{cell::RefCell, future::ready};

    use futures::executor::block_on;
    use reqwest::{StatusCode, header::HeaderMap};
    use stackfleet_schemas::json;

    use super::*;

    const LINKED: Paging = Paging::Linked("");

    /// Walks `things?name=a`, where `serve` answers each query.
    fn walked(paging: Paging, serve: impl FnMut(&str) -> Result<Json>) -> std::result::Result<Vec<Json>, Stop> {
        let serve = RefCell::new(serve);
        block_on(walk("things?name=a", "things", paging, |target| ready(serve.borrow_mut()(split(&target).1))))
    }

    /// As Barbican pages, or without `linked` as Nova pages its server groups.
    fn at_offset(things: &[u32], query: &str, size: usize, linked: bool) -> Result<Json> {
        let offset = query.split_once("offset=").map_or(0, |(_, offset)| offset.parse().unwrap());
        let next = (linked && offset + size < things.len()).then(|| format!("/things?offset={}", offset + size));
        Ok(json!({"things": things.iter().skip(offset).take(size).collect_vec(), "next": next}))
    }

    #[test]
    fn every_services_link_is_followed_with_our_own_filters() {
        let previous = json!({"rel": "previous", "href": "http://inside/v2.0/things?marker=z"});
        let links = json!([previous, {"rel": "next", "href": "http://inside/v2.0/things?marker=b"}]);
        for first in [
            json!({"things": [1], "things_links": links}),
            json!({"things": [1], "thing_links": links}),
            json!({"things": [1], "links": {"next": "http://inside/v3/things?marker=b&name=a"}}),
            json!({"things": [1], "next": "/v2/things?sort_key=id&marker=b"}),
        ] {
            let last = json!({"things": [2], "things_links": [previous], "links": {"next": null}});
            let pages = json!({"name=a": first, "name=a&marker=b": last});
            assert_eq!(walked(LINKED, |query| Ok(pages[query].clone())).ok().unwrap(), [1, 2]);
        }
    }

    #[test]
    fn offsets_give_each_item_once_at_any_page_size() {
        for ((count, size), linked) in (0..8).cartesian_product(1..5).cartesian_product([false, true]) {
            let things = (0..count).collect_vec();
            let found =
                walked(if linked { LINKED } else { Paging::Offset }, |query| at_offset(&things, query, size, linked));
            assert_eq!(found.ok().unwrap(), things);
        }
    }

    #[test]
    fn a_delete_between_two_offsets_is_noticed() {
        let mut things = vec![1, 2, 3, 4, 5];
        let found = walked(LINKED, |query| {
            let page = at_offset(&things, query, 3, true);
            things.retain(|thing| *thing != 1);
            page
        });
        assert!(matches!(found, Err(Stop::Shifted(_))));
    }

    #[test]
    fn a_marker_that_is_gone_is_not_an_absent_list() {
        let gone = || Err(Error::reply("GET", StatusCode::NOT_FOUND, &HeaderMap::new(), b"{}"));
        let first = json!({"things": [1], "next": "?marker=1"});
        let found = walked(LINKED, |query| if query == "name=a" { Ok(first.clone()) } else { gone() });
        assert!(matches!(found, Err(Stop::Shifted(_))));
        assert!(matches!(walked(LINKED, |_| gone()), Err(Stop::Failed(error)) if error.is_absence()));
    }

    #[test]
    fn a_list_with_no_way_to_its_rest_is_not_believed() {
        let is_cut = |paging, page: Json| matches!(walked(paging, |_| Ok(page.clone())), Err(Stop::Failed(error)) if error.is_truncation());
        assert!(is_cut(LINKED, json!({"things": [1], "truncated": true})));
        assert!(is_cut(Paging::CutAt(2), json!({"things": [1, 2]})));
        assert!(!is_cut(Paging::CutAt(3), json!({"things": [1, 2]})));
        let deaf = json!({"things": [1, 2], "next": "?marker=2"});
        assert!(matches!(walked(LINKED, |_| Ok(deaf.clone())), Err(Stop::Stuck(2))));
    }
}
