//! Properties of the planner and the executor together: random configs, one after another, on a simulated cloud.

mod cloud;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use itertools::Itertools;
use proptest::{
    collection::{btree_map, btree_set, vec},
    option,
    prelude::*,
    sample::select,
    test_runner::RngSeed,
};
use stackfleet_agents::openstack::Tuning;
use stackfleet_schemas::{
    Api, Json,
    event::{Event, Status},
    fields, json, kinds,
    message::{Caller, Place},
};
use tokio_util::sync::CancellationToken;

use self::cloud::SimulatedCloud;
use super::session::{Job, Session};
use crate::{
    execute::{Run, execute},
    ledger::{Ledger, Record, Writer, fingerprint::FingerprintKey, history::PastRun},
    link::Hands,
    load::tests::load_files,
    observed::Cloud,
    plan::{Options, Plan},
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

struct World {
    cloud: SimulatedCloud,
    session: Session,
}

impl World {
    fn new() -> Self {
        let cloud = SimulatedCloud::default();
        let seed = |kind, values: Json| {
            cloud
                .0
                .lock()
                .unwrap()
                .create(kinds::named(kind).unwrap(), &fields(values.as_object().unwrap().clone()), None)
                .unwrap()
                .id
        };
        let domain = seed("domain", json!({"name": "Default"}));
        let project = seed("project", json!({"name": "admin", "domain": domain}));
        seed("role", json!({"name": "member"}));
        seed("network", json!({"name": "public", "project": project}));
        let caller = Caller {
            project: Some(project),
            domain,
            apis: [("r".into(), Api::ALL.into())].into(),
            ..Caller::default()
        };
        let place = Place { cloud: "c".into(), region: "r".into() };
        let session = Session {
            is_fleet: false,
            tuning: Tuning {
                parallelism: 3,
                request_timeout: Duration::ZERO,
                settle_time: Duration::ZERO,
                read_lag: Duration::ZERO,
            },
            ledger: Ledger::default(),
            hands: Hands::new(Arc::new(cloud.clone()), Cloud { place, caller }, ".".into()),
            key: FingerprintKey::from_text(""),
        };
        Self { cloud, session }
    }

    fn census(&self) -> Vec<String> {
        self.cloud
            .0
            .lock()
            .unwrap()
            .objects
            .values()
            .flat_map(BTreeMap::values)
            .map(|object| format!("{object:?}"))
            .collect()
    }

    async fn plan(&self, config: &Json, options: Options) -> Plan {
        let config = load_files(&[("a.yaml", &config.to_string())], &[]).unwrap_or_else(|errors| panic!("{errors}"));
        self.session.plan(&Job { config, options }).await.unwrap()
    }

    /// Returns the failures.
    async fn apply(&mut self, config: &Json, options: Options) -> Vec<String> {
        let plan = self.plan(config, options).await;
        let Session { hands, key, ledger, .. } = &mut self.session;
        let run = Run { stack: "s", plan: &plan, hands, key, parallelism: 3, stop: CancellationToken::new() };
        let (mut finished, mut failures) = (0, Vec::new());
        let mut note = |event| {
            if let Event::Finished { address, status, .. } = event {
                finished += 1;
                failures.extend((status != Status::Done).then(|| format!("{address}: {status:?}")));
            }
        };
        execute(run, ledger, Vec::new(), &mut note).await.unwrap();
        assert_eq!(finished, plan.changes.len());
        failures
    }
}

fn keyed<T: Strategy>(prefix: &'static str, entry: T) -> impl Strategy<Value = BTreeMap<String, T::Value>> {
    btree_map((0..3u8).prop_map(move |number| format!("{prefix}{number}")), entry, 0..4)
}

/// The `choice`th of `keys`, going round; none if there are none.
fn pick<'k>(keys: impl Iterator<Item = &'k String>, choice: Option<usize>) -> Option<&'k String> {
    let keys = keys.collect_vec();
    keys.get(choice?.checked_rem(keys.len())?).copied()
}

