//! Glance: images.

use super::{name, project};
use crate::{Api::Glance, Kind};

pub fn kinds() -> Vec<Kind> {
    vec![image()]
}

fn image() -> Kind {
    Kind::new("image", Glance)
        .rest("images", "", "images")
        .list_path("images?visibility=all")
        .fields([name(), project().wire("owner")])
        .identity(&["project", "name"])
}
