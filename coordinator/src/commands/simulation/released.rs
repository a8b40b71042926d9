//! The stacks in `tests/released`, as past releases left them. When these fail, write a migration.

use std::{
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;

use super::{cloud::SimulatedCloud, stack};
use crate::{
    commands::session::Job,
    ledger::{Store, file::FileStore, fingerprint::FingerprintKey},
    load::{self, Variables},
    plan::Options,
};

fn releases() -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released")).unwrap();
    let releases =
        entries.map(|entry| entry.unwrap().path()).filter(|it| it.join("fleet.jsonl").exists()).collect_vec();
    assert!(!releases.is_empty());
    releases
}

/// The cloud is empty, so an entry whose address, digest or fingerprint is now worked out differently shows as a create.
#[tokio::test]
async fn a_released_ledger_still_vouches_for_its_config() {
    for (release, name) in releases().iter().cartesian_product(["settled", "terraform"]) {
        let folder = release.join(name);
        let config = load::load(&folder, &Variables::default()).unwrap();
        let mut session = stack::session(&SimulatedCloud::new(0));
        session.ledger = FileStore { folder }.read(name).await.unwrap();
        session.key = FingerprintKey::load(&release.join("fingerprint.key"), false).unwrap();
        let job = Job { config, options: Options { skip_refresh: true, ..Options::default() } };
        let plan = session.plan(&job).await.unwrap();
        assert_eq!(plan.changes.keys().join(", "), "", "{}", release.display());
        assert_eq!(plan.unchanged, session.ledger.entries.len());
    }
}
