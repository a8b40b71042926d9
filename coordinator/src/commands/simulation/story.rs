//! One stack's life: a config is edited and applied several times, among strangers and failures, and then destroyed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
    sync::MutexGuard,
};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use stackfleet_schemas::{KindRef, event::Action, kind::Nature};

use super::{
    cloud::{Fuse, Key, NATIVES, Refusal, SimulatedCloud, State},
    configs::{self, Config},
    dice::{Dice, Throw},
    properties, stack,
};
use crate::{
    commands::session::{Job, Session},
    load::tests::load_files,
    plan::{Options, Plan, Selection},
};

const EDITS: u64 = 4;

/// What a random config may rightly be refused for.
const REFUSALS: [&str; 15] = [
    "which is never replaced",
    "would duplicate",
    "cannot shrink",
    "have no role on the project",
    "which this plan deletes",
    "has the key, name or ID",
    "cannot be in something that this plan creates",
    "which this plan renames",
    // Whatever is said about a secret's line.
    "in or after a secret",
    " matches ",
    " objects are a ",
    "are the same",
    "describe the same",
    "cannot both have",
    "in one network twice",
];

/// How often each thing happened, to show that the stories are not idle.
#[derive(Default)]
pub struct Tally {
    pub events: BTreeMap<String, usize>,
    pub kinds: BTreeSet<KindRef>,
}

impl Tally {
    fn note(&mut self, event: impl ToString) {
        *self.events.entry(event.to_string()).or_default() += 1;
    }
}

pub struct Story<'a> {
    dice: &'a Dice,
    tally: &'a mut Tally,
    cloud: SimulatedCloud,
    session: Session,
    pub diary: String,
}

/// How a run ended.
enum End {
    Refused,
    Done,
    /// With what the cloud refused.
    Incomplete(Vec<Refusal>),
}

fn job(config: &Config, order: u64, options: &Options) -> Result<Job> {
    let files = config.files(order);
    let files = files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect_vec();
    Ok(Job { config: load_files(&files, &[]).map_err(anyhow::Error::msg)?, options: options.clone() })
}

