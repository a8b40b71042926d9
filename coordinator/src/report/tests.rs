use anstream::adapter::strip_str;
use stackfleet_schemas::{json, kinds};

use super::{account::Account, topology::Topology, *};
use crate::{
    ledger::Ledger,
    load::tests::load_files,
    model::Desired,
    plan::{Change, FieldChange, Shown, Step, Turn, Work},
};

const HOSTILE: &str = "\u{1b}[2J\u{9b}\u{202e}\n```\n<img src=x>@all";

fn address(name: &str) -> Address {
    Address::from_iter(["networks", name])
}

fn plan(action: Action, names: impl IntoIterator<Item = String>) -> Plan {
    let change = |name: String| {
        let shown = Some(Shown::new(json!(name), name.clone()));
        let change = Change {
            kind: kinds::named("network").unwrap(),
            action,
            id: None,
            fields: vec![FieldChange { name: "name", before: None, after: shown, forces_replacement: false }],
            moved_from: None,
            drifted_from: None,
            data_loss: (action == Action::Delete).then(|| "it holds data".to_owned()),
            blockers: Vec::new(),
            digest: String::new().into(),
        };
        (address(&name), change)
    };
    Plan { changes: names.into_iter().map(change).collect(), ..Plan::default() }
}

fn numbered(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |number| format!("{prefix}{number}"))
}

fn ran<'a>(plan: &'a Plan, status: impl Fn(&str) -> Status) -> Outcome<'a> {
    let result = |address: &Address| (address.clone(), (status(&address.parts()[1].to_string()), None));
    let run = RunRecord { results: plan.changes.keys().map(result).collect(), ..RunRecord::default() };
    Outcome { stack: "s", plan, run: Some(run) }
}

fn stored(outcome: &Outcome<'_>) -> Json {
    outcome.account(&Desired::default(), &Ledger::default())
}

fn as_markdown(outcome: &Outcome<'_>) -> String {
    markdown::render(&Account::read(stored(outcome)).unwrap())
}

#[test]
fn a_large_plan_opens_with_its_kinds_and_its_losses() {
    let mut large = plan(Action::Create, numbered("n", 20));
    assert!(strip_str(&Outcome::planned("s", &large).text()).to_string().starts_with("  + networks.n0"));
    large.changes.extend(plan(Action::Delete, numbered("z", 1)).changes);
    let text = strip_str(&Outcome::planned("s", &large).text()).to_string();
    let opening = "kind      create   delete\nnetwork       20        1\n\nData loss in 1 change: networks.z0.\n\n";
    assert!(text.starts_with(opening), "{text}");
}

#[test]
fn one_cause_is_told_once_and_another_is_not_hidden() {
    let plan = plan(Action::Create, numbered("f", 400).chain(numbered("s", 400)).chain(numbered("odd", 1)));
    let outcome = ran(&plan, |name| match &name[..1] {
        "f" => Status::Failed { error: format!("No room for '{name}'. (request req-{})", uuid::Uuid::new_v4()) },
        "s" => Status::Skipped { because: Some(address(&name.replace('s', "f"))) },
        _ => Status::Failed { error: "The MTU is too big".to_owned() },
    });
    let text = outcome.text();
    assert!(
        text.lines().count() < 25 && text.contains("networks.f0, and 399 more") && text.contains("skipped 395 more")
    );
    for text in [text, as_markdown(&outcome), Document::as_text(&stored(&outcome)).unwrap()] {
        assert_eq!((text.matches("No room").count(), text.matches("MTU").count()), (1, 1), "{text}");
    }
}

#[test]
fn markdown_fits_a_comment_by_cutting_what_matters_least() {
    let mut large = plan(Action::Create, numbered("né", 9700));
    large.changes.extend(plan(Action::Delete, numbered("z", 300)).changes);
    let failing =
        |name: &str| if name == "z99" { Status::Failed { error: "It is in use".into() } } else { Status::Done };
    let text = as_markdown(&ran(&large, failing));
    assert!((55_000..65_536).contains(&text.len()), "{}", text.len());
    assert_eq!((text.matches("data loss: it holds data").count(), text.matches("It is in use").count()), (300, 1));
    assert!(text.contains(&format!("comment: {} of these 9700", 9700 - text.matches("+ networks.né").count())));

    large.changes.extend(plan(Action::Delete, numbered("z", 5000)).changes);
    let text = as_markdown(&ran(&large, failing));
    assert!(text.len() < 65_536 && text.contains("It is in use") && text.contains("9700 of these 9700"));
    assert!(text.contains(&format!("comment: {} of these 5000", 5000 - text.matches("\n- networks.z").count())));
}

