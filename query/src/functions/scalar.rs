//! Functions of single values.

use std::sync::Arc;

use jiff::tz::TimeZone;
use whilst_storage::model::{EnumDef, TypeDef, Value};

use super::builtin::Builtin;
use super::display::write_value;
use super::network::{Address, Networks};
use super::{DatePart, ScalarPlugin, object};
use crate::types::Type;

/// A pure function. A method's receiver is its first argument.
#[derive(Debug, Clone)]
pub enum Scalar {
    /// Any number of values, as one string.
    Join,
    Builtin(&'static Builtin),
    DatePart(DatePart, TimeZone),
    /// The place of a value in its enum.
    Ordinal(Arc<EnumDef>),
    /// Whether a text is an address in one of these.
    InNetworks(Arc<Networks>),
    Plugin(Arc<ScalarPlugin>),
    /// A record, or a list of them, from its [parts](super::object).
    Object(Arc<TypeDef>),
    /// One of those parts.
    PartOf(usize),
}

impl Scalar {
    /// Gives a value of the type that the checker gave the call, or null.
    pub fn apply(&self, arguments: &[Value]) -> Value {
        let result = match (self, arguments) {
            (Scalar::Join, _) => {
                let mut text = String::new();
                arguments.iter().for_each(|value| write_value(&mut text, value));
                Some(Value::String(text.into()))
            }
            (Scalar::Builtin(builtin), _) => (builtin.apply)(arguments),
            (Scalar::DatePart(part, zone), [Value::Date(date)]) => part.of(*date, zone),
            (Scalar::Ordinal(def), [Value::String(name)]) => {
                def.values.iter().position(|value| **value == **name).map(|place| Value::Long(place as i64))
            }
            (Scalar::InNetworks(networks), [Value::String(text)]) => {
                Address::parse(text).map(|address| Value::Boolean(networks.contain(address)))
            }
            (Scalar::InNetworks(_), [Value::List(all)]) => {
                Some(Value::Boolean(all.iter().any(|it| self.apply(std::slice::from_ref(it)) == Value::Boolean(true))))
            }
            (Scalar::Object(def), _) => Some(object::assemble(def, &Vec::from_iter(arguments))),
            (Scalar::PartOf(part), [records]) => object::part_of(records, *part),
            (Scalar::Plugin(plugin), _) => Some((plugin.apply)(arguments)).filter(|value| fits(value, &plugin.result)),
            _ => None,
        };
        result.unwrap_or(Value::Null)
    }
}

fn fits(value: &Value, ty: &Type) -> bool {
    match (value, ty) {
        (Value::List(items), Type::List(item)) => items.iter().all(|value| fits(value, item)),
        (Value::Null, _)
        | (Value::Boolean(_), Type::Boolean)
        | (Value::Long(_), Type::Long)
        | (Value::Double(_), Type::Double)
        | (Value::Decimal(_), Type::Decimal)
        | (Value::Date(_), Type::Date)
        | (Value::String(_), Type::String) => true,
        _ => false,
    }
}
