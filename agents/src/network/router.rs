//! A router's gateway, which Neutron replaces whole.

use stackfleet_schemas::{Json, Object, json};

use crate::driver::Driver;

pub struct Router;

impl Driver for Router {
    fn sending(&self, wire: &mut Json, current: Option<&Object>) {
        let (Some(Json::Object(gateway)), Some(current)) = (wire.get_mut("external_gateway_info"), current) else {
            return;
        };
        let no_network =
            gateway.entry("network_id").or_insert_with(|| current.get("external_network").clone()).is_null();
        if no_network || gateway.get("external_fixed_ips") == Some(&json!([])) {
            gateway.clear();
        } else if *current.get("enable_snat") == false {
            // Left out, it would return to its default. It is not sent otherwise: default policy lets only admins.
            gateway.entry("enable_snat").or_insert(false.into());
        }
    }
}
