//! A monitor's journal: each edition of its rules, and where it met undated facts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use whilst_query::{Plan, PlanOptions};
use whilst_storage::model::{self, EnumDef, Field, FieldType, TimeUnit, TypeDef};
use whilst_storage::{List, Snapshot};

use super::state::unreadable;
use crate::live::Cut;
use crate::params::{Params, StoredParams};
use crate::rules::{Author, Source};
use crate::{Result, Rules, ValueType};

/// An entry of the journal. Its mark is the monitor's clock.
#[derive(Debug, Serialize, Deserialize)]
enum Note {
    /// An [`Edition`], as JSON.
    Edition(String),
    /// The undated facts from this sequence number up to the next such note were met at the marked time.
    Meeting(u64),
}

impl Note {
    fn entry(&self, mark: i64) -> (i64, Vec<u8>) {
        (mark.max(model::Timestamp::MIN.as_nanos()), postcard::to_allocvec(self).unwrap_or_default())
    }
}

pub(super) fn meeting_entry(at: Cut) -> (i64, Vec<u8>) {
    Note::Meeting(at.seq).entry(at.time)
}

/// The first fact of each run of undated facts that were met at one time, from this time on.
pub(super) fn meetings(snapshot: &Snapshot, monitor: &str, since: i64) -> Result<Vec<Cut>> {
    let mut meetings = Vec::new();
    for entry in snapshot.entries_marked(monitor, List::Journal, since..=i64::MAX)? {
        let entry = entry?;
        if let Note::Meeting(seq) =
            postcard::from_bytes(&entry.bytes).map_err(|_| unreadable("the journal", monitor))?
        {
            meetings.push(Cut { time: entry.mark, seq });
        }
    }
    Ok(meetings)
}

/// Rules as a monitor took them on, with the store's types of that moment.
///
/// The monitor goes on seeing those types, so a field or a type that is added later leaves its checkpoints good.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Edition {
    pub source: Source,
    pub params: StoredParams,
    pub types: Vec<TypeShape>,
    /// The name and the values of each enum whose places the rules take as numbers.
    numbered: Vec<(String, Vec<String>)>,
    /// Each rule's name and variables.
    pub rules: Vec<(String, Vec<String>)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct TypeShape {
    pub name: String,
    /// Each field's name and [`meaning`].
    pub fields: Vec<(String, String)>,
    longest: Option<i64>,
}

/// Its type as a `declare` spells it, and for a number in another unit than milliseconds, `@` and that unit's nanoseconds.
fn meaning(field: &Field) -> String {
    let unit = field.unit.filter(|&unit| unit != TimeUnit::Millis && *field.ty.item() != FieldType::Date);
    ValueType::of_field(&field.ty).to_string() + &unit.map(|unit| format!("@{}", unit.nanos())).unwrap_or_default()
}

/// An edition that is ready to run.
pub(super) struct Planned {
    pub edition: Edition,
    pub rules: Rules,
    pub plan: Arc<Plan>,
    pub filters: Arc<Plan>,
    pub warnings: Vec<String>,
    /// As they were when it was planned.
    types: Vec<Arc<TypeDef>>,
}

impl Edition {
    pub fn new(rules: &Rules, params: &Params, snapshot: &Snapshot) -> Result<Edition> {
        let rules = rules.against(&snapshot.types())?;
        let shape = |def: &TypeDef| TypeShape {
            name: def.name.clone(),
            fields: def.fields.iter().map(|it| (it.name.clone(), meaning(it))).collect(),
            longest: def.longest,
        };
        Ok(Edition {
            source: rules.source().clone(),
            params: params.to_stored(),
            types: rules.program().types.iter().map(|view| shape(&view.def)).collect(),
            numbered: rules.program().numbered.iter().map(|def| (def.name.clone(), def.values.clone())).collect(),
            rules: rules.iter().map(|rule| (rule.name().to_owned(), rule.bindings().to_vec())).collect(),
        })
    }

