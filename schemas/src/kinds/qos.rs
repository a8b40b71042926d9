//! Neutron: quality of service.

use super::{name, neutron::tags, parent, project};
use crate::{
    Api::Neutron,
    Field, Kind,
    field::*,
    kind::{
        Shape::{self, *},
        Watch,
    },
};

pub fn kinds() -> Vec<Kind> {
    let direction = || choice("direction", &["egress", "ingress"]).create_only().default("egress");
    vec![
        policy(),
        rule(
            "bandwidth_limit_rule",
            ("qos/policies/{}/bandwidth_limit_rules", "bandwidth_limit_rules", Listed),
            [direction(), integer("max_kbps", 0).required(), integer("max_burst_kbps", 0).default(0)],
        ),
        rule(
            "minimum_bandwidth_rule",
            ("qos/policies/{}/minimum_bandwidth_rules", "minimum_bandwidth_rules", Listed),
            [direction(), integer("min_kbps", 0).required()],
        ),
        rule(
            "dscp_marking_rule",
            ("qos/policies/{}/dscp_marking_rules", "dscp_marking_rule", Single),
            [bounded("dscp_mark", 0, 56).required()],
        )
        .identity(&["qos_policy"]),
    ]
}

fn policy() -> Kind {
    Kind::new("qos_policy", Neutron)
        .rest("qos/policies", "policy", "policies")
        .section("qos_policies", Keyed)
        .fields([
            name(),
            project(),
            description(),
            flag("shared").default(false),
            flag("is_default").default(false),
            tags(),
            any("rules").computed(),
        ])
        .identity(&["project", "name"])
        .recreatable()
}

fn rule(
    name: &'static str,
    (path, section, shape): (&'static str, &'static str, Shape),
    fields: impl IntoIterator<Item = Field>,
) -> Kind {
    Kind::new(name, Neutron)
        .rest(path, name, "")
        .fields([parent("qos_policy", "qos_policy_id").cascades()])
        .fields(fields)
        .nested("qos_policy", section, shape)
        .identity(&["qos_policy", "direction"])
        .grant()
        .inside("qos_policy", "rules")
        .member_of("qos_policy", Watch::Always)
        .locks(&["qos_policy"])
}
