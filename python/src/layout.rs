//! The columns of a run's table. They depend on the rules and the stored types, and never on the matches.

use std::collections::HashMap;

use whilst::{BindingType, Match, RuleInfo, TypeInfo, Value, ValueType};

use crate::failure::{Failure, Result};

/// A variable of one of these names keeps its `$`, as on the command line, which has more columns.
const RESERVED: [&str; 6] = ["change", "rule", "at", "late", "outputs", "inserted"];
const TEXT: BindingType = BindingType::Scalar(ValueType::String);

#[derive(Debug, Default)]
pub struct Layout {
    pub columns: Vec<(String, BindingType)>,
    /// By rule and then by variable, a place for each type that the variable can have.
    rules: HashMap<String, Vec<Vec<Place>>>,
    /// Whether the last two columns are `outputs` and `inserted`.
    has_actions: bool,
}

#[derive(Debug)]
struct Place {
    ty: BindingType,
    /// Of the name of a record's type, if the variable can have another type too.
    type_column: Option<usize>,
    /// One for a plain value. For a record, one for each of its [`parts`].
    columns: Vec<usize>,
}

impl Layout {
    pub fn new(rules: &[RuleInfo<'_>], runs_actions: bool) -> Layout {
        let mut layout = Layout::default();
        layout.column("rule".to_owned(), TEXT);
        layout.column("at".to_owned(), BindingType::Scalar(ValueType::Date));
        let mut types: HashMap<&str, Vec<BindingType>> = HashMap::new();
        for (rule, name) in rules.iter().flat_map(|rule| rule.bindings().iter().map(move |name| (rule, name))) {
            types.entry(name).or_default().extend(rule.binding_types(name));
        }
        types.values_mut().for_each(Vec::dedup);
        for rule in rules {
            let places = |name: &String| {
                let varies = types[name.as_str()].len() > 1;
                rule.binding_types(name).into_iter().map(|ty| layout.place(name, ty, varies)).collect()
            };
            let places = rule.bindings().iter().map(places).collect();
            layout.rules.insert(rule.name().to_owned(), places);
        }
        layout.tell_apart();
        layout.has_actions = runs_actions && rules.iter().any(|rule| rule.has_action());
        for name in ["outputs", "inserted"].into_iter().filter(|_| layout.has_actions) {
            layout.columns.push((name.to_owned(), BindingType::List(Box::new(TEXT))));
        }
        layout
    }

    fn place(&mut self, name: &str, ty: BindingType, varies: bool) -> Place {
        let BindingType::Record(info) = &ty else {
            let name = if RESERVED.contains(&name) { format!("${name}") } else { name.to_owned() };
            return Place { columns: vec![self.column(name, ty.clone())], type_column: None, ty };
        };
        let type_column = varies.then(|| self.column(format!("{name}.@type"), TEXT));
        let columns = parts(info).map(|(part, ty)| self.column(format!("{name}.{part}"), ty)).collect();
        Place { ty, type_column, columns }
    }

    fn column(&mut self, name: String, ty: BindingType) -> usize {
        let column = (name, ty);
        self.columns.iter().position(|known| *known == column).unwrap_or_else(|| {
            self.columns.push(column);
            self.columns.len() - 1
        })
    }

    /// Adds their types to the names of columns that would have the same one.
    fn tell_apart(&mut self) {
        let mut uses: HashMap<String, usize> = HashMap::new();
        self.columns.iter().for_each(|(name, _)| *uses.entry(name.clone()).or_default() += 1);
        for (name, ty) in self.columns.iter_mut().filter(|(name, _)| uses[name] > 1) {
            *name = format!("{name}:{}", spell(ty));
        }
    }

    /// Sets the cells that a match has, in a row of nulls.
    pub fn fill(&self, found: &Match, row: &mut [Value]) -> Result<()> {
        (row[0], row[1]) = (found.rule().into(), found.at().into());
        let places = self.rules.get(found.rule()).map_or(&[][..], Vec::as_slice);
        for (index, (name, value)) in found.bindings().enumerate().filter(|(_, (_, value))| *value != Value::Null) {
            let place = places.get(index).and_then(|places| places.iter().find(|place| fits(&value, &place.ty)));
            let place = place.ok_or_else(|| Failure::argument(format!("no column can hold `${name}`: {value}")))?;
            if let Value::Record(record) = &value {
                place.type_column.into_iter().for_each(|column| row[column] = record.type_name().into());
                place.columns.iter().zip(cells(record)).for_each(|(&column, cell)| row[column] = cell);
            } else {
                row[place.columns[0]] = value;
            }
        }
        if let (true, [.., outputs, inserted]) = (self.has_actions, row) {
            let printed = found.outputs().map(|output| serde_json::to_string(&output));
            *outputs = printed.collect::<serde_json::Result<Vec<_>>>()?.into();
            let made = found.inserted().map(|record| serde_json::to_string(&record));
            *inserted = made.collect::<serde_json::Result<Vec<_>>>()?.into();
        }
        Ok(())
    }
}

/// The name and type of each of the [`cells`] of a record.
pub fn parts(info: &TypeInfo) -> impl Iterator<Item = (&str, BindingType)> {
    fn of_field(ty: ValueType) -> BindingType {
        if let ValueType::List(item) = ty {
            BindingType::List(Box::new(of_field(*item)))
        } else {
            BindingType::Scalar(ty)
        }
    }
    let fields = info.fields().map(|field| (field.name(), of_field(field.value_type())));
    [("@seq", BindingType::Scalar(ValueType::Long))].into_iter().chain(fields)
}

pub fn cells(record: &whilst::Record) -> impl Iterator<Item = Value> {
    [record.seq().map(|seq| seq as i64).into()].into_iter().chain(record.fields().map(|(_, value)| value))
}

fn fits(value: &Value, ty: &BindingType) -> bool {
    match (value, ty) {
        (Value::Null, _)
        | (Value::Boolean(_), BindingType::Scalar(ValueType::Boolean))
        | (Value::Long(_), BindingType::Scalar(ValueType::Long))
        | (Value::Double(_), BindingType::Scalar(ValueType::Double))
        | (Value::Date(_), BindingType::Scalar(ValueType::Date))
        | (Value::String(_), BindingType::Scalar(ValueType::String)) => true,
        (Value::List(items), BindingType::List(item)) => items.iter().all(|value| fits(value, item)),
        (Value::Record(record), BindingType::Record(info)) => record.type_name() == info.name(),
        _ => false,
    }
}

fn spell(ty: &BindingType) -> String {
    match ty {
        BindingType::Scalar(ty) => ty.to_string(),
        BindingType::Record(info) => info.name().to_owned(),
        BindingType::List(item) => format!("List<{}>", spell(item)),
        other => format!("{other:?}"),
    }
}
