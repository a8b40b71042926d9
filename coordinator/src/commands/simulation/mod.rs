//! Properties of the planner and the executor together: random configs and edits, on a simulated cloud.
//! `STORIES=1000..9000 cargo test random_stories -- --nocapture` tells other stories than CI does.

mod cloud;
mod configs;
mod dice;
mod properties;
mod released;
mod stack;
mod story;

use std::collections::BTreeSet;

use itertools::Itertools;

use self::{
    dice::Dice,
    story::{Story, Tally},
};

/// The broken property, if there is one, and what led to it.
fn tell(dice: &Dice, tally: &mut Tally) -> Result<(), (String, String)> {
    let mut story = Story::new(dice, tally);
    let told = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(story.tell());
    told.map_err(|error| (anstream::adapter::strip_str(&format!("{error:#}")).to_string(), story.diary))
}

/// The plainest story that still breaks the same property.
fn shrunk(mut dice: Dice, mut failure: (String, String)) -> String {
    let property = |(why, _): &(String, String)| why.split_whitespace().take(4).join(" ");
    let (mut telling, mut tried) = (dice.telling.take(), BTreeSet::new());
    // Short names come first: those are the choices that remove whole entries.
    while let Some(choice) = telling.difference(&tried).min_by_key(|name| name.matches(' ').count()).cloned() {
        tried.insert(choice.clone());
        dice.muted.insert(choice.clone());
        match (tell(&dice, &mut Tally::default()), dice.telling.take()) {
            (Err(plainer), fewer) if property(&plainer) == property(&failure) => (failure, telling) = (plainer, fewer),
            _ => drop(dice.muted.remove(&choice)),
        }
    }
    format!("story {}: {}\n{}", dice.seed, failure.0, failure.1)
}

#[test]
fn random_stories_keep_every_property() {
    let seeds = std::env::var("STORIES").unwrap_or(format!("0..{}", configs::KINDS.len()));
    let (first, end) = seeds.split("..").map(|seed| seed.parse().unwrap()).collect_tuple().unwrap();
    let (mut tally, mut failures) = (Tally::default(), Vec::new());
    for seed in first..end {
        let dice = Dice { seed, ..Dice::default() };
        if let Err(failure) = tell(&dice, &mut tally) {
            // Shrinking takes hundreds of runs, so it is for a story that is told alone.
            failures.push(if end - first == 1 {
                shrunk(dice, failure)
            } else {
                format!("story {seed}: {}", failure.0)
            });
        }
    }
    let idle = configs::KINDS.iter().filter(|kind| !tally.kinds.contains(*kind)).collect_vec();
    println!("{:#?}\n{} kinds took part, and not {idle:?}", tally.events, tally.kinds.len());
    assert!(failures.is_empty(), "{}\nSTORIES=N..N+1 shrinks story N", failures.join("\n"));
    if end - first >= 100 {
        for event in ["create", "update", "replace", "delete", "adopt", "release", "move", "blocked", "converged"] {
            assert!(tally.events.get(event) >= Some(&3), "hardly any story has `{event}`: {:?}", tally.events);
        }
    }
}
