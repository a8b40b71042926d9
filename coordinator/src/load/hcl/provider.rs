//! `provider` blocks: one way to log in for the whole config, and a region for each alias.

use std::{collections::BTreeMap, rc::Rc};

use hcl_edit::expr::{Expression, ObjectKey};

use super::{
    error::{Error, Result, bail, ensure},
    module::Module,
    resource::arguments,
    source::{self, Declaration},
    value::Value,
};
use crate::{diagnostic::Diagnostic, model::Login};

/// They log in to Keystone.
pub const KEYSTONE: [&str; 2] = ["openstack", "pcd"];
const META_ARGUMENTS: [&str; 2] = ["alias", "version"];
/// They have nothing to configure.
const LOCAL: [&str; 5] = ["local", "null", "random", "template", "time"];

/// Arguments that clouds.yaml has under the same name.
#[rustfmt::skip]
const OPTIONS: [&str; 20] = [
    "application_credential_id", "application_credential_name", "application_credential_secret", "auth_url", "cert",
    "default_domain", "domain_id", "domain_name", "insecure", "key", "password", "project_domain_id",
    "project_domain_name", "system_scope", "token", "user_domain_id", "user_domain_name", "user_id", "cloud", "region",
];
const RENAMED: [(&str, &str); 5] = [
    ("user_name", "username"),
    ("tenant_id", "project_id"),
    ("tenant_name", "project_name"),
    ("cacert_file", "cacert"),
    ("endpoint_type", "interface"),
];
/// They tune the provider's own client.
const INERT: [&str; 6] =
    ["allow_reauth", "delayed_auth", "disable_no_cache_header", "enable_logging", "max_retries", "use_octavia"];
const IRONIC: [(&str, &str); 9] = [
    ("microversion", "baremetal_api_version"),
    ("timeout", "baremetal_wait_timeout"),
    ("auth_strategy", "baremetal_auth_type"),
    ("url", "baremetal_endpoint_override"),
    ("inspector", "baremetal_introspection_endpoint_override"),
    ("ironic_username", "baremetal_username"),
    ("ironic_password", "baremetal_password"),
    ("inspector_username", "baremetal_introspection_username"),
    ("inspector_password", "baremetal_introspection_password"),
];

type Options = BTreeMap<String, String>;

fn name_of(block: &Declaration) -> String {
    let alias = block.argument("alias").and_then(Expression::as_str);
    block.syntax.labels.iter().map(|label| label.as_str()).chain(alias).collect::<Vec<_>>().join(".")
}

/// `openstack.other`, as `provider` and `providers` write it.
pub fn reference(expression: &Expression) -> String {
    expression.to_string().trim().trim_matches('"').to_owned()
}

/// A `provider` block, and the module that it is in.
pub struct Configured<'m>(&'m Rc<Module>, &'m Declaration);

impl Configured<'_> {
    /// Its region is the run's.
    fn is_default(&self) -> bool {
        self.0.call().is_none() && self.1.argument("alias").is_none()
    }

    /// Where that may differ from the run's.
    pub fn region(&self) -> Result<Option<Value>> {
        let region = self.1.argument("region").filter(|_| !self.is_default());
        region.map(|region| self.0.scope(self.1.file).settled(region, "a region")).transpose()
    }
}

/// An empty block in a called module only says that the caller passes that provider.
fn configured(module: &Rc<Module>) -> impl Iterator<Item = Configured<'_>> {
    let is_empty =
        |block: &Declaration| block.syntax.body.iter().all(|it| META_ARGUMENTS.contains(&source::name_of(it).as_str()));
    let blocks = module.source.blocks("provider").filter(move |block| module.call().is_none() || !is_empty(block));
    blocks.map(move |block| Configured(module, block))
}

