//! How a type is stored.

use std::sync::Arc;

use super::{Codec, choice, record, stored_as};
use crate::model::{Arrives, EnumDef, Extent, Field, FieldType, Reading, Role, TimeUnit, Timestamp, TypeDef};

record!(TypeDef { name, role, fields, timestamp, extent, arrives, longest });
record!(Field { name, ty, key, text, unit, reading });
record!(Reading { source, format, zone, nulls, extract, compute });
record!(EnumDef { name, values });
choice!(Role { 0 => Event, 1 => Fact });
choice!(Extent { 0 => Point, 1 => Duration(field), 2 => End(field) });
choice!(Arrives { 0 => Start, 1 => End });
choice!(TimeUnit { 0 => Nanos, 1 => Micros, 2 => Millis, 3 => Seconds, 4 => Minutes, 5 => Hours, 6 => Days });
choice!(FieldType { 0 => String, 1 => Long, 2 => Double, 3 => Boolean, 4 => Date, 5 => Enum(def), 6 => List(item) });
stored_as!(Timestamp, i64, |time| time.as_nanos(), |nanos| Some(Timestamp::from_nanos(nanos)));
stored_as!(Arc<TypeDef>, TypeDef, |def| TypeDef::clone(def), |def| Some(Arc::new(def)));

impl Codec for Box<FieldType> {
    fn put(&self, out: &mut Vec<u8>) {
        FieldType::put(self, out);
    }

    fn get(bytes: &mut &[u8]) -> Option<Self> {
        // No list holds lists, so no input can make this recurse further.
        (bytes.first() != Some(&6)).then(|| FieldType::get(bytes).map(Box::new))?
    }
}
