//! Finding out which agents there are, and whether they speak our protocol.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use async_nats::{Request, StatusCode};
use futures::StreamExt;
use itertools::Itertools;
use stackfleet_agents::fleet::Nats;
use stackfleet_schemas::{
    Agent,
    message::{self, Greeting, PROTOCOL, Place, Presence, RollCall},
    subject,
};
use tokio::time::{Instant, timeout_at};

use crate::{observed::Cloud, settings::Settings};

/// An agent that says nothing for this long is named as missing.
pub const SILENCE: Duration = Duration::from_secs(4);
/// After the first answer to a roll call, the others have this long.
const STRAGGLERS: Duration = Duration::from_millis(150);

/// What an agent says of itself. Only the greeting is the same in every protocol.
pub struct Answer {
    pub greeting: Greeting,
    presence: Option<Presence>,
}

impl Answer {
    fn read(payload: &[u8]) -> anyhow::Result<Self> {
        let greeting: Greeting = message::decode(payload).context("an agent's answer cannot be read")?;
        let presence = (greeting.protocol == PROTOCOL).then(|| message::decode(payload)).transpose();
        Ok(Self { presence: presence.context("an agent's answer cannot be read")?, greeting })
    }

    pub fn presence(&self) -> anyhow::Result<&Presence> {
        let Greeting { agent, place, protocol, .. } = &self.greeting;
        self.presence.as_ref().with_context(|| message::mismatch(*agent, place, *protocol, PROTOCOL))
    }

    fn cloud(&self) -> anyhow::Result<Cloud> {
        self.presence().map(|presence| Cloud { place: presence.place.clone(), caller: presence.caller.clone() })
    }
}

pub fn missing(place: &Place, agent: Agent) -> anyhow::Error {
    anyhow!("the {agent} agent for {place} is not answering; start it with `stackfleet agent {agent}`")
}

/// The first replica to answer.
pub async fn ping(nats: &Nats, place: &Place, agent: Agent) -> anyhow::Result<Answer> {
    let subject = subject::presence(place, agent);
    let asking = async {
        let reply = nats.client.send_request(subject.clone(), Request::new().timeout(Some(SILENCE))).await;
        Answer::read(&reply.map_err(|_| missing(place, agent))?.payload)
    };
    nats.unless_refused(&subject, asking).await
}

/// Every agent on this NATS, of any cloud. It waits for at least `expected` of them.
async fn roll_call(nats: &Nats, probe: bool, expected: usize) -> anyhow::Result<Vec<Answer>> {
    let (client, call) = (&nats.client, RollCall { id: uuid::Uuid::new_v4().simple().to_string(), probe });
    // Agents of protocol 1 answer in the inbox, as does NATS when nobody listens.
    let inbox = client.new_inbox();
    let asking = async {
        let mut replies = futures::stream::select(
            client.subscribe(subject::roll_answer("*.*.*", &call.id)).await?,
            client.subscribe(inbox.clone()).await?,
        );
        client.publish_with_reply(subject::ROLL_CALL, inbox, message::encode(&call)?.into()).await?;
        let (mut answers, mut deadline) = (Vec::new(), Instant::now() + SILENCE);
        while let Ok(Some(reply)) = timeout_at(deadline, replies.next()).await
            && reply.status != Some(StatusCode::NO_RESPONDERS)
        {
            let answer = Answer::read(&reply.payload)?;
            // The subject is what a credential vouches for.
            let own = subject::roll_answer(&subject::route(&answer.greeting.place, answer.greeting.agent), &call.id);
            if answer.presence.is_none() || reply.subject.as_str() == own {
                answers.push(answer);
            }
            if answers.len() >= expected {
                deadline = Instant::now() + STRAGGLERS;
            }
        }
        Ok(answers)
    };
    nats.unless_refused(subject::ROLL_CALL, asking).await
}

/// Every agent, with how its APIs are. Some take a while to find out, so they are counted first.
pub async fn health_call(nats: &Nats) -> anyhow::Result<Vec<Answer>> {
    match roll_call(nats, false, 1).await?.len() {
        0 => Ok(Vec::new()),
        count => roll_call(nats, true, count).await,
    }
}

/// The cloud that the settings name; else the stack's `usual` one; else the only one that has agents.
pub async fn find_cloud(nats: &Nats, settings: &Settings, usual: Option<&Place>) -> anyhow::Result<Cloud> {
    let cloud = settings.cloud.as_ref().or(usual.map(|place| &place.cloud));
    let region = settings.region.as_ref().or(usual.map(|place| &place.region));
    if let Some((cloud, region)) = cloud.zip(region)
        && let Ok(answer) = ping(nats, &Place { cloud: cloud.clone(), region: region.clone() }, Agent::Identity).await
    {
        return answer.cloud();
    }
    let present = roll_call(nats, false, 1).await?;
    let places = present.iter().map(|answer| &answer.greeting.place).unique().sorted().join(", ");
    let wanted = |place: &Place| {
        cloud.is_none_or(|cloud| *cloud == place.cloud) && region.is_none_or(|region| *region == place.region)
    };
    let mut fitting =
        present.iter().filter(|answer| wanted(&answer.greeting.place)).sorted_by_key(|answer| answer.greeting.agent);
    match fitting.next() {
        Some(first) if fitting.all(|other| other.greeting.place == first.greeting.place) => first.cloud(),
        Some(_) => bail!("choose with --os-cloud and --os-region-name; there are agents for {places}"),
        None if places.is_empty() => {
            bail!("no agent is answering; start {} with `stackfleet agent NAME`", Agent::ALL.iter().join(", "))
        }
        None => bail!(
            "no agent serves the cloud and region asked for; there are agents for {places}: choose one with --os-cloud and --os-region-name"
        ),
    }
}
