//! Finding a service's address.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use stackfleet_schemas::Api;
use url::Url;

use super::{Error, Profile, Result};

/// The region of endpoints that name none.
const NO_REGION: &str = "";

#[derive(Default, Deserialize)]
pub struct Catalog(Vec<Listing>);

#[derive(Deserialize)]
struct Listing {
    #[serde(default)]
    id: String,
    r#type: String,
    #[serde(default)]
    endpoints: Vec<Endpoint>,
}

#[derive(Deserialize)]
struct Endpoint {
    interface: String,
    region_id: Option<String>,
    url: String,
}

impl Catalog {
    pub fn keystone_id(&self) -> Option<&str> {
        self.0.iter().find(|listing| listing.r#type == "identity").map(|listing| listing.id.as_str())
    }

    /// The APIs that `profile` can reach, by region.
    pub fn apis(&self, profile: &Profile) -> BTreeMap<String, BTreeSet<Api>> {
        let named = self.0.iter().flat_map(|listing| &listing.endpoints).filter_map(|each| each.region_id.as_deref());
        let mut regions: BTreeSet<&str> = named.collect();
        if regions.is_empty() {
            regions.insert(profile.get("region_name").unwrap_or(NO_REGION));
        }
        let offered = |region| Api::ALL.into_iter().filter(|api| self.url(profile, *api, region).is_ok()).collect();
        regions.into_iter().map(|region| (region.to_owned(), offered(region))).collect()
    }

    /// Where `api`'s paths start. It ends with a slash.
    pub fn url(&self, profile: &Profile, api: Api, region: &str) -> Result<Url> {
        let interface = profile.of_api(api, "interface").or(profile.first(&["interface", "endpoint_type"]));
        self.url_at(profile, api, region, interface.unwrap_or("public").trim_end_matches("URL"))
    }

    pub fn url_at(&self, profile: &Profile, api: Api, region: &str, interface: &str) -> Result<Url> {
        let types = api.traits().types;
        let listed = |r#type: &&str| {
            let endpoints =
                self.0.iter().filter(|listing| listing.r#type == *r#type).flat_map(|listing| &listing.endpoints);
            let mut offered = endpoints.filter(|each| each.interface == interface);
            offered.find(|each| each.region_id.as_deref().is_none_or(|id| id == region)).map(|each| each.url.as_str())
        };
        // One Keystone serves every region, and is often listed in only one.
        let login = || profile.get("auth_url").filter(|_| api == Api::Keystone);
        match profile.address_of(api).or_else(|| types.iter().find_map(listed)).or_else(login) {
            Some(address) => versioned(address, api),
            None => Err(Error::other(format!(
                "the catalog has no {interface} endpoint for {api} in region {region}; set `interface` or \
                 `region_name` in clouds.yaml to one that it has"
            ))),
        }
    }
}

pub fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|number| number.split('.').all(|part| part.parse::<u8>().is_ok()))
}

/// Catalogs list some endpoints with their version and some without.
pub fn versioned(address: &str, api: Api) -> Result<Url> {
    let mut url = Url::parse(address).map_err(|error| Error::other(format!("{api}'s address `{address}`: {error}")))?;
    let path = url.path().trim_end_matches('/');
    // We need both of resmgr's versions, whichever is listed.
    let path = path.strip_suffix("/v1").filter(|_| api == Api::Resmgr).unwrap_or(path);
    let path =
        if path.split('/').any(is_version) { format!("{path}/") } else { format!("{path}/{}/", api.traits().version) };
    url.set_path(&path);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    fn url(options: &str, api: Api, region: &str) -> Result<String> {
        let endpoint = |interface, region, url| json!({"interface": interface, "region_id": region, "url": url});
        let catalog: Catalog = serde_json::from_value(json!([
            {"type": "volumev3", "endpoints": [endpoint("public", "one", "https://cloud.test/volume/v3/abc")]},
            {"type": "network", "endpoints": [
                endpoint("public", "one", "https://cloud.test/networking/"),
                endpoint("internal", "one", "http://inside.test:9696"),
                endpoint("public", "two", "https://two.test/v2.0"),
            ]},
        ]))
        .unwrap();
        catalog.url(&Profile::from_yaml(options), api, region).map(String::from)
    }

    #[test]
    fn endpoints_are_chosen_by_alias_region_interface_and_override() {
        assert_eq!(url("{}", Api::Cinder, "one").unwrap(), "https://cloud.test/volume/v3/abc/");
        assert_eq!(url("{}", Api::Neutron, "one").unwrap(), "https://cloud.test/networking/v2.0/");
        assert_eq!(url("{}", Api::Neutron, "two").unwrap(), "https://two.test/v2.0/");
        assert_eq!(url("interface: internalURL", Api::Neutron, "one").unwrap(), "http://inside.test:9696/v2.0/");
        assert_eq!(
            url("compute_endpoint_override: http://n.test/c", Api::Nova, "one").unwrap(),
            "http://n.test/c/v2.1/"
        );
        assert!(url("{}", Api::Cinder, "two").unwrap_err().message.contains("Cinder in region two"));
    }
}
