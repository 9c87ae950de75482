//! Which rules run as one rule group.

use std::collections::BTreeMap;

use crate::program::{self, Program, Touch, TypeId};

/// The rule groups, each as indexes of these rules, in order. Two rules are in one group if one reads what the other touches,
/// if both mind the focus, or if they share an activation group.
pub fn rule_groups(rules: &[&program::Rule]) -> Vec<Vec<usize>> {
    fn root(parents: &mut [usize], mut rule: usize) -> usize {
        while parents[rule] != rule {
            (parents[rule], rule) = (parents[parents[rule]], parents[rule]);
        }
        rule
    }
    fn tie(parents: &mut [usize], one: usize, other: usize) {
        let (one, other) = (root(parents, one), root(parents, other));
        parents[one.max(other)] = one.min(other);
    }
    // The rules that insert into each stream of a type, and those that change or delete the type on any.
    let mut actors: BTreeMap<(TypeId, Option<&str>), Vec<usize>> = BTreeMap::new();
    for (index, rule) in rules.iter().enumerate() {
        let inserts = rule.branches.iter().flat_map(program::Branch::inserts).map(|(of, stream)| (of, Some(stream)));
        let others = rule.touches().into_iter().filter(|(how, _)| *how != Touch::Inserts).map(|(_, of)| (of, None));
        inserts.chain(others).for_each(|target| actors.entry(target).or_default().push(index));
    }
    let mut parents: Vec<usize> = (0..rules.len()).collect();
    let (mut first_in_focus, mut first_rivals) = (None, BTreeMap::new());
    for (index, rule) in rules.iter().enumerate() {
        let by_focus = rule.minds_focus().then(|| *first_in_focus.get_or_insert(index));
        let rival = rule.grouping.activation_group.as_ref().map(|name| *first_rivals.entry(name).or_insert(index));
        by_focus.into_iter().chain(rival).for_each(|other| tie(&mut parents, other, index));
        for pattern in rule.branches.iter().flat_map(|branch| &branch.patterns) {
            for stream in [Some(&*pattern.stream), None] {
                let Some(actors) = actors.get_mut(&(pattern.type_id, stream)) else { continue };
                actors.iter().for_each(|&actor| tie(&mut parents, actor, index));
                // They are one group now, so the next reader need meet only one of them.
                actors.truncate(1);
            }
        }
    }
    let mut groups = vec![Vec::new(); rules.len()];
    (0..rules.len()).for_each(|rule| groups[root(&mut parents, rule)].push(rule));
    groups.retain(|group| !group.is_empty());
    groups
}

/// Of the rules that are alone in their groups, puts those with one key into one, in the place of the first.
pub fn join_alike<K: Ord>(groups: Vec<Vec<usize>>, key_of: impl Fn(usize) -> Option<K>) -> Vec<Vec<usize>> {
    let (mut joined, mut places) = (Vec::<Vec<usize>>::new(), BTreeMap::new());
    for ranks in groups {
        let key = if let [rank] = ranks[..] { key_of(rank) } else { None };
        let place = key.map_or(joined.len(), |key| *places.entry(key).or_insert(joined.len()));
        match joined.get_mut(place) {
            Some(group) => group.extend(ranks),
            None => joined.push(ranks),
        }
    }
    joined
}

/// The type and stream of a plain filter of events.
pub fn filtered_source<'p>(program: &Program, rule: &'p program::Rule) -> Option<(TypeId, &'p str)> {
    let pattern = is_plain_filter(rule).then(|| &rule.branches[0].patterns[0])?;
    program.types[pattern.type_id].def.is_event().then_some((pattern.type_id, &pattern.stream))
}

/// One pattern, with no window, timer, group, annotation, insert, modify or delete.
fn is_plain_filter(rule: &program::Rule) -> bool {
    let [branch] = &rule.branches[..] else { return false };
    let [pattern] = &branch.patterns[..] else { return false };
    let is_plain = |condition: &program::Condition| {
        matches!(
            condition,
            program::Condition::Pattern(_) | program::Condition::Test(_) | program::Condition::Each { .. }
        )
    };
    pattern.windows.is_empty()
        && rule.row_pattern.is_none()
        && branch.conditions.iter().all(is_plain)
        && rule.timer.is_none()
        && !rule.is_grouped()
        && branch.once.is_none()
        && branch.cooldown.is_none()
        && branch.touches().next().is_none()
}
