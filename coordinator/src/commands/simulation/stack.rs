//! The real planner and executor, with a ledger in memory and a simulated cloud.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use stackfleet_agents::openstack::Tuning;
use stackfleet_schemas::{
    Api,
    event::{Event, Status},
    message::{Caller, Place},
};
use tokio_util::sync::CancellationToken;

use super::cloud::SimulatedCloud;
use crate::{
    commands::session::Session,
    execute::{Run, execute},
    ledger::{Ledger, Record, Writer, fingerprint::FingerprintKey, history::PastRun},
    link::Hands,
    observed::Cloud,
    plan::Plan,
};

#[async_trait]
impl Writer for Ledger {
    fn epoch(&self) -> u64 {
        0
    }

    fn lost(&self) -> CancellationToken {
        CancellationToken::new()
    }

    async fn commit(&mut self, records: Vec<Record>) -> anyhow::Result<()> {
        records.into_iter().for_each(|record| self.apply(record));
        Ok(())
    }

    async fn remember(&mut self, _: PastRun) -> anyhow::Result<()> {
        Ok(())
    }

    async fn release(self: Box<Self>) -> anyhow::Result<()> {
        Ok(())
    }
}

/// A stack with an empty ledger.
pub fn session(cloud: &SimulatedCloud) -> Session {
    let place = Place { cloud: "lab".into(), region: "RegionOne".into() };
    let caller = Caller {
        user: "user".into(),
        project: Some("project".into()),
        domain: "domain".into(),
        apis: [(place.region.clone(), Api::ALL.into())].into(),
        ..Caller::default()
    };
    Session {
        is_fleet: false,
        tuning: Tuning {
            parallelism: 8,
            request_timeout: Duration::ZERO,
            settle_time: Duration::ZERO,
            read_lag: Duration::ZERO,
        },
        ledger: Ledger::default(),
        hands: Hands::new(Arc::new(cloud.clone()), Cloud { place, caller }, ".".into()),
        key: FingerprintKey::from_text(""),
    }
}

/// Returns the changes that were not done.
pub async fn carry_out(session: &mut Session, plan: &Plan) -> Vec<String> {
    let Session { hands, key, ledger, tuning, .. } = session;
    let run = Run { stack: "s", plan, hands, key, parallelism: tuning.parallelism, stop: CancellationToken::new() };
    let (mut finished, mut undone) = (0, Vec::new());
    let mut note = |event| {
        if let Event::Finished { address, status, .. } = event {
            finished += 1;
            undone.extend((status != Status::Done).then(|| format!("{address}: {status:?}")));
        }
    };
    execute(run, ledger, Vec::new(), &mut note).await.unwrap();
    assert_eq!(finished, plan.changes.len());
    undone
}
