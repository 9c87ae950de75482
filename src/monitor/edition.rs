//! A monitor's journal: each edition of its rules, and where it met the undated facts of format 1.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use whilst_query::program::{Footing, Meaning, Metadata, Program, Rule};
use whilst_query::{Firing, Plan, PlanOptions, Position};
use whilst_storage::model::{self, EnumDef, Extent, Field, FieldType, TimeUnit, TypeDef};
use whilst_storage::{List, Snapshot};

use super::repeat::{Repeat, is_among};
use super::state::{State, unreadable};
use crate::params::{Params, StoredParams};
use crate::rules::{Signature, Source};
use crate::{Result, Rules, ValueType};

/// An entry of the journal. Its mark is the monitor's clock.
#[derive(Debug, Serialize, Deserialize)]
enum Note {
    /// An [`Edition`], as JSON.
    Edition(String),
    /// The undated facts from this sequence number on were met at the marked time. Format 1 gave them no dates.
    Meeting(u64),
}

impl Note {
    fn entry(&self, mark: i64) -> (i64, Vec<u8>) {
        (mark.max(model::Timestamp::MIN.as_nanos()), postcard::to_allocvec(self).unwrap_or_default())
    }
}

pub(super) fn meeting_entry(at: Position) -> (i64, Vec<u8>) {
    Note::Meeting(at.seq).entry(at.time)
}

/// Each sequence number from which undated facts were met, with the time.
pub(super) fn meetings(snapshot: &Snapshot, monitor: &str) -> Result<Vec<(u64, i64)>> {
    let mut meetings = Vec::new();
    for entry in snapshot.entries(monitor, List::Journal, 0)? {
        let entry = entry?;
        if let Note::Meeting(seq) =
            postcard::from_bytes(&entry.bytes).map_err(|_| unreadable("the journal", monitor))?
        {
            meetings.push((seq, entry.mark));
        }
    }
    Ok(meetings)
}

/// Rules as a monitor took them on, with the store's types of that moment.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Edition {
    pub source: Source,
    pub params: StoredParams,
    pub types: Vec<TypeShape>,
    /// The name and the values of each enum whose places the rules take as numbers.
    numbered: Vec<(String, Vec<String>)>,
    /// Each rule's name and variables.
    pub rules: Vec<(String, Vec<String>)>,
    /// Of each rule that has some.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metadata: BTreeMap<String, Metadata>,
    /// Of its rule groups. Format 1 did not store them.
    #[serde(default)]
    pub meanings: Option<BTreeSet<Meaning>>,
    /// Nor [these](Planned::lookbacks).
    #[serde(default)]
    pub lookbacks: Option<BTreeMap<String, Option<i64>>>,
    /// The id of the edition before it, and the position at which it took over from that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<(u64, Position)>,
    /// The rules of that edition whose open episodes ended there, since no rule of this one can go on with them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ends: Vec<String>,
    /// If only its types have gained fields, the id of the first edition of these rules. It has that one's `follows` and `ends`,
    /// and its time too, so that a late row is judged with all of its fields.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grown_from: Option<u64>,
    /// The matches that it leaves out, since an earlier edition reported their events under a shorter deadline.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub repeats: BTreeSet<Repeat>,
    /// Those that were plugged in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    functions: Vec<Signature>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct TypeShape {
    pub name: String,
    /// Each field's name and [`meaning`].
    pub fields: Vec<(String, String)>,
    longest: Option<i64>,
}

impl TypeShape {
    /// The stored type with only the fields that it had then. None if it has been dropped, and declared anew with others.
    ///
    /// The rules may have had more, if a type that it holds had just grown. Compiling them adds those again, in the same order.
    fn as_it_was(&self, now: &TypeDef) -> Option<Arc<TypeDef>> {
        let end = if let Extent::Duration(field) | Extent::End(field) = now.extent { Some(field) } else { None };
        let shared = now.fields.iter().zip(&self.fields).take_while(|(now, (name, _))| now.name == *name).count();
        let is_inside = |(name, _): &(String, String)| name.contains('.');
        (self.fields[shared..].iter().all(is_inside) && now.timestamp.max(end) < Some(shared))
            .then(|| Arc::new(TypeDef { longest: self.longest, fields: now.fields[..shared].to_vec(), ..now.clone() }))
    }
}

/// Its type as a `declare` spells it, and for a number in another unit than milliseconds, `@` and that unit's nanoseconds.
fn meaning(field: &Field) -> String {
    let unit = field.unit.filter(|&unit| unit != TimeUnit::Millis && *field.ty.item() != FieldType::Date);
    ValueType::of_field(&field.ty).to_string() + &unit.map(|unit| format!("@{}", unit.nanos())).unwrap_or_default()
}

