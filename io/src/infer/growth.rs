//! How a type that was inferred takes what its sample did not show.
//!
//! | A row has | The type |
//! |---|---|
//! | A column that no field reads | Gains a field, inferred from the rows at hand |
//! | A fraction in a `long` | Makes it a `double`, unless that would round a value or change what a monitor computes |
//! | Something else in a `Date` | Gains a text field for that key, since a date does not remember its spelling |
//! | An array for one text or object | Makes the text a list or gains one beside it, unless rules in force name it |
//! | The first item of a list, which is no text | Makes it a list of the like, unless rules in force name it |
//! | Any other value that its field would change, such as `02134` | Makes it a `String`, unless rules in force name it |
//!
//! None of these changes what the rules in force mean. Each is declared at once, by the thread that reads, and the row is
//! then read again. Rows that are on their way to a commit fit the grown type too.

mod retyping;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use foldhash::{HashMap, HashSet};
use whilst::{ErrorKind, Rules, Store, TypeInfo, ValueType};

use super::draft::{Draft, MAX_FIELDS};
use super::origin::lacks_sources;
use crate::decode::cells::Outgrown;
use crate::decode::{Catalogue, Latest, Need, Route, Router, SURVEYED_ROWS, is_export};
use crate::error::{Error, Result, shorten};
use crate::frame::{Next, Rows};
use crate::notice::Notices;
use crate::options::Options;

/// What the readers of one feed share, so that they grow a type in one way.
pub struct Growth {
    store: Store,
    catalogue: Latest,
    options: Options,
    notices: Notices,
    /// The types and fields that must stay a `long`, or a list of texts. The store cannot tell while their values are on
    /// their way.
    pinned: Mutex<HashSet<(String, String)>>,
    /// The types and fields that rules needed as they are, and when.
    refused: Mutex<HashMap<(String, usize), Instant>>,
}

impl Growth {
    pub fn new(store: Store, catalogue: Latest, options: Options, notices: Notices) -> Self {
        let (pinned, refused) = Default::default();
        Growth { store, catalogue, options, notices, pinned, refused }
    }

    /// Makes room for the present row, which has just been refused. If it could, it goes back to before that row.
    ///
    /// When a field becomes text there is a new `catalogue`, so that the other inputs keep its spelling too.
    pub fn make_room(
        &self,
        file: &str,
        rows: &mut Rows,
        router: &mut Router,
        index: usize,
        catalogue: &mut Arc<Catalogue>,
    ) -> Result<bool> {
        let Some(need) = router.routes.get_mut(index).and_then(|route| route.need.take()) else { return Ok(false) };
        let (start, before) = (rows.start(), router.routes[index].info.clone());
        // Another reader may have done it already.
        if self.stored(&before)? == before {
            let place = format!("{file}, line {}", start.lines + 1);
            let is_date = |at| before.fields().nth(at).is_some_and(|it| *it.value_type().item() == ValueType::Date);
            let is_met = match need {
                Need::Columns if self.add_columns(file, rows, router, index, catalogue)? => true,
                Need::Columns if router.routes[index].nests.is_full() => false,
                Need::Columns => {
                    router.routes[index].nests.set_full(true);
                    true
                }
                Need::Field(field, Outgrown::Text(_)) if is_date(field) => self.add_text(&place, &before, field)?,
                Need::Field(field, Outgrown::Text(lists)) => {
                    let to = (0..lists).fold(ValueType::String, |item, _| ValueType::List(Box::new(item)));
                    self.widen(&place, &before, field, &to, catalogue)?
                }
                Need::Field(field, Outgrown::Array) => {
                    self.take_array(&place, rows, router, (index, field), catalogue)?
                }
                Need::Field(field, Outgrown::FirstItem(item)) => {
                    self.settle_items(&place, &mut router.routes[index], field, item, catalogue)?
                }
                Need::Field(field, how) => self.mend_number(&place, &mut router.routes[index], field, how)?,
            };
            if !is_met {
                return Ok(false);
            }
        }
        router.adopt(index, self.stored(&before)?, rows)?;
        if router.routes[index].fields.len() > before.fields().len() {
            look_ahead(rows, router, index, |rows, route| route.survey(rows.row()))?;
            router.routes[index].end_survey();
        }
        rows.rewind(start);
        Ok(true)
    }

