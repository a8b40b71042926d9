//! Which microversion a request asks for.

use stackfleet_schemas::{Api, Json, Microversion, items};

use super::{Error, Request, Result, Service, catalog};

impl Service<'_> {
    /// The newest that the service has.
    pub async fn advertised_microversion(&self) -> Result<Microversion> {
        let mut root = self.url().await?;
        // Older catalogs put a project's ID after the version.
        if let Some(version) = root.path().split('/').position(catalog::is_version) {
            let segments = if self.api.traits().lists_versions { version } else { version + 1 };
            root.set_path(&root.path().split_inclusive('/').take(segments).collect::<String>());
        }
        let known = self.client.microversions.lock().await.entry(root.clone()).or_default().clone();
        let discover = async || {
            let document = self.send_to(root.clone(), &Request::get(""), None).await?;
            newest_in(&document).ok_or_else(|| Error::other(format!("{root} advertises no microversion")))
        };
        known.get_or_try_init(discover).await.copied()
    }

    /// The newest that we may use: Ironic's can be chosen.
    pub async fn newest_microversion(&self) -> Result<Microversion> {
        let advertised = self.advertised_microversion().await?;
        let option = |name| self.client.profile.of_api(self.api, name).filter(|_| self.api == Api::Ironic);
        match option("default_microversion").or(option("api_version")).and_then(Microversion::parse) {
            Some(chosen) if chosen > advertised => Err(self.too_old(chosen, advertised)),
            chosen => Ok(chosen.unwrap_or(advertised)),
        }
    }

    pub(super) async fn microversion_for(&self, request: &Request) -> Result<Option<Microversion>> {
        let Some(wanted) = self.microversion else { return Ok(None) };
        let advertised = self.advertised_microversion().await?;
        if request.at_least > advertised {
            return Err(self.too_old(request.at_least, advertised));
        }
        Ok(Some(wanted.min(self.newest_microversion().await?).max(request.at_least)))
    }

    fn too_old(&self, needed: Microversion, advertised: Microversion) -> Error {
        Error::other(format!("this needs {} microversion {needed}, and the cloud has {advertised}", self.api))
    }
}

fn newest_in(document: &Json) -> Option<Microversion> {
    let described = || items(&document["versions"]).iter().chain([&document["version"]]);
    let newest = |key: &str| {
        described().filter_map(|version| Microversion::parse(version[key].as_str()?.trim_start_matches('v'))).max()
    };
    newest("version").or_else(|| newest("id"))
}

#[cfg(test)]
mod tests {
    use stackfleet_schemas::json;

    use super::*;

    #[test]
    fn each_form_of_version_document_gives_its_newest() {
        for document in [
            json!({"version": {"id": "v2.1", "min_version": "2.1", "version": "2.27"}}),
            json!({"versions": [{"id": "v3.0", "version": ""}, {"id": "v2.0", "version": "2.27"}]}),
            json!({"versions": [{"id": "v2.0"}, {"id": "v2.27"}, {"id": "v2.9"}]}),
        ] {
            assert_eq!(newest_in(&document), Some(Microversion(2, 27)));
        }
        assert_eq!(newest_in(&json!({})), None);
    }
}