fn metadata(rules: &Rules) -> BTreeMap<String, Metadata> {
    let tagged = rules.program().rules.iter().filter(|rule| !rule.metadata.entries().is_empty());
    tagged.map(|rule| (rule.name.to_string(), rule.metadata.clone())).collect()
}

/// An edition that is ready to run.
pub(super) struct Planned {
    pub edition: Edition,
    pub rules: Rules,
    pub plan: Arc<Plan>,
    pub warnings: Vec<String>,
    /// The store's, when it was planned.
    types: Vec<Arc<TypeDef>>,
}

impl Edition {
    /// `before` is the edition that it follows.
    pub fn new(rules: &Rules, params: &Params, stored: &[Arc<TypeDef>], before: Option<&Edition>) -> Result<Edition> {
        let rules = rules.against(stored)?;
        // Values that an enum gains at its end give no other value a new number, so the rules mean the same.
        let numbered = |def: &Arc<EnumDef>| {
            let mut known = before.into_iter().flat_map(|before| &before.numbered);
            let known = known.find(|(name, values)| *name == def.name && def.values.starts_with(values));
            known.cloned().unwrap_or_else(|| (def.name.clone(), def.values.clone()))
        };
        let shape = |def: &TypeDef| TypeShape {
            name: def.name.clone(),
            fields: def.fields.iter().map(|it| (it.name.clone(), meaning(it))).collect(),
            longest: def.longest,
        };
        Ok(Edition {
            source: rules.source().clone(),
            params: params.to_stored(),
            types: rules.program().types.iter().map(|view| shape(&view.def)).collect(),
            numbered: rules.program().numbered.iter().map(numbered).collect(),
            metadata: metadata(&rules),
            meanings: None,
            lookbacks: None,
            follows: None,
            ends: Vec::new(),
            grown_from: None,
            repeats: before.map(|it| it.repeats.clone()).unwrap_or_default(),
            functions: rules.signatures(),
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

    /// Without its queries, if it can tell them apart.
    pub fn rule_names(&self) -> Vec<&str> {
        let is_rule = |name: &&str| self.lookbacks.as_ref().is_none_or(|rules| rules.contains_key(*name));
        self.rules.iter().map(|(name, _)| name.as_str()).filter(is_rule).collect()
    }

    /// Whether a monitor tells what these rules give.
    pub fn reports(&self, state: &State, firing: &Firing) -> bool {
        state.known.has(firing) && !is_among(firing, &self.repeats) && !is_among(firing, &state.late_repeats)
    }

    pub fn entry(&self, clock: i64) -> (i64, Vec<u8>) {
        Note::Edition(serde_json::to_string(self).unwrap_or_default()).entry(clock)
    }

    /// Whether these are its rules, whatever their first file is called, unless that names a row pattern. Format 1 took no metadata from the same text.
    pub fn is_of(&self, rules: &Rules, params: &Params) -> bool {
        let renamed = Source { file_name: self.source.file_name.clone(), ..rules.source().clone() };
        let is_known = |rule: &Rule| rule.row_pattern.is_none() || self.rules.iter().any(|it| *it.0 == *rule.name);
        renamed == self.source
            && rules.program().rules.iter().all(is_known)
            && params.to_stored() == self.params
            && metadata(rules) == self.metadata
    }

    /// Whether its rules read a type, or do not compile without it.
    pub fn needs(&self, type_name: &str, mut stored: Vec<Arc<TypeDef>>) -> bool {
        // Rules that call a program's functions cannot be planned here.
        let Ok(planned) = self.clone().plan(stored.clone(), None) else { return self.source.text.contains(type_name) };
        stored.retain(|def| def.name != type_name);
        planned.plan.sources().iter().any(|it| it.def.name == type_name) || self.clone().plan(stored, None).is_err()
    }

    /// Plans it to be run again over its own time. Also gives the rules that would not mean what they did, since `like` lacks
    /// a function of theirs or a field has been given another type.
    pub fn plan_again(self, stored: Vec<Arc<TypeDef>>, like: &Rules) -> Result<(Planned, BTreeSet<String>)> {
        let (had, has) = (self.functions.clone(), like.signatures());
        let gone = Vec::from_iter(had.iter().filter(|function| !has.contains(function)));
        let retypes = self.retypes(&stored);
        if gone.is_empty() && retypes.is_empty() {
            return Ok((self.plan(stored, Some(like))?, BTreeSet::new()));
        }
        let planned = self.plan(stored, Some(&like.with_stand_ins(&gone)))?;
        let (program, then) = (planned.rules.program(), planned.edition.meanings.as_ref());
        let changed = planned.plan.groups().iter().filter(|it| then.is_some_and(|all| !all.contains(&it.meaning())));
        let changed: BTreeSet<_> = changed.flat_map(|group| group.rule_names()).collect();
        let are_doubles = retypes.iter().all(|(then, now)| then.replace("long", "double") == *now);
        let is_stranded = |rule: &&Rule| {
            let Footing { plugins, minds_doubles } = Footing::of(program, rule);
            gone.iter().any(|function| plugins.contains(&function.name))
                || changed.contains(&rule.name) && (minds_doubles || !are_doubles)
        };
        let stranded = program.rules.iter().filter(is_stranded).map(|rule| rule.name.to_string()).collect();
        Ok((planned, stranded))
    }

    /// The [`meaning`] then and now of each field that has changed.
    fn retypes(&self, stored: &[Arc<TypeDef>]) -> Vec<(String, String)> {
        let types =
            self.types.iter().filter_map(|shape| Some((shape, stored.iter().find(|it| it.name == shape.name)?)));
        let fields = types.flat_map(|(shape, def)| shape.fields.iter().zip(&def.fields));
        fields.map(|((_, then), now)| (then.clone(), meaning(now))).filter(|(then, now)| then != now).collect()
    }

    /// Plans it with the functions of `like`, which also gives the name of the file if the text is the same.
    pub fn plan(self, stored: Vec<Arc<TypeDef>>, like: Option<&Rules>) -> Result<Planned> {
        let seen = |shape: &TypeShape| shape.as_it_was(stored.iter().find(|def| def.name == shape.name)?);
        let types: Vec<_> = self.types.iter().filter_map(seen).collect();
        let rules = match like {
            Some(rules) if self.is_of(rules, &Params::from_stored(&self.params)) => rules.against(&types)?,
            _ => Rules::stored(self.source.clone(), like, types)?,
        };
        let numbered =
            |(name, values): &(String, Vec<String>)| Arc::new(EnumDef { name: name.clone(), values: values.clone() });
        let numbered: Vec<_> = self.numbered.iter().map(numbered).collect();
        let renumbered =
            (numbered != rules.program().numbered).then(|| Program { numbered, ..rules.program().clone() });
        let (program, params) = (renumbered.as_ref().unwrap_or(rules.program()), Params::from_stored(&self.params));
        let options = PlanOptions { parameters: params.resolve(program, None)?, ..PlanOptions::default() };
        let plan = Arc::new(Plan::stream(program, &options).map_err(|found| rules.refuse(&found))?);
        Ok(Planned { warnings: params.warnings(program), edition: self, rules, plan, types: stored })
    }
}

impl Planned {
    /// Of each rule's group, in nanoseconds.
    pub fn lookbacks(&self) -> BTreeMap<String, Option<i64>> {
        let groups = self.plan.groups().iter();
        groups.flat_map(|group| group.rule_names().map(|name| (name.to_string(), group.lookback()))).collect()
    }

    /// Its rules with `@resolve` that the next ones lack, or have without it or with another kind of key.
    pub fn ended_by(&self, next: &Planned) -> Vec<String> {
        let key_of = |rule: &Rule, program: &Program| rule.resolved_key(|id| program.types[id].def.name.clone());
        let (before, after) = (self.rules.program(), next.rules.program());
        let keys = BTreeMap::from_iter(after.rules.iter().map(|rule| (&rule.name, key_of(rule, after))));
        let resolving = before.rules.iter().filter(|rule| rule.episodes.resolves);
        let ended = resolving.filter(|rule| keys.get(&rule.name) != Some(&key_of(rule, before)));
        ended.map(|rule| rule.name.to_string()).collect()
    }

    /// Whether a type that the rules read has changed since it was planned.
    pub fn is_stale(&self, snapshot: &Snapshot) -> bool {
        let shape =
            |def: &TypeDef| (def.longest, def.fields.iter().map(|it| (it.ty.clone(), it.unit)).collect::<Vec<_>>());
        let has_changed = |name: &String| {
            let planned = self.types.iter().find(|def| def.name == *name);
            planned.map(|def| shape(def)) != snapshot.type_def(name).map(|def| shape(&def))
        };
        self.plan.sources().iter().any(|source| has_changed(&source.def.name)) || self.is_renumbered(snapshot)
    }

    /// Whether a type that the rules read has fields that the edition does not know.
    pub fn is_outgrown(&self, snapshot: &Snapshot) -> bool {
        let has_grown =
            |def: &TypeDef| snapshot.type_def(&def.name).is_some_and(|now| now.fields.len() > def.fields.len());
        self.plan.sources().iter().any(|source| has_grown(&source.def))
    }

    /// Whether a value that the rules read means something else than it did under the edition.
    pub fn is_retyped(&self, snapshot: &Snapshot) -> bool {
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
            let (Some(shape), Some(stored)) = (shape, snapshot.type_def(name)) else { return false };
            let mut fields = shape.fields.iter().zip(&stored.fields).enumerate();
            fields.any(|(index, ((_, then), now))| source.fields.contains(&index) && *then != meaning(now))
        })
    }
}
