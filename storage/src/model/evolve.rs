//! How a stored type may change: by a new field, a new enum value, `long` becoming `double`, or a field becoming text.

use foldhash::HashMap;

use super::{EnumDef, Extent, Field, FieldType, Reading, TimeUnit, TypeDef};

impl TypeDef {
    /// This stored type with what `declared` adds to it. Fields are matched by name and keep their indexes.
    /// The error says what conflicts, and shows both sides.
    pub fn evolve(&self, declared: &TypeDef) -> Result<TypeDef, String> {
        let conflict = |what: &str, stored: String, declared: String| {
            format!("{what} of {} is {stored} in the store, but is declared as {declared}", self.name)
        };
        for ((what, ours), (_, theirs)) in self.annotations().into_iter().zip(declared.annotations()) {
            if ours != theirs {
                return Err(conflict(what, ours, theirs));
            }
        }
        if let (Some(ours), Some(theirs)) = (self.longest, declared.longest)
            && ours != theirs
        {
            return Err(conflict("@longest", format!("{ours}ns"), format!("{theirs}ns")));
        }
        let mut merged = TypeDef { longest: self.longest.or(declared.longest), ..self.clone() };
        let indexes = self.field_indexes();
        for field in &declared.fields {
            let Some(&index) = indexes.get(&*field.name) else {
                merged.fields.push(field.clone());
                continue;
            };
            let stored = &mut merged.fields[index];
            let what = format!("field {}", field.name);
            stored.ty =
                widest(&stored.ty, &field.ty).ok_or_else(|| conflict(&what, name(&stored.ty), name(&field.ty)))?;
            stored.text |= field.text;
            stored.reading = field.reading.clone();
            // A Date's unit only says how it is read. A number's says what the stored numbers mean.
            if let Some((ours, theirs)) = stored.unit.zip(field.unit)
                && ours != theirs
                && *stored.ty.item() != FieldType::Date
            {
                return Err(conflict(
                    &what,
                    format!("in {ours:?}").to_lowercase(),
                    format!("in {theirs:?}").to_lowercase(),
                ));
            }
            stored.unit = field.unit.or(stored.unit);
        }
        Ok(merged)
    }

    /// With one field as `String` or `List<String>`. None if more than its type would change with it.
    pub fn widened(&self, index: usize, ty: &FieldType) -> Option<TypeDef> {
        let field = self.fields.get(index)?;
        let is_time = self.timestamp == Some(index)
            || matches!(self.extent, Extent::Duration(last) | Extent::End(last) if last == index);
        let is_computed_from =
            |other: &Field| other.reading.compute.as_ref().is_some_and(|it| it.contains(&*field.name));
        let outer_lists = self.owner(&field.name).map_or(0, |owner| self.fields[owner].ty.lists());
        // A text can become a list of one.
        let is_text = field.ty == FieldType::String.in_lists(outer_lists) && !field.text;
        let most_lists = field.ty.lists() + usize::from(is_text);
        let keeps_shape = (outer_lists..=most_lists).contains(&ty.lists()) && !field.ty.has_members();
        let is_tied =
            is_time || field.key || field.reading.compute.is_some() || self.fields.iter().any(is_computed_from);
        if is_tied || !keeps_shape || *ty.item() != FieldType::String {
            return None;
        }
        let (mut widened, reading) = (self.clone(), Reading { format: None, zone: None, ..field.reading.clone() });
        widened.fields[index] = Field { ty: ty.clone(), unit: None, reading, ..field.clone() };
        Some(widened)
    }

    /// With other items in a list of texts. That is sound only if the list has had none.
    pub fn with_items(&self, index: usize, item: FieldType) -> Option<TypeDef> {
        let field =
            self.fields.get(index).filter(|it| it.ty.lists() > 0 && *it.ty.item() == FieldType::String && !it.text)?;
        let mut changed = self.widened(index, &field.ty)?;
        changed.fields[index].ty = item.in_lists(field.ty.lists());
        Some(changed)
    }

