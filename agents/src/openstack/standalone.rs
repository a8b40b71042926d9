//! Ironic and Inspector without Keystone: with no credentials at all, or with HTTP basic.

use stackfleet_schemas::Api;

use super::{Error, Profile, Result};

/// How a request shows who sends it.
pub enum Proof<'p> {
    Token,
    Nothing,
    Basic(&'p str, &'p str),
}

fn needs_no_keystone(auth_type: &str) -> bool {
    matches!(auth_type, "none" | "noauth" | "http_basic")
}

impl Profile {
    /// `option` as it is set for one service, as in `baremetal_endpoint_override`.
    pub fn of_api(&self, api: Api, option: &str) -> Option<&str> {
        api.traits().types.iter().find_map(|each| self.get(&format!("{}_{option}", each.replace('-', "_"))))
    }

    /// Whether the cloud has no Keystone.
    pub fn is_standalone(&self) -> bool {
        self.get("auth_type").is_some_and(needs_no_keystone)
    }

    /// Where `api` is, whatever the catalog says.
    pub(super) fn address_of(&self, api: Api) -> Option<&str> {
        let only_service = self.get("endpoint").filter(|_| api == Api::Ironic && self.is_standalone());
        self.of_api(api, "endpoint_override").or(only_service)
    }

    pub(super) fn proof(&self, api: Api) -> Result<Proof<'_>> {
        // The cloud's own password is Keystone's, if there is one, and goes nowhere else.
        let option = |name| self.of_api(api, name).or(self.get(name).filter(|_| self.is_standalone()));
        match option("auth_type").filter(|auth_type| needs_no_keystone(auth_type)) {
            None => Ok(Proof::Token),
            Some("http_basic") => match option("username").zip(option("password")) {
                Some((user, password)) => Ok(Proof::Basic(user, password)),
                None => Err(Error::other(format!("cloud `{}` has no username and password for {api}", self.name))),
            },
            Some(_) => Ok(Proof::Nothing),
        }
    }
}
