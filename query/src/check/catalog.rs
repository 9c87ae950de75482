//! What a file's rules can name: types, enums, windows and globals.

use std::collections::HashMap;
use std::sync::Arc;

use whilst_storage::model::{Arrives, EnumDef, Extent, FieldType, Role, TypeDef, Value};

use super::builtins::FUNCTIONS;
use super::findings::{Checked, Findings, too_deep};
use super::java_names::{is_instant, is_list, is_map, simple_type};
use super::lineage::in_order_of_use;
use super::term::EnumId;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::program::{RuleKind, Type, TypeId, TypeView};
use crate::syntax::ast::{self, Name, TypeName};
use crate::syntax::unsupported;
use crate::types::type_of;

pub struct Catalog<'a> {
    pub file: &'a ast::File,
    pub types: Vec<TypeEntry>,
    pub enums: Vec<Arc<EnumDef>>,
    type_ids: HashMap<String, TypeId>,
    enum_ids: HashMap<String, EnumId>,
    rules: HashMap<&'a str, &'a ast::Rule>,
}

pub struct TypeEntry {
    pub view: TypeView,
    /// The type as an append with this file would leave it, if the file declares it.
    pub evolved: Option<Arc<TypeDef>>,
    /// Each file that declares fields, by its number, with those fields in its order.
    pub orders: Vec<(usize, Vec<usize>)>,
    /// For each field, what `new` puts there when it is given nothing.
    pub defaults: Vec<Value>,
    pub parent: Option<TypeId>,
    /// The types that extend it, at any remove.
    pub subtypes: Vec<TypeId>,
    /// What each of its own fields with an object or a map holds.
    pub held: HashMap<usize, Held>,
    /// Whether a field of another type holds it.
    pub is_held: bool,
}

pub struct Held {
    pub type_id: TypeId,
    /// The field that stores each of its [parts](crate::functions::object), if any does.
    pub parts: Vec<Option<usize>>,
}

impl TypeEntry {
    pub fn new(def: Arc<TypeDef>) -> Self {
        let count = def.fields.len();
        let view = TypeView { def, expires: None, declared: None };
        let defaults = vec![Value::Null; count];
        let (orders, subtypes, held) = Default::default();
        TypeEntry { view, evolved: None, orders, defaults, parent: None, subtypes, held, is_held: false }
    }

    pub fn declared(&self) -> &TypeDef {
        self.evolved.as_ref().unwrap_or(&self.view.def)
    }

    /// All fields, in the order that `new` takes them in a file: first those of its own `declare`, if it has one.
    pub fn order(&self, file: usize) -> Vec<usize> {
        let own = self.orders.iter().filter(|(number, _)| *number == file);
        let declared = own.chain(&self.orders).flat_map(|(_, order)| order.iter().copied());
        let mut is_placed = vec![false; self.defaults.len()];
        let all = declared.chain(self.view.def.members().into_iter().map(|member| member.index));
        all.filter(|&field| !std::mem::replace(&mut is_placed[field], true)).collect()
    }
}

const SIMPLE_TYPES: [&str; 9] = ["String", "long", "int", "double", "float", "BigDecimal", "boolean", "Date", "List"];