/// The block that the provider `name` stands for in `module`.
pub fn block<'m>(module: &'m Rc<Module>, name: &str) -> Result<Option<Configured<'m>>> {
    if let Some(own) = configured(module).find(|each| name_of(each.1) == name) {
        return Ok(Some(own));
    }
    let passed = module.call().and_then(|call| call.block.argument("providers")?.as_object()).and_then(|providers| {
        let is_it = |key: &ObjectKey| match key {
            ObjectKey::Ident(key) => key.as_str() == name,
            ObjectKey::Expression(key) => reference(key) == name,
        };
        providers.iter().find(|(key, _)| is_it(key)).map(|(_, value)| reference(value.expr()))
    });
    ensure!(passed.is_some() || !name.contains('.'), "there is no provider `{name}`");
    module.call().map_or(Ok(None), |call| block(&call.parent, passed.as_deref().unwrap_or(name)))
}

pub fn login(modules: &[Rc<Module>]) -> Result<Login> {
    let mut login = Login::default();
    let mut first: BTreeMap<bool, (Options, &Declaration)> = BTreeMap::new();
    for each @ Configured(module, block) in modules.iter().flat_map(configured) {
        let provider = block.syntax.labels[0].as_str();
        if LOCAL.contains(&provider) {
            block.allow_only(&block.syntax.body, &META_ARGUMENTS)?;
            continue;
        }
        let is_known = KEYSTONE.contains(&provider) || provider == "ironic";
        ensure!(is_known, block.header() => "the provider `{provider}` is not supported");
        let mut options = options(module, block, provider == "ironic")?;
        if let Some(region) = options.remove("region").filter(|_| each.is_default()) {
            let agrees = login.region.as_ref().is_none_or(|other| *other == region);
            ensure!(agrees, block.header() => "another provider block sets the run's region; give this one an `alias`");
            login.region = Some(region);
        }
        let (earlier, other) = first.entry(provider == "ironic").or_insert_with(|| (options.clone(), block));
        if *earlier != options {
            let error =
                Diagnostic::new(block.header(), "a config logs in once, so its providers may differ only in `region`");
            return Err(error.also(other.header(), "the other one").into());
        }
    }
    if let Some((_, block)) = first.get(&false).filter(|(options, _)| !options.is_empty())
        && let Some(user) = modules[0].run.unconfigured.get()
    {
        let error =
            Diagnostic::new(user, "a config logs in once, and this block's provider would log in by the environment");
        let help = "give the block `provider`, or add a `provider` block without `alias` that logs in the same way";
        return Err(error.also(block.header(), "the config's login").help(help).into());
    }
    login.options = first.into_values().flat_map(|(options, _)| options).collect();
    login.cloud = login.options.remove("cloud");
    Ok(login)
}

/// The block's arguments, by their names in clouds.yaml.
fn options(module: &Rc<Module>, block: &Declaration, is_ironic: bool) -> Result<Options> {
    let (same, renamed) = if is_ironic { (&[][..], &IRONIC[..]) } else { (&OPTIONS[..], &RENAMED[..]) };
    let mut options = Options::new();
    for (name, argument) in arguments(&module.scope(block.file), block, &block.syntax.body, &META_ARGUMENTS)? {
        let text =
            |value: &Value| value.text().ok_or_else(|| Error::from(value.mismatch("a string")).at(argument.span));
        let own = renamed.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours);
        match own.or(same.iter().copied().find(|each| *each == name)) {
            Some("system_scope") if !argument.value.flag()? => {}
            Some(option) => drop(options.insert(option.to_owned(), text(&argument.value)?)),
            None if name == "endpoint_overrides" => {
                for (service, url) in argument.value.entries().map_err(|error| error.at(argument.span))? {
                    options.insert(format!("{}_endpoint_override", service.replace('-', "_")), text(&url)?);
                }
            }
            None if INERT.contains(&name.as_str()) => {
                module.run.notices.borrow_mut().insert((argument.span, format!("`{name}` has no effect")));
            }
            None => bail!(argument.span => "this provider has no argument `{name}` that is supported"),
        }
    }
    options.retain(|_, value| !value.is_empty());
    if is_ironic {
        // This provider never goes through Keystone.
        let strategy = options.remove("baremetal_auth_type").filter(|it| it != "noauth").unwrap_or("none".to_owned());
        let inspector =
            options.contains_key("baremetal_introspection_endpoint_override").then_some("baremetal_introspection");
        options.extend(
            ["baremetal"].into_iter().chain(inspector).map(|api| (format!("{api}_auth_type"), strategy.clone())),
        );
    }
    Ok(options)
}