impl<'a> Story<'a> {
    pub fn new(dice: &'a Dice, tally: &'a mut Tally) -> Self {
        let cloud = SimulatedCloud::new(dice.seed);
        Self { dice, tally, session: stack::session(&cloud), cloud, diary: String::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.cloud.0.lock().unwrap()
    }

    pub async fn tell(&mut self) -> Result<()> {
        let plot = Throw { dice: self.dice, edits: 0 };
        let theme = configs::theme(plot);
        for edits in 0..EDITS {
            let happens = |event: &str, odds| plot.one_in(&format!("{event} {edits}"), odds);
            if !happens("edit", 2) && !happens("edit after all", 2) {
                continue;
            }
            if happens("visit", if edits == 0 { 2 } else { 6 }) {
                self.visit(Throw { edits: edits + 1, ..plot }, &theme).await?;
            }
            let config = Config::new(Throw { edits, ..plot }, &theme, &self.state());
            write!(self.diary, "the config becomes\n{config}")?;
            let options =
                Options { skip_refresh: happens("trust", 3) && !self.state().has_drifted, ..Options::default() };
            if happens("target", 5)
                && let Some(target) = plot.pick(&format!("the target {edits}"), &config.addresses())
            {
                writeln!(self.diary, "  with --target {target}")?;
                self.apply(
                    &config,
                    &Options { selection: Selection::Under(vec![(*target).clone()]), ..options.clone() },
                )
                .await?;
            }
            if happens("fuse", 3) {
                let fuse =
                    Fuse { writes_left: plot.roll(&format!("writes {edits}"), 8), takes_effect: happens("loss", 2) };
                writeln!(self.diary, "  with {fuse:?}")?;
                self.state().fuse = Some(fuse);
                self.apply(&config, &options).await?;
                self.state().fuse = None;
                if happens("give up", 2) {
                    continue;
                }
            }
            self.converge(&config, &options).await?;
        }
        self.destroy().await
    }

    /// Someone else applies a like config. That leaves objects to adopt, bystanders, strangers in ours, and drift.
    async fn visit(&mut self, throw: Throw<'_>, theme: &[KindRef]) -> Result<()> {
        let config = Config::new(throw, theme, &self.state());
        let mut visitor = stack::session(&self.cloud);
        let Ok(job) = job(&config, 0, &Options::default()) else { return Ok(()) };
        let Ok(plan) = visitor.plan(&job).await else { return Ok(()) };
        write!(self.diary, "someone else applies\n{config}")?;
        self.state().is_visited = true;
        stack::carry_out(&mut visitor, &plan).await;
        self.state().is_visited = false;
        self.state().has_drifted |= !self.session.ledger.entries.is_empty();
        self.tally.note("visit");
        Ok(())
    }

    async fn plan(&self, config: &Config, order: u64, options: &Options) -> Result<Plan> {
        let job = job(config, order, options)?;
        let plan = self.session.plan(&job).await?;
        properties::steps_follow_their_needs(&plan, &job.config.desired).map(|()| plan)
    }

    async fn apply(&mut self, config: &Config, options: &Options) -> Result<End> {
        let plan = match (self.plan(config, 1, options).await, self.plan(config, 2, options).await) {
            (Ok(plan), Ok(reordered)) => properties::plans_agree(&plan, &reordered).map(|()| plan)?,
            (Err(error), Err(_)) => {
                let Some(why) = REFUSALS.iter().find(|why| error.to_string().contains(*why)) else { return Err(error) };
                writeln!(self.diary, "  refused: {why}")?;
                self.tally.note(format!("refused: {why}"));
                return Ok(End::Refused);
            }
            (Err(error), _) | (_, Err(error)) => bail!("ignores order: only one order gives {error}"),
        };
        if !plan.unsettled.is_empty() {
            // An apply would wait for these, and then give them up.
            self.session.ledger.entries.retain(|address, _| !plan.unsettled.contains(address));
            return Box::pin(self.apply(config, options)).await;
        }
        let mut adopted: BTreeSet<Key> =
            self.session.ledger.entries.values().filter_map(|it| Some((it.kind, it.id()?.to_owned()))).collect();
        for (address, change) in &plan.changes {
            let (action, id) = (change.action, change.id.clone().unwrap_or_default());
            let fields = change.fields.iter().map(|field| field.name).join(", ");
            writeln!(self.diary, "  {action} {address} {id} ({fields}) {}", change.blockers.join("; "))?;
            self.tally.note(if change.blockers.is_empty() { action.words().0 } else { "blocked" });
            self.tally.kinds.insert(change.kind);
            let is_taken_up = matches!(
                (change.kind.nature, action),
                (_, Action::Adopt) | (Nature::Setting, Action::Update) | (Nature::Grant, Action::Replace)
            );
            if is_taken_up {
                adopted.insert((change.kind, id));
            } else if action == Action::Release && (config.has("existing") || change.kind.nature == Nature::Setting) {
                self.state().owned.remove(&(change.kind, id));
            }
        }

        if options.skip_refresh
            && config.has("existing")
            && let Err(error) = self.plan(config, 1, &Options::default()).await
        {
            let is_missed = error.to_string().contains("which this plan deletes");

            ensure!(!is_missed, "spares others: only a plan that refreshes sees that {error}");
        }
        self.state().changing = plan.changes.values().filter_map(|change| change.id.clone()).collect();
        self.state().writes.clear();
        self.state().refusals.clear();
        let before = self.state().clone();
        let undone = stack::carry_out(&mut self.session, &plan).await;
        let after = self.state().clone();
        writeln!(self.diary, "  applied, with skip_refresh {}; undone: {undone:?}", options.skip_refresh)?;
        properties::bystanders_are_spared([&before, &after], &adopted, &plan, config)?;
        properties::the_cloud_saw_no_step_too_early(&after)?;

        let is_blocked = plan.changes.values().any(|change| !change.blockers.is_empty());
        let has_cause = is_blocked || before.fuse.is_some() || !after.refusals.is_empty();
        ensure!(undone.is_empty() || has_cause, "converges: steps failed by themselves: {undone:?}");
        Ok(if undone.is_empty() { End::Done } else { End::Incomplete(after.refusals.into_iter().sorted().collect()) })
    }

    /// One apply does all that can be done.
    async fn converge(&mut self, config: &Config, options: &Options) -> Result<End> {
        let end = self.apply(config, options).await?;
        match &end {
            End::Refused => {}
            // What is taken on trust may never have been there. `apply` has checked that it was not deleted.
            End::Done if options.skip_refresh && config.has("existing") => {}
            End::Done => {
                let next = self.plan(config, 3, &Options { skip_refresh: false, ..options.clone() }).await;
                let next = next.map_err(|error| error.context("converges: the next plan fails"))?;
                properties::nothing_is_left_to_do(&next)?;
                if !options.skip_refresh {
                    properties::the_ledger_is_final(&next, &self.session.ledger)?;
                }
                properties::the_ledger_has_what_was_made(&self.session.ledger, &self.state())?;
                self.tally.note("converged");
            }
            End::Incomplete(refusals) => {
                let again = self.apply(config, options).await?;
                let is_lasting = match again {
                    End::Incomplete(now) => now.len() >= refusals.len(),
                    End::Refused => true,
                    End::Done => false,
                };
                ensure!(is_lasting, "keeps order: a second run got past {refusals:?}");
                self.tally.note("incomplete");
            }
        }
        Ok(end)
    }

    async fn destroy(&mut self) -> Result<()> {
        writeln!(self.diary, "destroy")?;
        let options = Options { destroy: true, ..Options::default() };
        if !matches!(self.converge(&Config::empty(), &options).await?, End::Done) {
            writeln!(self.diary, "the others take their things away")?;
            let mut state = self.state().clone();
            for (kind, objects) in &mut state.objects {
                objects.retain(|id, _| {
                    state.owned.contains(&(*kind, id.clone())) || NATIVES.iter().any(|(native, _)| native == id)
                });
            }
            *self.state() = state;
            self.converge(&Config::empty(), &options).await?;
        }
        let left = self.state().owned.iter().filter(|(kind, _)| kind.nature != Nature::Setting).cloned().collect_vec();
        ensure!(left.is_empty() && self.session.ledger.entries.is_empty(), "converges: destroy leaves {left:?}");
        Ok(())
    }
}
