//! Which language a path is in. Terraform's folders often hold YAML of other kinds, such as playbooks.

use std::path::{Path, PathBuf};

use super::{data, expand::is_section, hcl};

/// The folder to read as HCL, if `path` is not a YAML config. `yaml` are the files that would make one.
pub fn hcl_folder<'p>(path: &'p Path, yaml: &[PathBuf]) -> Option<&'p Path> {
    if path.extension().is_some_and(|ending| ending == "tf" || ending == "tofu") && path.is_file() {
        return path.parent().map(|folder| if folder.as_os_str().is_empty() { Path::new(".") } else { folder });
    }
    let texts: Vec<String> = hcl::files(path).iter().map(|file| data::read_text(file).unwrap_or_default()).collect();
    let is_config = |file: &PathBuf| {
        let (name, text) =
            (file.file_name().unwrap_or_default().to_string_lossy(), data::read_text(file).unwrap_or_default());
        let mut keys = text.lines().filter_map(|line| Some(line.split_once(':')?.0.trim_matches(['"', '\'', '{'])));
        keys.any(|key| is_section(key) || key == "stack")
            && !text.starts_with("#cloud-config")
            && !texts.iter().any(|text| text.contains(&*name))
    };
    (!texts.is_empty() && !yaml.iter().any(is_config)).then_some(path)
}
