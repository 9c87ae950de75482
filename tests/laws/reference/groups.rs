//! Rule groups: rules that are tied by their actions.

use crate::model::{File, Rule, Statement, patterns, statements};

/// Whether the reader has a pattern for what the actor inserts, changes or deletes, or for the matches of a row pattern.
fn acts_on(actor: &Rule, reader: &Rule) -> bool {
    let (own, read) = (patterns(&actor.when), patterns(&reader.when));
    if actor.sql.is_some() {
        return read.iter().any(|pattern| pattern.of.name == actor.name);
    }
    statements(&actor.then).into_iter().any(|statement| match statement {
        Statement::DeleteAll(_, _, of) => read.iter().any(|pattern| pattern.of.name == of.name),
        Statement::Delete(var) | Statement::Modify(var, ..) => {
            let mut changed = own.iter().filter(|pattern| pattern.shape.bind == Some(*var));
            changed.any(|changed| read.iter().any(|pattern| pattern.of.name == changed.of.name))
        }
        _ => read.iter().any(|pattern| statement.inserts() == Some(pattern.feed())),
    })
}

/// All that there is to say of the group of the rule with this name.
fn group(file: &File, name: &str) -> String {
    let mut members: Vec<_> = file.rules.iter().filter(|rule| rule.name == name).collect();
    loop {
        let is_tied = |rule: &&Rule| {
            members.iter().any(|member| member.name == rule.name || acts_on(member, rule) || acts_on(rule, member))
        };
        let more: Vec<_> = file.rules.iter().filter(is_tied).collect();
        if more.len() == members.len() {
            return format!("{members:?}");
        }
        members = more;
    }
}

/// The names of the rules whose group is the same in both files.
pub fn untouched<'a>(before: &File, after: &'a File) -> Vec<&'a str> {
    let names = after.rules.iter().map(|rule| rule.name.as_str());
    names.filter(|name| group(before, name) == group(after, name)).collect()
}
