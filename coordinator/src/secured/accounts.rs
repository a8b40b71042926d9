//! The roles as the `accounts` block of nats-server's configuration.

use itertools::Itertools;
use stackfleet_schemas::{Json, json};

use super::roles::{HUB, Role};

/// Unless an account imports this, nats-server answers all its JetStream calls with "not enabled".
const ACCOUNT_INFO: &str = "$JS.API.INFO";

/// A subject that one account exports and another imports.
struct Crossing<'r> {
    is_service: bool,
    subject: &'r str,
    from: &'r str,
    to: &'r str,
}

/// Messages go straight from teller to hearer, since NATS does not pass an imported one on.
fn crossings<'r>(roles: &[&'r Role]) -> Vec<Crossing<'r>> {
    let mut all = Vec::new();
    for role in roles {
        let own = role.account.as_str();
        let calls = role.calls.iter().map(String::as_str).chain((own != HUB).then_some(ACCOUNT_INFO));
        all.extend(calls.map(|subject| Crossing { is_service: true, subject, from: HUB, to: own }));
        all.extend(role.serves.iter().map(|subject| Crossing { is_service: true, subject, from: own, to: HUB }));
        for (subject, other) in role.tells.iter().cartesian_product(roles) {
            let covers =
                |heard: &String| heard == subject || heard.strip_suffix('>').is_some_and(|it| subject.starts_with(it));
            if other.account != own && other.hears.iter().any(covers) {
                all.push(Crossing { is_service: false, subject, from: own, to: &other.account });
            }
        }
    }
    all
}

/// `users` has each role with its public key.
pub fn accounts(users: &[(&Role, String)]) -> Json {
    let crossings = crossings(&users.iter().map(|(role, _)| *role).collect_vec());
    let account = |(role, key): &(&Role, String)| {
        let imports = crossings.iter().filter(|each| each.to == role.account).map(|each| {
            let kind = if each.is_service { "service" } else { "stream" };
            json!({kind: {"account": each.from, "subject": each.subject}})
        });
        let exports = crossings.iter().filter(|each| each.from == role.account);
        let exports = exports.map(|each| ((each.is_service, each.subject), each.to)).into_group_map();
        let exports = exports.into_iter().sorted().map(|((is_service, subject), importers)| {
            if is_service { service(subject, &importers) } else { json!({"stream": subject, "accounts": importers}) }
        });
        let mut account = json!({"users": [{"nkey": key}], "imports": imports.collect::<Json>(), "exports": exports.collect::<Json>()});
        if role.account == HUB {
            account["jetstream"] = "enabled".into();
        } else {
            account["users"][0]["permissions"] = permissions(role);
        }
        (role.account.clone(), account)
    };
    users.iter().map(account).collect()
}

fn service(subject: &str, callers: &[&str]) -> Json {
    let mut export = json!({"service": subject, "accounts": callers});
    // These have many answers, which are let through for so long.
    for (part, time) in [("stackfleet.survey.", "2h"), (".CONSUMER.MSG.NEXT.", "1m")] {
        if subject.contains(part) {
            export["response_type"] = "stream".into();
            export["response_threshold"] = time.into();
        }
    }
    export
}

/// The account already confines the role. These make a refusal an error, where it would be silence.
fn permissions(role: &Role) -> Json {
    let answers = (!role.serves.is_empty()).then_some("_R_.>");
    let publish: Vec<_> = role.calls.iter().chain(&role.tells).map(String::as_str).chain(answers).collect();
    let subscribe: Vec<_> = role.hears.iter().chain(&role.serves).map(String::as_str).chain(["_INBOX.>"]).collect();
    json!({"publish": {"allow": publish}, "subscribe": {"allow": subscribe}})
}