prop_compose! {
    /// Keys, names and CIDRs come from small sets, so that successive configs rename, move, reuse and replace.
    fn config()(
        projects in keyed("p", option::of(1..3i64)),
        networks in keyed("n", (option::of(0..3usize), option::of(select(&[1400, 1450][..])), btree_set(0..3u8, 0..3), 0..3u8, any::<bool>())),
        routers in keyed("r", (option::of(0..3usize), option::of(0..4usize))),
        attached in vec(option::of(0..3usize), 9),
        groups in keyed("g", (option::of(0..3usize), btree_set((0..3u8, option::of(0..3usize)), 0..3))),
        users in keyed("u", (option::of(0..3usize), option::of(0..3usize), any::<bool>())),
    ) -> Json {
        let project = |choice| pick(projects.keys(), choice);
        let mut config = json!({"groups": {"staff": null}, "role_assignments": []});
        for (key, cores) in &projects {
            config["projects"][key] = json!({"compute_quota": cores.map(|cores| json!({"cores": cores}))});
        }
        for (key, (owner, gateway)) in &routers {
            let external = pick(networks.keys().chain([&"public".to_owned()]), *gateway).cloned();
            config["routers"][key] = json!({"project": project(*owner), "external_network": external, "interfaces": []});
        }
        let mut attached = attached.iter();
        for (name, (owner, mtu, subnets, shift, rekeyed)) in &networks {
            let key = if *rekeyed && routers.is_empty() { format!("{name}-again") } else { name.clone() };
            config["networks"][&key] = json!({"name": name, "project": project(*owner), "mtu": mtu});
            for number in subnets {
                config["networks"][&key]["subnets"][format!("s{number}")] = json!({"cidr": format!("10.0.{}.0/24", (number + shift) % 3)});
                if let Some(router) = pick(routers.keys(), *attached.next().unwrap()) {
                    config["routers"][router]["interfaces"].as_array_mut().unwrap().push(format!("{key}/s{number}").into());
                }
            }
        }
        for (key, (owner, rules)) in &groups {
            let rules = rules.iter().map(|(protocol, remote)| json!({"protocol": protocol + 100, "remote_group": pick(groups.keys(), *remote)}));
            config["security_groups"][key] = json!({"project": project(*owner), "rules": rules.collect::<Json>()});
        }
        for (key, (home, granted, is_staff)) in &users {
            config["users"][key] = json!({"default_project": project(*home), "groups": is_staff.then_some("staff")});
            let grant = project(*granted).map(|project| json!({"role": "member", "user": key, "project": project}));
            config["role_assignments"].as_array_mut().unwrap().extend(grant);
        }
        config
    }
}

fn reversed(config: &Json) -> Json {
    match config {
        Json::Array(elements) => elements.iter().rev().map(reversed).collect(),
        Json::Object(entries) => entries.iter().map(|(key, each)| (key, reversed(each))).collect(),
        other => other.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_sequence_of_configs_converges_and_destroy_leaves_only_what_was_there(
        stages in vec((config(), option::of(1..12usize), any::<bool>()), 1..5),
    ) {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let mut world = World::new();
            let before = world.census();
            for (config, fuse, skip_refresh) in &stages {
                let options = || Options { skip_refresh: *skip_refresh, ..Options::default() };
                if fuse.is_some() {
                    world.cloud.0.lock().unwrap().fuse = *fuse;
                    world.apply(config, options()).await;
                    world.cloud.0.lock().unwrap().fuse = None;
                }
                assert_eq!(world.apply(config, options()).await, [""; 0], "{config}");
                let again = world.plan(&reversed(config), Options::default()).await;
                assert_eq!(again.changes.keys().join(", "), "", "{config}");
                assert!(*skip_refresh || again.records.is_empty(), "{config}");
            }
            assert_eq!(world.apply(&json!({}), Options { destroy: true, ..Options::default() }).await, [""; 0]);
            assert_eq!((world.census(), world.session.ledger.entries.len()), (before, 0));
        });
    }
}
