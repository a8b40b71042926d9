//! Which stack a folder of `.tf` files is. Terraform tells states apart by backend and workspace; we have one name.

use std::{env, fs, path::Path, rc::Rc};

use super::{
    error::{Result, bail},
    module::Module,
    source::Named,
};
use crate::load::{LONGEST_STACK_NAME, Origin};

/// A local value, since Terraform accepts any of those.
const NAME: &str = "stackfleet_stack";
pub const DEFAULT_WORKSPACE: &str = "default";

/// The one that Terraform would use in `folder`, if one has been selected.
pub fn workspace(folder: &Path) -> Option<String> {
    let selected = [env::var("TF_WORKSPACE").ok(), fs::read_to_string(folder.join(".terraform/environment")).ok()];
    selected.into_iter().flatten().map(|name| name.trim().to_owned()).find(|name| !name.is_empty())
}

/// `origin`, with the name that the config and the workspace give it.
pub fn named(root: &Rc<Module>, mut origin: Origin) -> Result<Origin> {
    let path = ["local", NAME].map(str::to_owned);
    if let Some(named @ Named::Local(local)) = root.source.named.get(path.as_slice()) {
        let value = root.value(&path)?;
        let marks = value.all_marks();
        let name = value.text().filter(|name| (1..=LONGEST_STACK_NAME).contains(&name.len()));
        let Some(name) = name.filter(|_| !marks.secret && marks.needs.is_empty()) else {
            bail!(named.span() => "`{NAME}` takes a name of up to {LONGEST_STACK_NAME} bytes that is not sensitive and reads no resource")
        };
        origin = Origin { stack: name, is_named: true, varies: local.syntax.value.as_str().is_none(), ..origin };
    }
    if let Some(workspace) = &root.run.workspace {
        origin.varies = true;
        if workspace != DEFAULT_WORKSPACE {
            origin.stack = format!("{}.{workspace}", origin.stack);
        }
    }
    Ok(origin)
}
