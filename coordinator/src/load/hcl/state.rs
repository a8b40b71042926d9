//! The `terraform` block, and signs that Terraform already manages what the config declares.

use std::{fs, path::Path};

use stackfleet_schemas::{Json, items};

use super::{Run, error::Result, source::Source};

/// Where Terraform's state of this config is, if it may have any.
pub fn find(run: &Run, root: &Source) -> Result<Option<String>> {
    let mut backend = None;
    for block in root.blocks("terraform") {
        // Versions and providers say what Terraform is to download, and we download nothing.
        block.allow_only(&block.syntax.body, &["required_version", "required_providers", "backend", "cloud"])?;
        let remote = block.syntax.body.blocks().find(|inner| !inner.has_ident("required_providers"));
        let place = remote.map(|remote| run.sources.borrow().place(block.span(&remote.ident)));
        backend = backend.or(place.map(|place| format!("the backend at {place}")));
    }
    let workspaces = fs::read_dir(run.path.join("terraform.tfstate.d")).into_iter().flatten().flatten();
    let folders = [run.path.clone()].into_iter().chain(workspaces.map(|entry| entry.path()));
    let file = folders.map(|folder| folder.join("terraform.tfstate")).find(|path| may_hold_resources(path));
    Ok(file.map(|path| path.display().to_string()).or(backend))
}

/// After `terraform destroy` it holds none. One that is encrypted or damaged may.
fn may_hold_resources(path: &Path) -> bool {
    let is_empty = |bytes: Vec<u8>| {
        let state: Json = serde_json::from_slice(&bytes).unwrap_or_default();
        bytes.is_empty() || state.get("resources").is_some_and(|resources| items(resources).is_empty())
    };
    path.exists() && !fs::read(path).is_ok_and(is_empty)
}