    pub fn read(snapshot: &Snapshot, monitor: &str, id: u64) -> Result<Edition> {
        let entry = snapshot.entries(monitor, List::Journal, id.saturating_sub(1))?.next().transpose()?;
        let edition = entry.and_then(|entry| match postcard::from_bytes(&entry.bytes) {
            Ok(Note::Edition(json)) => serde_json::from_str(&json).ok(),
            _ => None,
        });
        edition.ok_or_else(|| unreadable("the rule text", monitor))
    }

    pub fn entry(&self, clock: i64) -> (i64, Vec<u8>) {
        Note::Edition(serde_json::to_string(self).unwrap_or_default()).entry(clock)
    }

    /// Whether these are its rules, whatever their file is called.
    pub fn is_of(&self, rules: &Rules, params: &Params) -> bool {
        let renamed = Source { file_name: self.source.file_name.clone(), ..rules.source().clone() };
        renamed == self.source && params.to_stored() == self.params
    }

    /// Plans it with the functions of `like`, which also gives the name of the file if the text is the same.
    pub fn plan(self, snapshot: &Snapshot, like: Option<&Rules>) -> Result<Planned> {
        let seen = |shape: &TypeShape| {
            let mut def = TypeDef { longest: shape.longest, ..TypeDef::clone(&*snapshot.type_def(&shape.name)?) };
            def.fields.truncate(shape.fields.len());
            Some(Arc::new(def))
        };
        let types: Vec<_> = self.types.iter().filter_map(seen).collect();
        let rules = match like {
            Some(rules) if self.is_of(rules, &Params::from_stored(&self.params)) => rules.against(&types)?,
            _ => {
                let plugins = like.map(Rules::plugins).cloned().unwrap_or_default();
                Rules::check(self.source.clone(), Author::Monitor, plugins, types.clone())?
            }
        };
        let (program, params) = (rules.program(), Params::from_stored(&self.params));
        let options = PlanOptions { parameters: params.resolve(program, None)?, ..PlanOptions::default() };
        let plan = Arc::new(Plan::stream(program, &options).map_err(|found| rules.refuse(&found))?);
        let filters = Arc::new(Plan::plain_filters(program, &options).map_err(|found| rules.refuse(&found))?);
        Ok(Planned { warnings: params.warnings(program), edition: self, rules, plan, filters, types })
    }
}

impl Planned {
    /// Whether the store's types have changed what the rules mean, which needs a new edition, or an enum that they read
    /// has gained a value, which needs only a new plan.
    pub fn is_outgrown(&self, snapshot: &Snapshot) -> bool {
        self.is_renumbered(snapshot) || self.reads_changed_field(snapshot)
    }

    fn is_renumbered(&self, snapshot: &Snapshot) -> bool {
        self.edition.numbered.iter().any(|(name, values)| {
            let then = EnumDef { name: name.clone(), values: values.clone() };
            let types = snapshot.types();
            let stored = types.iter().flat_map(|def| &def.fields).filter_map(|field| field.ty.enum_def());
            stored
                .filter(|now| now.name == *name)
                .any(|now| now.evolve(&then).is_ok_and(|all| !all.values.starts_with(values)))
        })
    }

    fn reads_changed_field(&self, snapshot: &Snapshot) -> bool {
        self.plan.sources().iter().any(|source| {
            let name = &source.def.name;
            let shape = self.edition.types.iter().find(|shape| shape.name == *name);
            let planned = self.types.iter().find(|def| def.name == *name);
            let (Some(shape), Some(planned), Some(stored)) = (shape, planned, snapshot.type_def(name)) else {
                return false;
            };
            let fields = shape.fields.iter().zip(&planned.fields).zip(&stored.fields).enumerate();
            fields
                .filter(|(index, _)| source.fields.contains(index))
                .any(|(_, (((_, edited), planned), now))| *edited != meaning(now) || planned.ty != now.ty)
        })
    }
}