impl<'a> Catalog<'a> {
    pub fn new(file: &'a ast::File, stored: &[Arc<TypeDef>], findings: &mut Findings) -> Result<Self, Vec<Diagnostic>> {
        let (type_ids, enum_ids) = Default::default();
        let rules = file.rules.iter().map(|rule| (rule.name.text.as_str(), rule)).collect();
        let mut catalog = Catalog { file, types: Vec::new(), enums: Vec::new(), type_ids, enum_ids, rules };
        let mut errors: Vec<_> =
            file.enums.iter().filter_map(|declared| catalog.declare_enum(declared).err()).collect();
        for def in stored {
            errors.extend(def.fields.iter().filter_map(|field| catalog.add_stored_enum(&field.ty).err()));
            catalog.add_type(Arc::clone(def));
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        // Drools files often give a type its annotations in one block and its fields in another.
        let mut blocks: HashMap<&str, Vec<&ast::TypeDeclaration>> = HashMap::new();
        file.types.iter().for_each(|block| blocks.entry(&block.name.text).or_default().push(block));
        for name in in_order_of_use(&file.types).map_err(|error| vec![error])? {
            let Some(blocks) = blocks.remove(name.as_str()) else { continue };
            match (catalog.declare_type(&blocks, findings), catalog.type_id(name)) {
                (Ok(entry), Some(id)) => catalog.types[id] = entry,
                (Ok(entry), None) => {
                    catalog.type_ids.insert(name.clone(), catalog.types.len());
                    catalog.types.push(entry);
                }
                (Err(error), _) => errors.push(error),
            }
            if errors.len() >= limits::ERRORS {
                break;
            }
        }
        for id in 0..catalog.types.len() {
            let mut child = id;
            while let Some(parent) = catalog.types[child].parent {
                catalog.types[parent].subtypes.push(id);
                child = parent;
            }
        }
        catalog.resolve_held();
        errors.extend(repeated(file.windows.iter().map(|window| &window.name), "a window").err());
        errors.extend(repeated(file.globals.iter().map(|(_, name)| name), "a global").err());
        if errors.is_empty() { Ok(catalog) } else { Err(errors) }
    }

    /// One that no `declare` has made.
    pub fn add_type(&mut self, def: Arc<TypeDef>) -> TypeId {
        self.type_ids.insert(def.name.clone(), self.types.len());
        self.types.push(TypeEntry::new(def));
        self.types.len() - 1
    }

    fn declare_enum(&mut self, declared: &ast::EnumDeclaration) -> Checked<()> {
        let name = &declared.name;
        if self.enum_id(&name.text).is_some() || simple_type(&name.text).is_some() {
            return Err(self.name_is_taken(name));
        }
        let values = declared.values.iter().map(|value| value.text.clone()).collect();
        self.enum_ids.insert(name.text.clone(), self.enums.len());
        self.enums.push(Arc::new(EnumDef { name: name.text.clone(), values }));
        if declared.values.len() > limits::MEMBERS {
            return Err(Diagnostic::error(name.span, format!("an enum has at most {} values", limits::MEMBERS)));
        }
        repeated(&declared.values, "a value")
    }

    pub fn name_is_taken(&self, name: &Name) -> Diagnostic {
        let error = Diagnostic::error(name.span, format!("there is already a type named `{}`", name.text));
        let other = self.file.enums.iter().find(|other| other.name.text == name.text);
        other.into_iter().fold(error, |error, other| error.clashing_with(other.name.span))
    }

    /// The store's order holds, and the file may add values to it.
    fn add_stored_enum(&mut self, ty: &FieldType) -> Checked<()> {
        let Some(stored) = ty.enum_def() else { return Ok(()) };
        let Some(id) = self.enum_id(&stored.name) else {
            self.enum_ids.insert(stored.name.clone(), self.enums.len());
            self.enums.push(Arc::new(stored.clone()));
            return Ok(());
        };
        let span = self.file.enums.iter().find(|it| it.name.text == stored.name).map(|it| it.name.span);
        let refuse = |conflict| {
            Diagnostic::error(span.unwrap_or_default(), conflict)
                .with_help("list the stored values in their order, or give this enum another name")
        };
        self.enums[id] = Arc::new(stored.evolve(&self.enums[id]).map_err(refuse)?);
        Ok(())
    }

    pub fn type_id(&self, name: &str) -> Option<TypeId> {
        self.type_ids.get(name).copied()
    }

    pub fn enum_id(&self, name: &str) -> Option<EnumId> {
        self.enum_ids.get(name).copied()
    }

    pub fn def(&self, id: TypeId) -> &TypeDef {
        &self.types[id].view.def
    }

    /// Whether it is the other type, or extends it.
    pub fn is_a(&self, id: TypeId, other: TypeId) -> bool {
        std::iter::successors(Some(id), |&id| self.types[id].parent).any(|id| id == other)
    }

    pub fn rule_named(&self, name: &str) -> Option<&'a ast::Rule> {
        self.rules.get(name).copied()
    }

    /// Those of the rules that it extends, and then its own.
    pub fn conditions_of(&self, mut rule: &'a ast::Rule) -> Checked<Vec<&'a ast::Condition>> {
        let mut lineage = vec![rule];
        while let Some(name) = &rule.parent {
            let rules = self.file.rules.iter().filter(|it| it.kind == RuleKind::Rule).map(|it| it.name.text.as_str());
            rule = self.rule_named(&name.text).filter(|it| it.kind == RuleKind::Rule).ok_or_else(|| {
                Diagnostic::error(name.span, format!("there is no rule `{}`", name.text)).suggest(&name.text, rules)
            })?;
            lineage.push(rule);
            if lineage.len() > limits::DEPTH {
                return Err(too_deep(name));
            }
        }
        Ok(lineage.into_iter().rev().flat_map(|rule| &rule.conditions).take(limits::CONDITIONS + 1).collect())
    }

    pub fn type_names(&self) -> impl Iterator<Item = &str> {
        self.types.iter().map(|entry| &entry.view.def).filter(|def| !def.is_anonymous()).map(|def| def.name.as_str())
    }

    pub fn unknown_type(&self, name: &Name) -> Diagnostic {
        let error = Diagnostic::error(name.span, format!("there is no type `{}`", name.text));
        if FUNCTIONS.contains(&name.text.as_str()) {
            let arguments = if name.text == "percentile" { "$a, 95" } else { "$a" };
            let example = format!("accumulate( Order( $a : amount ); $result : {}( {arguments} ) )", name.text);
            return error.with_help(format!("a function over events is written `{example}`"));
        }
        error
            .suggest(&name.text, self.type_names())
            .or_help(format!("declare it with its fields: `declare {} @role( event ) … end`", name.text))
    }

    pub fn global(&self, name: &str) -> Option<&'a (TypeName, Name)> {
        self.file.globals.iter().find(|(_, global)| global.text == name)
    }