#[test]
fn names_stay_text_everywhere() {
    let mut plan = plan(Action::Delete, [HOSTILE.to_owned()]);
    plan.warnings.push(HOSTILE.to_owned());
    plan.notes.push((address(HOSTILE), HOSTILE.to_owned()));
    plan.outputs.insert(HOSTILE.into(), Term::Known(HOSTILE.into()));
    for outcome in [Outcome::planned("s", &plan), ran(&plan, |_| Status::Failed { error: HOSTILE.to_owned() })] {
        let (markdown, json) = (as_markdown(&outcome), json_text(&outcome.json()));
        let page = html::render(&Account::read(stored(&outcome)).unwrap()).unwrap();
        assert!(!page.contains("<img") && page.contains("&lt;img"));
        assert!(markdown.split("\n```").step_by(2).all(|prose| !prose.contains("<img")), "{markdown}");
        assert_eq!(serde_json::from_str::<Json>(&json).unwrap(), outcome.json());
        for text in [outcome.text(), markdown, page, json, Document::as_text(&stored(&outcome)).unwrap()] {
            assert!(!text.contains("\u{1b}[2J") && !text.contains(['\u{9b}', '\u{202e}']), "{text}");
        }
    }
}

#[test]
fn a_run_of_format_1_makes_both_documents() {
    let run: Json = serde_json::from_str(include_str!("../ledger/run-format-1.json")).unwrap();
    let account = Account::read(run["report"].clone()).unwrap();
    for text in [markdown::render(&account), html::render(&account).unwrap()] {
        assert!(text.contains("the password is weak") && text.contains("(secret)") && !text.contains("too large"));
    }
}

#[test]
fn the_critical_path_follows_the_dependency_that_ended_last() {
    let mut plan = Plan::default();
    let mut run = RunRecord::default();
    for (name, after, end) in [("a", vec![], 1), ("b", vec![], 5), ("c", vec![], 7), ("d", vec![0, 1], 9)] {
        let work = Work::Delete { object: Default::default(), options: Default::default(), forget: Vec::new() };
        let (kind, owners) = (kinds::named("network").unwrap(), vec![address(name)]);
        plan.steps.push(Step { owners, kind, region: String::new(), work, after, turn: Turn::Any, refusal: None });
        run.spans.insert(address(name), Span { start: Duration::ZERO, end: Duration::from_secs(end), rank: 0 });
    }
    assert_eq!(critical_path::critical_path(&plan, &run), [&address("b"), &address("d")]);
}

const TENANT: &str = r#"
projects: {p: {}}
networks: {n: {project: p, subnets: {s: {cidr: 10.0.0.0/24}}}}
routers: {r: {project: p, external_network: public, interfaces: [s]}}
ports: {x: {project: p, network: n}}
servers: {'w"<b>': {project: p, image: i, flavor: f, networks: [{port: x}]}}
groups: {g: }
"#;

#[test]
fn a_projects_diagram_leads_from_the_gateway_to_its_servers() {
    let config = load_files(&[("a.yaml", TENANT)], &[]).unwrap();
    let atlas = Atlas::of_config(&config.desired);
    let subnet = "networks.n.subnets.s".parse().unwrap();
    assert_eq!((atlas.project_at(&subnet), atlas.project_at(&"groups.g".parse().unwrap())), (Some("p"), None));

    let diagrams = Topology::new(&atlas).diagrams(&atlas, |address| (*address == subnet).then_some("create"));
    let [diagram] = &diagrams.shown[..] else { panic!() };
    let name = |node: usize| diagram.nodes[node].name.as_str();
    let links: Vec<_> = diagram.links.iter().map(|(outer, inner)| (name(*outer), name(*inner))).collect();
    assert_eq!(links, [("r", "n"), ("public", "r"), ("n", "w\"<b>")]);
    assert_eq!((&*diagram.nodes[0].detail, diagram.nodes[0].state.as_deref()), ("10.0.0.0/24", Some("update")));
}

#[test]
fn a_graph_quotes_names_and_narrows_to_what_a_target_needs() {
    let config = load_files(&[("a.yaml", TENANT)], &[]).unwrap();
    let atlas = Atlas::of_config(&config.desired);
    assert!(Graph::of_networks(&atlas).render(GraphFormat::Dot).contains(r#"[label="w\"<b>\nserver"]"#));
    assert!(Graph::of_networks(&atlas).render(GraphFormat::Mermaid).contains(r#"("w#34;#60;b#62;<br>server")"#));

    let mut graph = Graph::of_dependencies(&atlas);
    graph.narrow(&[address("n")]).unwrap();
    let dot = graph.render(GraphFormat::Dot);
    assert_eq!((dot.matches("[label=").count(), dot.matches("->").count()), (3, 2), "{dot}");
    assert!(graph.narrow(&[address("none")]).is_err());
}

#[test]
fn the_history_keeps_the_worst_of_a_huge_run_and_counts_the_rest() {
    let mut huge = plan(Action::Create, numbered("n", 10_005));
    huge.changes.extend(plan(Action::Delete, numbered("z", 1)).changes);
    let outcome = ran(&huge, |name| if name == "n9999" { Status::Failed { error: "no".into() } } else { Status::Done });
    let run = outcome.past_run("apply", 0, false, &Desired::default(), &Ledger::default());
    let account = Account::read(run.report).unwrap();
    let last = account.changes.iter().rev().take(2).map(|entry| entry.address.as_str()).collect::<Vec<_>>();
    assert_eq!((run.omitted, account.omitted(), last), (6, 6, vec!["networks.z0", "networks.n9999"]));
}
