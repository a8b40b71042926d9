//! The planner's window on the cloud. Looking for something that has not been read yet asks for it.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap, HashSet},
    ops::Deref,
};

use itertools::Itertools;
use stackfleet_schemas::{Address, Fields, KindRef, Object, fields, index::Index, kind::Target, message::Question};

use super::{Draft, Halt, Inputs};
use crate::{
    diagnostic::Diagnostic,
    ledger::{Entry, Tie},
    observed::Questions,
};

/// One object anywhere in the cloud: kind, region and ID.
pub type Handle<'a> = (KindRef, &'a str, &'a str);

pub struct View<'a> {
    inputs: Inputs<'a>,
    questions: RefCell<Questions>,
    errors: RefCell<Vec<Diagnostic>>,
    unsettled: RefCell<BTreeSet<Address>>,
    links: OnceCell<HashSet<(&'a str, &'a str)>>,
    indexes: RefCell<HashMap<(KindRef, &'a str), Index<'a>>>,
}

impl<'a> Deref for View<'a> {
    type Target = Inputs<'a>;

    fn deref(&self) -> &Inputs<'a> {
        &self.inputs
    }
}

impl<'a> View<'a> {
    pub fn new(inputs: Inputs<'a>) -> Self {
        Self {
            inputs,
            questions: RefCell::default(),
            errors: RefCell::default(),
            unsettled: RefCell::default(),
            links: OnceCell::new(),
            indexes: RefCell::default(),
        }
    }

    /// Whether everything so far had its answer and was right.
    pub fn is_settled(&self) -> bool {
        self.questions.borrow().is_empty() && self.errors.borrow().is_empty()
    }

    pub fn into_draft(self) -> Draft {
        match self.questions.into_inner() {
            questions if questions.is_empty() => Draft::Invalid(self.errors.into_inner()),
            questions => Draft::Asks(questions),
        }
    }

    pub fn fail(&self, error: Diagnostic) {
        self.errors.borrow_mut().push(error);
    }

    /// The value, after noting why there is none.
    pub fn attempt<T>(&self, result: Result<T, Halt>) -> Option<T> {
        result
            .map_err(|halt| {
                if let Halt::Invalid(error) = halt {
                    self.fail(error)
                }
            })
            .ok()
    }

    pub fn unsettled(&self) -> Vec<Address> {
        self.unsettled.borrow().iter().cloned().collect()
    }

    pub fn ask(&self, region: &str, question: Question) -> Result<(), Halt> {
        if self.observed.has_answered(region, &question) {
            return Ok(());
        }
        self.questions.borrow_mut().entry(region.to_owned()).or_default().insert(question);
        Err(Halt::Open)
    }

    pub fn by_id(&self, kind: KindRef, region: &str, id: &str) -> Result<Option<&'a Object>, Halt> {
        match self.observed.object(kind, region, id) {
            None => self.ask(region, Question::ById(kind, id.to_owned())).map(|()| None),
            found => Ok(found),
        }
    }

    /// A kind that is listed by its parent is asked for a parent at a time.
    pub fn matching(&self, kind: KindRef, region: &'a str, pattern: &Fields) -> Result<Vec<&'a Object>, Halt> {
        let parent = kind.listed_by.filter(|_| !kind.read_singly);
        let parent = parent.and_then(|field| Some(fields([(field, pattern.get(field)?.as_str()?)])));
        self.ask(region, Question::Matching(kind, parent.unwrap_or_else(|| pattern.clone())))?;
        let mut indexes = self.indexes.borrow_mut();
        Ok(indexes
            .entry((kind, region))
            .or_insert_with(|| Index::new(kind, self.inputs.observed.objects(kind, region)))
            .matching(pattern))
    }

    pub fn handle(&self, target: &Target<'a>, from_region: &'a str) -> Handle<'a> {
        (target.kind, self.inputs.cloud.region_of(target.kind, Some(from_region)), target.id)
    }

    /// The object that a ledger entry stands for; `None` once it is confirmed absent.
    pub fn locate(&self, entry: &'a Entry) -> Result<Option<&'a Object>, Halt> {
        let (kind, region) = (entry.kind, entry.region.as_str());
        let intent = match &entry.tie {
            Tie::Intent(intent) => intent,
            Tie::Id(id) => {
                if let Some(locator) = entry.within.as_deref().and_then(|parent| kind.locator(parent, id)) {
                    self.ask(region, Question::Matching(kind, locator))?;
                }
                return self.by_id(kind, region, id);
            }
        };
        let mut found = self.matching(kind, region, &intent.identity)?;
        found.retain(|object| intent.mark.is_none() || object.mark == intent.mark);
        match found.as_slice() {
            [] if intent.sent_at >= self.settled_before && kind.api.is_some() => {
                self.unsettled.borrow_mut().insert(entry.address.clone());
            }
            [] | [_] => {}
            several => {
                let ids = several.iter().map(|object| &object.id).join(", ");
                let message = format!(
                    "an interrupted run was creating `{}`, and several objects could be it: {ids}",
                    entry.address
                );
                return Err(Diagnostic::new(None, message).help("delete or rename all but one").into());
            }
        }
        Ok(found.pop())
    }

    /// Whether an entry of the ledger is the link from one object to another.
    pub fn is_linked(&self, from: &str, to: &str) -> bool {
        let entries = self.inputs.ledger.entries.values();
        self.links
            .get_or_init(|| entries.filter_map(|entry| entry.id()?.split_once('/')).collect())
            .contains(&(from, to))
    }

    /// The object's name, or failing that its ID.
    pub fn name(&self, kind: KindRef, region: &str, id: &str) -> String {
        let object = self.observed.object(kind, self.cloud.region_of(kind, Some(region)), id);
        object.map(|object| object.text("name")).filter(|name| !name.is_empty()).unwrap_or(id).to_owned()
    }
}
