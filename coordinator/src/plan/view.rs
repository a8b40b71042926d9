//! The planner's window on the cloud. Looking for something that has not been read yet asks for it.

use hashbrown::{HashMap, HashSet};
use std::{
    cell::{OnceCell, RefCell},
    ops::Deref,
};

use stackfleet_schemas::{Fields, KindRef, Object, fields, index::Index, kind::Target, message::Question};

use super::{
    Draft, Halt, Inputs,
    intents::{self, Rivals},
};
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
    rivals: OnceCell<Rivals<'a>>,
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
            rivals: OnceCell::new(),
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
        Ok(self.seen_matching(kind, region, pattern))
    }

    /// Among what has been read anyway.
    pub fn seen_matching(&self, kind: KindRef, region: &'a str, pattern: &Fields) -> Vec<&'a Object> {
        let index = || Index::new(kind, self.inputs.observed.objects(kind, region));
        self.indexes.borrow_mut().entry((kind, region)).or_insert_with(index).matching(pattern)
    }

    pub fn handle(&self, target: &Target<'a>, from_region: &'a str) -> Handle<'a> {
        (target.kind, self.inputs.cloud.region_of(target.kind, Some(from_region)), target.id)
    }

    /// The object that a ledger entry stands for; `None` once it is confirmed absent.
    pub fn locate(&self, entry: &'a Entry) -> Result<Option<&'a Object>, Halt> {
        let (kind, region) = (entry.kind, entry.region.as_str());
        match &entry.tie {
            Tie::Intent(intent) => intents::locate(self, entry, intent),
            Tie::Id(id) => {
                if let Some(locator) = entry.within.as_deref().and_then(|parent| kind.locator(parent, id)) {
                    self.ask(region, Question::Matching(kind, locator))?;
                }
                self.by_id(kind, region, id)
            }
        }
    }

    pub fn rivals(&self) -> &Rivals<'a> {
        self.rivals.get_or_init(|| Rivals::of(self.inputs.ledger))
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