    /// For whoever looks up every field, of which there can be thousands.
    pub fn field_indexes(&self) -> HashMap<&str, usize> {
        self.fields.iter().enumerate().map(|(index, field)| (&*field.name, index)).collect()
    }

    /// What can never change, in words.
    fn annotations(&self) -> [(&'static str, String); 5] {
        let time = |index: usize| match self.fields.get(index) {
            Some(Field { name, ty: FieldType::Date, .. }) => name.clone(),
            Some(Field { name, unit, .. }) => format!("{name} (in {:?})", unit.unwrap_or(TimeUnit::Millis)),
            None => "missing".into(),
        };
        let extent = match self.extent {
            Extent::Point => "its start".into(),
            Extent::Duration(field) => format!("@duration({})", time(field)),
            Extent::End(field) => format!("@end({})", time(field)),
        };
        let mut keys: Vec<&str> = self.fields.iter().filter(|field| field.key).map(|field| &*field.name).collect();
        keys.sort_unstable();
        [
            ("@role", format!("{:?}", self.role).to_lowercase()),
            ("@timestamp", self.timestamp.map_or("none".into(), time)),
            ("the end", extent),
            ("@arrives", format!("{:?}", self.arrives).to_lowercase()),
            ("@key", if keys.is_empty() { "none".into() } else { keys.join(", ") }),
        ]
    }
}

impl EnumDef {
    /// With the new values of `declared`, each as late as the order of `declared` allows. Stored values keep their order.
    pub fn evolve(&self, declared: &EnumDef) -> Result<EnumDef, String> {
        let conflict = |what: &str| {
            let [ours, theirs] = [self, declared].map(|def| def.values.join(", "));
            Err(format!("{what} {} is {ours} in the store, but is declared as {theirs}", self.name))
        };
        // With no value in common, it is another enum of the same name.
        if !self.values.is_empty()
            && !declared.values.is_empty()
            && !declared.values.iter().any(|it| self.values.contains(it))
        {
            return conflict("the enum");
        }
        let (mut values, mut new, mut left) = (Vec::new(), Vec::new(), &self.values[..]);
        for value in &declared.values {
            match left.iter().position(|stored| stored == value) {
                Some(place) => {
                    values.extend_from_slice(&left[..place]);
                    values.append(&mut new);
                    values.push(value.clone());
                    left = &left[place + 1..];
                }
                None if self.values.contains(value) => return conflict("the order of"),
                None => new.push(value.clone()),
            }
        }
        Ok(EnumDef { name: self.name.clone(), values: [&values, left, &new].concat() })
    }
}

fn widest(stored: &FieldType, declared: &FieldType) -> Option<FieldType> {
    Some(match (stored, declared) {
        (FieldType::Long, FieldType::Double) | (FieldType::Double, FieldType::Long) => FieldType::Double,
        (FieldType::List(ours), FieldType::List(theirs)) => FieldType::List(Box::new(widest(ours, theirs)?)),
        (FieldType::Enum(ours), FieldType::Enum(theirs)) if ours.name == theirs.name => {
            FieldType::Enum(ours.evolve(theirs).ok()?)
        }
        (FieldType::Object(ours), FieldType::Object(theirs)) => FieldType::Object(theirs.clone().or(ours.clone())),
        _ if stored == declared => stored.clone(),
        _ => return None,
    })
}

fn name(ty: &FieldType) -> String {
    match ty {
        FieldType::String => "String".into(),
        FieldType::Long => "long".into(),
        FieldType::Double => "double".into(),
        FieldType::Decimal => "BigDecimal".into(),
        FieldType::Boolean => "boolean".into(),
        FieldType::Date => "Date".into(),
        FieldType::Enum(def) => def.name.clone(),
        FieldType::Object(name) => name.clone().unwrap_or_else(|| "an object".into()),
        FieldType::Map => "Map".into(),
        FieldType::List(item) => format!("List<{}>", name(item)),
    }
}
