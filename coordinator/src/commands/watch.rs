//! `watch`: check a stack on an interval and on a trigger, and with `--repair` mend what has drifted.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, ensure};
use stackfleet_agents::{
    fleet::{Nats, supervised},
    telemetry::Announcer,
};
use stackfleet_schemas::Address;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::{
    apply::carry_out,
    loading,
    session::{Job, Session, holding},
};
use crate::{
    Exit,
    cli::WatchArgs,
    execute, load,
    plan::{Options, Selection},
    settings::Settings,
    telemetry::prometheus,
    watch::{self, Backoff, DriftLog, Findings, Suspects, Triggers},
};

/// The first trigger of a burst waits this long for the rest.
const GATHERING: Duration = Duration::from_millis(100);
/// A pass is followed by a rest of its own length, up to this, so that a storm of triggers cannot occupy the cloud.
const LONGEST_REST: Duration = Duration::from_secs(10);
/// After a failure the next full check comes this soon, unless the interval is shorter.
const RETRY: Duration = Duration::from_secs(30);

struct Watcher<'a> {
    args: &'a WatchArgs,
    settings: &'a Settings,
    stack: String,
    log: DriftLog,
    backoff: Backoff,
    stop: CancellationToken,
}

pub async fn watch(args: &WatchArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let stack = super::load_nonempty(&args.config)?.origin.stack;
    let client = match settings.nats() {
        Some(options) => Some(Nats::connect(&options).await?.client),
        None => None,
    };
    let triggers = Triggers::listen(client.as_ref(), &stack).await?;
    let log = DriftLog::new(Announcer::new(client.as_ref()), &stack, args.interval);
    prometheus::serve(settings.metrics_listen).await?;
    let stop = super::stop_signal()?;
    tracing::info!(stack, interval = %humantime::format_duration(args.interval), repair = args.repair, "watching");

    let mut watcher = Watcher { args, settings, stack, log, backoff: Backoff::default(), stop: stop.clone() };
    supervised(&stop, watcher.run(&triggers)).await;
    watcher.log.close().await;
    Ok(Exit::Success)
}

impl Watcher<'_> {
    async fn run(&mut self, triggers: &Triggers) {
        let (mut due, mut rested) = (Instant::now(), Instant::now());
        loop {
            tokio::select! {
                biased;
                () = self.stop.cancelled() => return,
                () = sleep_until(due) => {}
                () = async { sleep_until(rested).await; triggers.arrival().await; sleep(GATHERING).await } => {}
            }
            let (began, asked) = (Instant::now(), triggers.take());
            let Some(suspects) = (began >= due).then_some(Suspects::All).or(asked) else { continue };
            let succeeded = self.pass(&suspects).await;
            let now = Instant::now();
            if suspects == Suspects::All {
                due = now + self.args.interval;
            }
            if !succeeded {
                due = due.min(now + RETRY);
            }
            rested = now + (now - began).min(LONGEST_REST);
        }
    }

    /// Returns whether it succeeded.
    #[tracing::instrument(skip_all, fields(stack = self.stack))]
    async fn pass(&mut self, suspects: &Suspects) -> bool {
        let work = async {
            // Reading can stop anywhere; a repair finishes the tasks that it has begun.
            let Some((mut job, found)) =
                self.stop.run_until_cancelled(self.check(suspects)).await.transpose()?.flatten()
            else {
                return Ok(());
            };
            let mendable: BTreeSet<Address> =
                found.iter().filter(|(_, finding)| finding.is_mendable()).map(|(address, _)| address.clone()).collect();
            self.log.checked(&job.options.selection, found);
            if self.args.repair && !mendable.is_empty() {
                job.options = Options { selection: Selection::Exactly(mendable), ..Options::default() };
                self.repair(&job).await?;
            }
            anyhow::Ok(())
        };
        work.await.inspect_err(|error| self.log.failed(error)).is_ok()
    }

    /// Takes no lease, so that a stack without drift is always free for an apply. `None` if no suspect is the stack's.
    async fn check(&self, suspects: &Suspects) -> anyhow::Result<Option<(Job, Findings)>> {
        let files = &self.args.config;
        let config = loading::completed(load::load(&files.path, &files.variables)?, files, self.settings).await?;
        let (was, is) = (&self.stack, &config.origin.stack);
        ensure!(was == is, "the config is now of the stack `{is}`, not `{was}`; restart the watch");
        let mut job = Job { config, options: Options::default() };
        let session = Session::look(self.settings, &job, false).await?;
        let header = session
            .ledger
            .binding()
            .with_context(|| format!("the stack `{was}` has no ledger here; apply it first"))?;
        let applied = header.file.as_deref().unwrap_or("its whole folder");
        ensure!(header.file == job.config.origin.file, "the stack `{was}` was applied from {applied}; watch that");

        let Some(selection) = suspects.selection(&job.config.desired, &session.ledger) else {
            tracing::info!("a trigger names nothing of this stack");
            return Ok(None);
        };
        job.options = Options { skip_refresh: *suspects != Suspects::All, selection, ..Options::default() };
        let plan = session.plan(&job).await?;
        let found = watch::findings(&plan, &watch::holds(&plan, &self.backoff));
        Ok(Some((job, found)))
    }

    /// Plans afresh under the lease, since an apply may have come after the check.
    async fn repair(&mut self, job: &Job) -> anyhow::Result<()> {
        let Self { settings, log, backoff, stop, .. } = self;
        holding(settings, &job.config.origin, async |backend, ledger, writer| {
            let session = Session::start(settings, backend, job, ledger, false).await?;
            let plan = super::settling::settled_plan(&session, job, writer).await?;
            let holds = watch::holds(&plan, backoff);
            let plan = watch::hold_back(plan, &holds, &session.ledger);
            if plan.steps.is_empty() || stop.is_cancelled() {
                return Ok(());
            }
            execute::check(&plan, &session.hands)?;
            let repaired: BTreeSet<Address> =
                plan.changes.values().filter_map(|each| each.drifted_from.clone()).collect();
            backoff.note_repairs(repaired, Instant::now());
            log.count_repairs(1);

            let (outcome, result) = carry_out("repair", &session, job, &plan, writer, stop.clone()).await;
            outcome.done().for_each(|address| log.mended(address));
            log.measure();
            result?;
            ensure!(outcome.succeeded() || stop.is_cancelled(), "a repair did not succeed");
            Ok(())
        })
        .await
    }
}
