//! Identity providers, which Keystone leaves disabled unless told otherwise.

use stackfleet_schemas::{Json, Object};

use crate::driver::Driver;

pub struct IdentityProvider;

impl Driver for IdentityProvider {
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        if current.is_none() && wire["enabled"].is_null() {
            wire["enabled"] = true.into();
        }
    }
}
