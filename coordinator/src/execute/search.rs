//! The searches that the plan postponed, each made once, when a step or an output needs its result.

use hashbrown::HashMap;
use std::collections::BTreeSet;

use stackfleet_schemas::{Address, Fields, Name, Object, fields, message::Question, plain};

use super::prepare::{Results, attribute};
use crate::{
    link::Hands,
    model::{ALL_IDS, Pick, Search, Term},
    observed::{Observed, Questions},
    plan::{Plan, Postponed, Step, Work},
};

pub struct Searches<'a> {
    plan: &'a Plan,
    hands: &'a Hands,
    /// For each that has been made, why it failed if it did.
    made: HashMap<&'a Address, Option<String>>,
}

pub fn terms_of(step: &Step) -> Vec<&Term> {
    match &step.work {
        Work::Create { terms, .. } => terms.values().collect(),
        Work::Update { terms, context, members, .. } => {
            [terms, context, members].into_iter().flat_map(|it| it.values()).collect()
        }
        Work::Delete { .. } => Vec::new(),
    }
}

impl<'a> Searches<'a> {
    pub fn new(plan: &'a Plan, hands: &'a Hands) -> Self {
        Self { plan, hands, made: HashMap::new() }
    }

    fn awaited(&self, terms: &[&'a Term]) -> impl Iterator<Item = &'a Address> {
        let attributes = terms.iter().filter(|_| !self.plan.searches.is_empty()).flat_map(|term| term.attributes());
        attributes.map(|(address, _)| address).filter(|address| self.plan.searches.contains_key(address))
    }

    /// The searches that `terms` wait for and that can be made first.
    fn next(&self, terms: &[&'a Term]) -> BTreeSet<&'a Address> {
        let open = self.awaited(terms).filter(|address| !self.made.contains_key(address));
        let first = |address: &'a Address| {
            let earlier = self.next(&self.plan.searches[address].terms.values().collect::<Vec<_>>());
            if earlier.is_empty() { [address].into() } else { earlier }
        };
        open.flat_map(first).collect()
    }

    pub fn hold_up(&self, terms: &[&'a Term]) -> bool {
        self.awaited(terms).any(|address| !self.made.contains_key(address))
    }

    pub fn failure(&self, terms: &[&'a Term]) -> Option<String> {
        self.awaited(terms).find_map(|address| Some(format!("{address}: {}", self.made.get(address)?.as_ref()?)))
    }

    /// Makes every search that `terms` wait for, with one round of reading for all that are ready together.
    pub async fn make(&mut self, terms: &[&'a Term], results: &mut Results) {
        let caller = &self.hands.cloud.caller;
        while let ready = self.next(terms)
            && !ready.is_empty()
        {
            let (mut questions, mut asked) = (Questions::new(), Vec::new());
            for (address, postponed) in ready.into_iter().map(|address| (address, &self.plan.searches[address])) {
                match values(postponed, results) {
                    Ok(values) => {
                        let question = Search::question(postponed.kind, &values, caller);
                        questions.entry(postponed.region.clone()).or_default().insert(question.clone());
                        asked.push((address, postponed, values, question));
                    }
                    Err(error) => drop(self.made.insert(address, Some(error))),
                }
            }
            let mut observed = Observed::default();
            let read = self.hands.observe(questions, &mut observed).await.map_err(|error| format!("{error:#}"));
            for (address, Postponed { kind, region, search, .. }, values, question) in asked {
                let answers = |object: &&Object| match &question {
                    Question::Matching(_, pattern) => kind.matches(pattern, object),
                    _ => object.id == plain(&values["id"]),
                };
                let candidates = observed.objects(kind, region).filter(answers).collect();
                let found = read.clone().and_then(|()| search.fitting(kind, &values, candidates)).and_then(|found| {
                    Ok(match search.pick {
                        Pick::All => Object::new("", fields([(ALL_IDS, Search::ids(&found))])),
                        _ => kind.derived(search.choose(kind, &values, found, caller)?.clone(), &Fields::new()),
                    })
                });
                self.made.insert(address, found.map(|object| results.insert(address.clone(), object)).err());
            }
        }
    }
}

fn values(postponed: &Postponed, results: &Results) -> Result<Fields, String> {
    let value = |(name, term): (&Name, &Term)| {
        let resolved = term.resolve(&|address, name| attribute(results, address, name))?;
        let known = resolved.known().ok_or_else(|| format!("`{name}` is still not known"))?;
        Ok((name.clone(), postponed.kind.field(name).map_or(Ok(known.clone()), |field| field.ty.coerce(known))?))
    };
    postponed.terms.iter().map(value).collect()
}