    fn stored(&self, info: &TypeInfo) -> Result<TypeInfo> {
        Ok(self.store.types()?.into_iter().find(|stored| stored.name() == info.name()).unwrap_or_else(|| info.clone()))
    }

    fn add_columns(
        &self,
        file: &str,
        rows: &mut Rows,
        router: &mut Router,
        index: usize,
        catalogue: &Catalogue,
    ) -> Result<bool> {
        let info = router.routes[index].info.clone();
        let mut draft = Draft::new(info.name());
        draft.sources.clone_from(&router.routes[index].sources);
        look_ahead(rows, router, index, |rows, route| {
            draft.see(rows, route.new_columns(rows.row()).into_iter(), &self.options);
        })?;
        draft.end_input();
        let lacks_keys = lacks_sources(&self.store, &info)? && !is_export(rows.columns());
        let (fields, count) = draft.more_fields(&info, lacks_keys.then(|| rows.columns()));
        if rows.has_more_columns() || info.fields().len() + count > MAX_FIELDS {
            return Err(Error::input(format!(
                "{file} would give {} more than {MAX_FIELDS} columns or keys, which is too many to infer; \
                 `declare` what you need of it",
                info.name()
            )));
        }
        let gained = Vec::from_iter(fields.lines().map(str::trim)).join(", ").replace("{,", "{").replace(", }", " }");
        let (name, gained) = (info.name(), shorten(&gained, 300));
        let Some(grown) = self.compile(&info, &fields)?.filter(|_| count > 0) else {
            return Ok(self.stored(&info)? != info);
        };
        if self.store.would_confuse(&grown, catalogue.rules.as_ref())? {
            let advice = "Load the row without those rules, and put the name that they mean in double quotes";
            self.notices
                .warn_once(file, format!("{name} cannot gain {gained}, since SQL would confuse two names. {advice}"));
        } else if self.declare_compiled(&grown)? {
            self.notices.note(format!("{file}: {name} gains {gained}"));
        }
        Ok(self.stored(&info)? != info)
    }

    /// False if the store refuses.
    fn declare(&self, info: &TypeInfo, fields: &str) -> Result<bool> {
        self.compile(info, fields)?.map_or(Ok(false), |grown| self.declare_compiled(&grown))
    }

    fn compile(&self, info: &TypeInfo, fields: &str) -> Result<Option<Rules>> {
        let builder = Rules::builder().file_name("inferred").types(self.store.types()?);
        unless_invalid(builder.compile(&format!("declare {}\n{fields}\nend", info.name())))
    }

    fn declare_compiled(&self, grown: &Rules) -> Result<bool> {
        Ok(unless_invalid(self.store.declare(grown))?.is_some())
    }
}

fn unless_invalid<T>(outcome: whilst::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::InvalidRule => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// Shows the rows of one route that are at hand, from the present one on, and comes back to that.
fn look_ahead(
    rows: &mut Rows,
    router: &mut Router,
    index: usize,
    mut see: impl FnMut(&Rows, &mut Route),
) -> Result<()> {
    let start = rows.start();
    rows.rewind(start);
    for _ in 0..SURVEYED_ROWS {
        match rows.next_at_hand() {
            Next::Row if !rows.repeats_header() && router.route(rows)?.ok() == Some(index) => {
                see(rows, &mut router.routes[index]);
            }
            Next::Pending | Next::End => break,
            _ => {}
        }
    }
    rows.rewind(start);
    rows.next_at_hand();
    Ok(())
}
