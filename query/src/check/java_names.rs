//! What Java calls its types, and the getters and setters of fields.

use whilst_storage::model::{FieldType, TypeDef};

/// Java's other names for a `Date`. A declared type may have one of them.
pub fn is_instant(name: &str) -> bool {
    matches!(name, "Instant" | "Timestamp" | "LocalDate" | "LocalDateTime" | "ZonedDateTime" | "OffsetDateTime")
}

pub fn is_list(name: &str) -> bool {
    matches!(name, "List" | "ArrayList" | "LinkedList" | "Collection")
}

pub fn is_map(name: &str) -> bool {
    matches!(name, "Map" | "HashMap" | "LinkedHashMap" | "TreeMap" | "ConcurrentHashMap")
}

pub fn simple_type(name: &str) -> Option<FieldType> {
    Some(match name {
        "String" => FieldType::String,
        "long" | "Long" | "int" | "Integer" | "short" | "Short" | "byte" | "Byte" => FieldType::Long,
        "double" | "Double" | "float" | "Float" => FieldType::Double,
        "boolean" | "Boolean" => FieldType::Boolean,
        "BigDecimal" => FieldType::Decimal,
        "Date" => FieldType::Date,
        _ => return None,
    })
}

/// The field that `getAmount`, `isPaid` or `setAmount` is about, given the name without its prefix.
pub fn property(def: &TypeDef, name: &str) -> Option<usize> {
    property_among(def.fields.iter().map(|field| &*field.name), name)
}

fn property_among<'f>(mut fields: impl Iterator<Item = &'f str>, name: &str) -> Option<usize> {
    fields.position(|field| capitalized(field).eq(name.chars()))
}

pub fn capitalized(name: &str) -> impl Iterator<Item = char> {
    let mut chars = name.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars)
}

pub fn getter(def: &TypeDef, name: &str) -> Option<usize> {
    getter_among(def.fields.iter().map(|field| &*field.name), name)
}

/// The field that has this getter, or else this name.
pub fn getter_among<'f>(mut fields: impl Iterator<Item = &'f str> + Clone, name: &str) -> Option<usize> {
    let capitalized = name.strip_prefix("get").or_else(|| name.strip_prefix("is"));
    capitalized.and_then(|name| property_among(fields.clone(), name)).or_else(|| fields.position(|field| field == name))
}
