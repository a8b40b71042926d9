//! `plan --out FILE`, then `apply FILE`. The file holds the desired state and a digest of each change; the apply
//! plans again from it, and goes on only if it comes to the same changes.

use std::{
    collections::BTreeMap,
    fs,
    io::{Read, Write},
    mem::take,
    path::Path,
};

use anyhow::{Context, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use stackfleet_schemas::{
    Address, Name, json, message,
    secret::{Sealed, Secret},
};

use super::session::{Job, Session};
use crate::{
    cli::RunArgs,
    ledger::fingerprint::FingerprintKey,
    load::{Config, Origin},
    model::Desired,
    plan::{Options, Plan, Selection},
    settings::Settings,
};

const SIGNATURE: &str = "stackfleet plan ";
const FIRST_LINE: &str = concat!("stackfleet plan ", env!("CARGO_PKG_VERSION"), "\n");

#[derive(Serialize, Deserialize)]
struct SavedPlan {
    origin: Origin,
    /// Without its secret fields.
    desired: Desired,
    /// By the resource's position and the field's name.
    secrets: Vec<(usize, Name, Sealed)>,
    /// The outputs and the login, if either may hold a secret.
    rest: Option<Sealed>,
    options: Options,
    promise: Promise,
}

#[derive(Serialize, Deserialize)]
pub struct Promise {
    cloud_id: String,
    digests: BTreeMap<Address, String>,
}

impl Promise {
    fn of(plan: &Plan, session: &Session) -> Self {
        let digests =
            plan.changes.iter().map(|(address, change)| (address.clone(), change.digest.to_string())).collect();
        Self { cloud_id: session.hands.cloud.caller.cloud_id.clone(), digests }
    }

    pub fn check(&self, plan: &Plan, session: &Session) -> anyhow::Result<()> {
        let now = Self::of(plan, session);
        ensure!(now.cloud_id == self.cloud_id, "the saved plan was made for another cloud");
        let stale = self
            .digests
            .keys()
            .merge(now.digests.keys())
            .dedup()
            .filter(|address| self.digests.get(address) != now.digests.get(address));
        let stale = stale.take(10).join(", ");
        ensure!(
            stale.is_empty(),
            "the saved plan is stale, so nothing was changed; plan again. Changed since: {stale}"
        );
        Ok(())
    }
}

pub fn save(path: &Path, job: Job, plan: &Plan, session: &Session) -> anyhow::Result<()> {
    let Config { origin, mut desired, .. } = job.config;
    let recipient = session.key.seal_key().recipient();
    // An expression holds the variables that it uses, and a secret may be among them.
    let has_secrets = desired.needs_sealing();
    let mut secrets = Vec::new();
    for (position, resource) in desired.resources.iter_mut().enumerate() {
        for (name, term) in
            resource.fields.extract_if(|_, term| term.is_secret() || (has_secrets && !term.attributes().is_empty()))
        {
            secrets.push((position, name, recipient.seal(&Secret::new(serde_json::to_value(term)?))?));
        }
    }
    let rest = has_secrets.then(|| json!((take(&mut desired.outputs), take(&mut desired.login))));
    let rest = rest.map(|rest| recipient.seal(&Secret::new(rest))).transpose()?;
    let selection = Selection::Exactly(plan.changes.keys().chain(plan.records.keys()).cloned().collect());
    let saved = SavedPlan {
        origin,
        desired,
        secrets,
        rest,
        options: Options { selection, ..job.options },
        promise: Promise::of(plan, session),
    };
    ensure!(
        !path.exists() || is_saved_plan(path) || fs::metadata(path)?.len() == 0,
        "{} exists and is not a saved plan",
        path.display()
    );
    let write = || {
        fs::File::create(path)?
            .write_all(&[FIRST_LINE.as_bytes(), &message::encode(&saved)?].concat())
            .map_err(anyhow::Error::from)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn is_saved_plan(path: &Path) -> bool {
    let mut start = [0; SIGNATURE.len()];
    path.is_file()
        && fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == SIGNATURE.as_bytes()
}

/// `None` if the path is not a saved plan.
pub fn open(args: &RunArgs, settings: &Settings) -> anyhow::Result<Option<(Job, Promise)>> {
    let path = &args.config.path;
    if !is_saved_plan(path) {
        return Ok(None);
    }
    let variables = &args.config.variables;
    ensure!(
        args.target.is_empty()
            && variables.values.is_empty()
            && variables.files.is_empty()
            && args.refresh
            && !args.rekey,
        "a saved plan takes no --target, --var, --var-file, --refresh or --rekey; give those to `plan`"
    );
    let bytes = fs::read(path)?;
    let body = bytes
        .strip_prefix(FIRST_LINE.as_bytes())
        .context("the plan was saved by another version of stackfleet; plan again")?;
    let SavedPlan { origin, mut desired, secrets, rest, options, promise } =
        message::decode(body).with_context(|| format!("{} is damaged", path.display()))?;

    let key_file = &settings.fingerprint_key_file;
    let key = FingerprintKey::load(key_file, false)?.seal_key();
    let open = |sealed: &Sealed| {
        key.open(sealed).ok().with_context(|| {
            format!("the plan's secrets were sealed with a fingerprint key that is not at {}", key_file.display())
        })
    };
    if let Some(rest) = rest {
        (desired.outputs, desired.login) = serde_json::from_value(open(&rest)?.expose().clone())?;
    }
    for (position, name, sealed) in secrets {
        let secret = open(&sealed)?;
        let resource = desired.resources.get_mut(position).with_context(|| format!("{} is damaged", path.display()))?;
        resource.fields.insert(name, serde_json::from_value(secret.expose().clone())?);
    }
    Ok(Some((Job { config: Config::saved(origin, desired), options }, promise)))
}
