//! Creating each object exactly once, whatever becomes of the request.

use std::time::Duration;

use stackfleet_schemas::{Fields, Object, kind::Nature};

use crate::{
    driver::{Endpoint, read, text, wire},
    openstack::{Effect, Error, Result, Tuning, retry::Retry},
};

pub struct Creation<'a> {
    pub fields: &'a Fields,
    pub mark: Option<&'a str>,
    /// An earlier run may have sent the same create.
    pub repeated: bool,
    pub namesakes: &'a [String],
}

/// One result for each of `creations`, in order. An error with an effect means that the object may yet appear.
/// `doubt` is why they may have been sent already.
pub async fn create(at: &Endpoint<'_>, creations: &[Creation<'_>], doubt: Option<Error>) -> Vec<Result<Object>> {
    let mut results = vec![None; creations.len()];
    let mut queue = vec![Batch { positions: (0..creations.len()).collect(), doubted: doubt.is_some(), doubt }];
    let (mut retry, Tuning { settle_time, read_lag, .. }) = (Retry::new(), at.service.client.tuning);
    while let Some(mut batch) = queue.pop() {
        if let Some(doubt) = batch.doubt.take() {
            // Even where a twin would be refused: the first request could land after the object's delete.
            let patience = read_lag + if doubt.effect == Effect::Pending { settle_time } else { Duration::ZERO };
            let risks_a_twin = doubt.effect == Effect::Pending && !at.kind.unique;
            let looked = look_for(at, creations, &mut batch.positions, &mut results, patience).await;
            if !batch.positions.is_empty() && (looked.is_err() || risks_a_twin || !retry.after(&doubt).await) {
                let doubt = Error { effect: doubt.effect.max(Effect::Possible), ..doubt };
                batch.positions.drain(..).for_each(|position| results[position] = Some(Err(doubt.clone())));
            }
        }
        if batch.positions.is_empty() {
            continue;
        }
        match send(at, creations, &batch.positions).await {
            Ok(made) => {
                batch.positions.iter().zip(made).for_each(|(position, object)| results[*position] = Some(Ok(object)))
            }
            Err(error) if error.effect != Effect::None => {
                queue.push(Batch { doubt: Some(error), doubted: true, ..batch })
            }
            // One bad element fails a whole bulk call.
            Err(error) if error.is_rejection() && batch.positions.len() > 1 => {
                let second_half = batch.positions.split_off(batch.positions.len() / 2);
                queue.extend([Batch { positions: second_half, doubt: None, doubted: batch.doubted }, batch]);
            }
            Err(mut error) => {
                let repeated = batch.doubted || batch.positions.iter().any(|position| creations[*position].repeated);
                // A twin is refused; and a grant that exists is all that was wanted, whoever made it.
                let may_be_there = error.is_rejection() && (repeated || at.kind.nature == Nature::Grant);
                let looked =
                    may_be_there && look_for(at, creations, &mut batch.positions, &mut results, read_lag).await.is_ok();
                if repeated && !looked {
                    error.effect = Effect::Possible;
                }
                batch.positions.iter().for_each(|position| results[*position] = Some(Err(error.clone())));
            }
        }
    }
    results
        .into_iter()
        .map(|result| result.unwrap_or_else(|| Err(Error::unreadable("no reply for this object"))))
        .collect()
}

/// Creations that go in one call.
struct Batch {
    positions: Vec<usize>,
    /// Must be looked into before sending.
    doubt: Option<Error>,
    /// Whether there ever was a doubt.
    doubted: bool,
}

async fn send(at: &Endpoint<'_>, creations: &[Creation<'_>], positions: &[usize]) -> Result<Vec<Object>> {
    let marked = |position: &usize| wire::marked(at, creations[*position].fields, creations[*position].mark);
    match positions.iter().map(marked).collect::<Vec<_>>().as_slice() {
        [only] if at.kind.scoped => {
            Ok(vec![at.driver.create(&at.scoped_to(text(only, "project")).await?, only).await?])
        }
        [only] => Ok(vec![at.driver.create(at, only).await?]),
        batch => at.driver.create_many(at, batch).await,
    }
}

/// Moves the `positions` whose object exists, or appears within `patience`, into `results`.
async fn look_for(
    at: &Endpoint<'_>,
    creations: &[Creation<'_>],
    positions: &mut Vec<usize>,
    results: &mut [Option<Result<Object>>],
    patience: Duration,
) -> Result<()> {
    // A setting is always there, so finding it proves nothing.
    if at.kind.nature == Nature::Setting {
        return Ok(());
    }
    let identities: Vec<Fields> = creations.iter().map(|creation| at.kind.identity_of(creation.fields)).collect();
    let mut retry = Retry::new();
    loop {
        let found =
            read::matching(at, &positions.iter().map(|position| &identities[*position]).collect::<Vec<_>>()).await?;
        positions.retain(|&position| {
            let Creation { mark, namesakes, .. } = creations[position];
            let ours = |object: &&Object| {
                at.kind.matches(&identities[position], object)
                    && (mark.is_none() || object.mark.as_deref() == mark)
                    && !namesakes.contains(&object.id)
            };
            let is_free = |object: &&Object| !results.iter().flatten().flatten().any(|taken| taken.id == object.id);
            results[position] = found.iter().filter(ours).find(is_free).cloned().map(Ok);
            results[position].is_none()
        });
        if positions.is_empty() || !retry.within(patience).await {
            return Ok(());
        }
    }
}
