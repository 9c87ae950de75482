//! The public API is a promise. `api/rust.txt` and `api/rust-io.txt` list it, so that no change to it passes unseen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{env, fs};

use quote::{ToTokens, quote};
use syn::{Attribute, Fields, FnArg, ImplItem, Item, ItemImpl, Pat, Signature, TraitItem, Type, UseTree, Visibility};

/// The lines about each exported name.
struct Listing(BTreeMap<String, BTreeSet<String>>);

impl Listing {
    fn of(src: &Path) -> Listing {
        let mut listing = Listing(BTreeMap::new());
        for item in items(&src.join("lib.rs")) {
            match item {
                Item::Use(export) if is_public(&export.vis) => listing.export(&export.tree),
                Item::Mod(module) if is_hidden(&module.attrs) => {}
                Item::Mod(module) => assert!(!is_public(&module.vis), "a public module is not listed"),
                other => panic!("lib.rs should only export: {}", other.to_token_stream()),
            }
        }
        listing.read(src);
        listing
    }

    fn export(&mut self, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => self.export(&path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.export(tree)),
            UseTree::Name(name) => drop(self.0.insert(name.ident.to_string(), BTreeSet::new())),
            UseTree::Rename(_) | UseTree::Glob(_) => panic!("export each item by its own name"),
        }
    }

    fn read(&mut self, path: &Path) {
        if path.is_dir() {
            fs::read_dir(path).unwrap().for_each(|entry| self.read(&entry.unwrap().path()));
        } else {
            items(path).iter().for_each(|item| self.item(item));
        }
    }

    fn add(&mut self, owner: &impl ToString, line: impl ToTokens) {
        if let Some(lines) = self.0.get_mut(&owner.to_string()) {
            lines.insert(tidy(&line.to_token_stream().to_string()));
        }
    }

    fn item(&mut self, item: &Item) {
        match item {
            Item::Struct(it) if is_public(&it.vis) => {
                let (name, generics, marks) = (&it.ident, &it.generics, marks(&it.attrs));
                self.add(name, quote!(#(#marks)* struct #name #generics));
                for field in it.fields.iter().filter(|field| is_public(&field.vis)) {
                    let (field, ty) = (&field.ident, &field.ty);
                    self.add(name, quote!(field #field: #ty));
                }
            }
            Item::Enum(it) if is_public(&it.vis) => {
                let (name, marks) = (&it.ident, marks(&it.attrs));
                self.add(name, quote!(#(#marks)* enum #name));
                for syn::Variant { ident, fields, .. } in &it.variants {
                    assert!(!matches!(fields, Fields::Named(_)) || !self.0.contains_key(&name.to_string()));
                    self.add(name, quote!(variant #ident #fields));
                }
            }
            Item::Trait(it) if is_public(&it.vis) => {
                let (name, bounds) = (&it.ident, &it.supertraits);
                self.add(name, quote!(trait #name: #bounds));
                it.items.iter().for_each(|member| self.add(name, trait_member(member)));
            }
            Item::Type(it) if is_public(&it.vis) => {
                let (name, generics, ty) = (&it.ident, &it.generics, &it.ty);
                self.add(name, quote!(type #name #generics = #ty));
            }
            Item::Fn(it) if is_public(&it.vis) => self.add(&it.sig.ident, signature(&it.sig)),
            // A hidden one converts an inner crate's type, which no caller can get.
            Item::Impl(it) if is_hidden(&it.attrs) => {}
            Item::Impl(it) => self.implementation(it),
            // Such a macro writes conversions.
            Item::Macro(it) if it.mac.path.is_ident("value_from") => self.add(&"Value", &it.mac),
            _ => {}
        }
    }

    fn implementation(&mut self, it: &ItemImpl) {
        let (generics, ty) = (&it.generics, &it.self_ty);
        let Type::Path(path) = &**ty else { return };
        let owner = &path.path.segments[path.path.segments.len() - 1].ident;
        if let Some((_, of_trait, _)) = &it.trait_ {
            // One of ours for another's type, or a conversion of one of ours.
            let in_trait = of_trait.get_ident().map(ToString::to_string).or_else(|| converted(of_trait));
            let owner = Some(owner.to_string()).filter(|own| self.0.contains_key(own)).or(in_trait);
            let types = it.items.iter().filter(|member| matches!(member, ImplItem::Type(_)));
            return self.add(&owner.unwrap_or_default(), quote!(impl #generics #of_trait for #ty #(#types)*));
        }
        for member in &it.items {
            match member {
                ImplItem::Fn(method) if is_public(&method.vis) => self.add(owner, signature(&method.sig)),
                ImplItem::Const(syn::ImplItemConst { vis, ident, ty, .. }) if is_public(vis) => {
                    self.add(owner, quote!(const #ident: #ty));
                }
                _ => {}
            }
        }
    }

    fn text(&self) -> String {
        let lines = self.0.iter().flat_map(|(name, lines)| {
            assert!(!lines.is_empty(), "{name} is exported, but was not found");
            lines.iter().map(move |line| format!("{name}: {line}\n"))
        });
        lines.collect()
    }
}

fn items(file: &Path) -> Vec<Item> {
    syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap().items
}

fn converted(of_trait: &syn::Path) -> Option<String> {
    Some(tidy(&of_trait.to_token_stream().to_string()).strip_prefix("From<")?.strip_suffix('>')?.to_owned())
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

fn is_hidden(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|mark| tidy(&mark.to_token_stream().to_string()) == "#[doc(hidden)]")
}

fn marks(attributes: &[Attribute]) -> Vec<&Attribute> {
    attributes.iter().filter(|it| it.path().is_ident("derive") || it.path().is_ident("non_exhaustive")).collect()
}

/// Without `mut` on a binding, which no caller sees.
fn signature(signature: &Signature) -> Signature {
    let mut signature = signature.clone();
    for input in &mut signature.inputs {
        match input {
            FnArg::Receiver(receiver) if receiver.reference.is_none() => receiver.mutability = None,
            FnArg::Typed(syn::PatType { pat, .. }) => {
                if let Pat::Ident(name) = &mut **pat {
                    name.mutability = None;
                }
            }
            FnArg::Receiver(_) => {}
        }
    }
    signature
}

fn trait_member(member: &TraitItem) -> impl ToTokens {
    match member {
        TraitItem::Fn(method) => {
            let (signature, provided) = (signature(&method.sig), method.default.as_ref().map(|_| quote!(provided)));
            quote!(#provided #signature)
        }
        TraitItem::Type(syn::TraitItemType { ident, bounds, .. }) => quote!(type #ident: #bounds),
        other => other.to_token_stream(),
    }
}

/// Tokens print with a space between each two.
fn tidy(tokens: &str) -> String {
    let joined = [" ::", ":: ", " <", "< ", " >", " (", " ,", " :", " ;", " !", "& ", "# "];
    let text = joined.iter().fold(tokens.to_owned(), |text, spaced| text.replace(spaced, spaced.trim()));
    text.replace(",)", ")").replace("=(", "= (")
}

#[test]
fn the_public_api_is_as_listed() {
    compare("src", "api/rust.txt");
}

#[test]
fn the_public_api_of_the_readers_is_as_listed() {
    compare("io/src", "api/rust-io.txt");
}

fn compare(src: &str, listing: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, found) = (root.join(listing), Listing::of(&root.join(src)).text());
    if env::var_os("WHILST_BLESS").is_some() {
        fs::write(&path, &found).unwrap();
    }
    let listed = fs::read_to_string(path).unwrap();
    let only_in = |one: &str, other: &str| -> Vec<String> {
        one.lines().filter(|line| other.lines().all(|known| known != *line)).map(str::to_owned).collect()
    };
    assert_eq!(only_in(&listed, &found), [""; 0], "these were promised, and programs that use them would break");
    assert_eq!(only_in(&found, &listed), [""; 0], "these are new; WHILST_BLESS=1 promises them for good");
}

/// The listing cannot see these, since they follow from private fields. This is checked as it compiles.
const _: fn() = || {
    use whilst::*;
    fn shared<T: Send + Sync + 'static>() {}
    fn sent<T: Send + 'static>() {}
    fn sent_as<T: Send + 'static>(_: impl Fn(&Journal) -> T) {}
    shared::<(Store, StoreBuilder, Rules, RulesBuilder, Error, Diagnostic, Explanation, TypeInfo, BindingType)>();
    shared::<(Match, Output, Record, Value, Timestamp, LateEvent, Summary, Slice, Status, Verification, Why)>();
    shared::<(Write, Columns, Target, Receipt, Journal, MonitorBuilder, SessionBuilder, EventsBuilder, Question)>();
    sent::<(Run, Matches, Monitor, Session, Events)>();
    sent_as(|journal| (journal.matches(0), journal.late()));
};