    /// The type of a parameter, or of a field that holds no object.
    pub fn field_type(&self, ty: &TypeName) -> Checked<FieldType> {
        let name = &ty.name;
        if let Some(key) = ty.key.as_ref().filter(|_| is_list(&name.text)) {
            return Err(Diagnostic::error(key.span, "the items of a list have one type").with_help("remove this one"));
        }
        if is_list(&name.text) {
            let Some(item) = &ty.item else {
                return Err(Diagnostic::error(name.span, "a list needs the type of its items")
                    .with_help("for example, `List<String>`"));
            };
            return self.field_type(item).map(|item| item.in_lists(1));
        }
        let enumeration = || self.enum_id(&name.text).map(|id| FieldType::Enum(EnumDef::clone(&self.enums[id])));
        let instant = || is_instant(&name.text).then_some(FieldType::Date);
        let found =
            simple_type(&name.text).or_else(enumeration).or_else(instant).ok_or_else(|| self.not_a_field_type(name))?;
        match &ty.item {
            Some(item) => {
                Err(Diagnostic::error(item.name.span, format!("`{}` is not a list, so it has no items", name.text))
                    .with_help("remove the `<…>`"))
            }
            None => Ok(found),
        }
    }

    fn not_a_field_type(&self, name: &Name) -> Diagnostic {
        let is_record = self.type_id(&name.text).is_some() || self.file.types.iter().any(|t| t.name.text == name.text);
        let help = match name.text.as_str() {
            _ if is_record || is_map(&name.text) => "give each of its values a name of its own",
            "Number" => "use `long`, `double` or `BigDecimal`",
            "BigInteger" | "Duration" => "use `long`",
            "Calendar" | "DateTime" | "LocalTime" => "use `Date`",
            "char" | "Character" | "UUID" | "Object" => "use `String`",
            "Set" | "HashSet" => "use `List`",
            _ => {
                let known = SIMPLE_TYPES.into_iter().chain(self.enums.iter().map(|def| def.name.as_str()));
                return Diagnostic::error(name.span, format!("`{}` is not a type of value", name.text))
                    .suggest(&name.text, known)
                    .or_help("use String, long, double, boolean, Date, a List of these, or a `declare enum`");
            }
        };
        unsupported(name.span, &format!("a value of type `{}`", name.text), help)
    }

    /// The type that expressions give a field, and the enum that its values or items belong to.
    pub fn value_type(&self, ty: &FieldType) -> (Type, Option<EnumId>) {
        (type_of(ty), ty.enum_def().and_then(|def| self.enum_id(&def.name)))
    }

    /// The type of a local variable, which may also hold events and facts.
    pub fn local_type(&self, ty: &TypeName) -> Checked<(Type, Option<EnumId>)> {
        if let Some(id) = self.type_id(&ty.name.text) {
            return Ok((Type::Record(id), None));
        }
        match ty.item.as_ref().filter(|_| is_list(&ty.name.text)).and_then(|item| self.type_id(&item.name.text)) {
            Some(id) => Ok((Type::List(Box::new(Type::Record(id))), None)),
            None => Ok(self.value_type(&self.field_type(ty)?)),
        }
    }

    /// A type as a rule would write it.
    pub fn show(&self, ty: &Type) -> String {
        match ty {
            Type::Boolean => "boolean".to_owned(),
            Type::Long => "long".to_owned(),
            Type::Double => "double".to_owned(),
            Type::Decimal => "BigDecimal".to_owned(),
            Type::Date => "Date".to_owned(),
            Type::String => "String".to_owned(),
            Type::List(item) => format!("List<{}>", self.show(item)),
            Type::Record(id) if self.def(*id).is_map() => "Map".to_owned(),
            Type::Record(id) => self.def(*id).name.clone(),
        }
    }
}

pub fn empty_type(name: &str) -> TypeDef {
    TypeDef {
        name: name.to_owned(),
        role: Role::Fact,
        fields: Vec::new(),
        timestamp: None,
        extent: Extent::Point,
        arrives: Arrives::Start,
        longest: None,
    }
}

/// An error at the first name that comes twice.
pub fn repeated<'n>(names: impl IntoIterator<Item = &'n Name>, what: &str) -> Checked<()> {
    let mut seen = HashMap::new();
    match names.into_iter().find_map(|name| Some((name, seen.insert(&name.text, name.span)?))) {
        Some((name, earlier)) => {
            Err(Diagnostic::error(name.span, format!("there is already {what} named `{}`", name.text))
                .clashing_with(earlier)
                .with_help("rename or remove one of them"))
        }
        None => Ok(()),
    }
}
