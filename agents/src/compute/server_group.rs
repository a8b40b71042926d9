//! Server groups, whose project Nova takes from the token.

use stackfleet_schemas::{Json, Object};

use crate::driver::{Driver, wire};

pub struct ServerGroup;

impl Driver for ServerGroup {
    fn sending(&self, wire: &mut Json, _: Option<&Object>) {
        wire::take(wire, "project_id");
    }
}
