//! A plan in words, for `explain`.

use super::Plan;
use super::code::MemoryId;
use super::parts::Outlet;
use super::steps::{BlockId, Condition, Members, Probe, Step, Verdict};
use crate::program::Part;

impl Plan {
    /// For each rule, one line for each of its triggers.
    pub(crate) fn describe(&self) -> Vec<Vec<String>> {
        let mut lines = vec![Vec::new(); self.rules.len()];
        for (id, memory) in self.memories.iter().enumerate() {
            let (name, lines) = (self.name(id), &mut lines[memory.rule]);
            lines.push(match &memory.trigger {
                Some(trigger) if trigger.on_enter => {
                    self.line(&format!("{name} enters"), &trigger.steps, trigger.block)
                }
                _ => format!("{name} enters: {}", if memory.lag.is_some() { "wait" } else { "keep" }),
            });
            if let Some(trigger) = memory.trigger.as_ref().filter(|trigger| trigger.on_leave && !trigger.plain) {
                lines.push(self.line(&format!("{name} leaves"), &trigger.steps, trigger.block));
            }
        }
        for (id, tally) in self.tallies.iter().enumerate() {
            let line = |steps: &Vec<Step>| self.line(&format!("{} changes", self.tally_name(id)), steps, tally.block);
            lines[self.rule_of(tally.block)].extend(tally.steps.as_ref().map(line));
        }
        for (id, block) in self.blocks.iter().enumerate().filter(|(_, block)| !block.resume.is_empty()) {
            lines[self.rule_of(id)].push(self.line("a deadline closes", &block.resume, id));
        }
        lines
    }

    pub(crate) fn rule_of(&self, block: BlockId) -> usize {
        match self.blocks[block].outlet {
            Outlet::Branch(branch) => self.branches[branch].rule,
            Outlet::Tally(tally, _) => self.rule_of(self.tallies[tally].block),
        }
    }

    fn name(&self, memory: MemoryId) -> String {
        let memory = &self.memories[memory];
        format!("{} #{}", self.sources[memory.source].def.name, memory.slot + 1)
    }

    fn tally_name(&self, tally: usize) -> String {
        let feeders = self.blocks.iter().filter(|block| matches!(block.outlet, Outlet::Tally(fed, _) if fed == tally));
        let names: Vec<String> = feeders.flat_map(|block| &block.rows).map(|&row| self.name(row)).collect();
        format!("the tally of {}", names.join(" and "))
    }

    fn line(&self, cause: &str, steps: &[Step], block: BlockId) -> String {
        let mut words = self.words(steps);
        words.push(if matches!(self.blocks[block].outlet, Outlet::Branch(_)) { "fire" } else { "count" }.into());
        format!("{cause}: {}", words.join(", "))
    }

    fn words(&self, steps: &[Step]) -> Vec<String> {
        let word = |step: &Step| match step {
            Step::Probe(probe) => Some(self.probe_words(probe)),
            Step::Test(_) => Some("test".into()),
            Step::Each { .. } => Some("each item".into()),
            Step::Condition(condition) => Some(self.condition_words(condition)),
            Step::Unless(_) => None,
        };
        let mut words: Vec<String> = steps.iter().filter_map(word).collect();
        words.dedup();
        words
    }

    fn probe_words(&self, probe: &Probe) -> String {
        let memory = &self.memories[probe.row];
        let field = |word| match memory.layout.columns.iter().find(|(_, known)| *known == word) {
            Some((Part::Field(field), _)) => self.sources[memory.source].def.fields[*field].name.as_str(),
            _ => "equality",
        };
        let mut ways: Vec<&str> = probe.keys.iter().map(|key| field(key.word)).collect();
        ways.extend((probe.earliest.len() + probe.earliest_end.len() + probe.latest.len() > 0).then_some("time"));
        let name = self.name(probe.row);
        if ways.is_empty() { format!("scan {name}") } else { format!("probe {name} by {}", ways.join(" and ")) }
    }

    fn condition_words(&self, condition: &Condition) -> String {
        let verdict = match condition.verdict {
            Verdict::Absent => "absent",
            Verdict::Present => "present",
            Verdict::Aggregate(_) => "aggregate",
        };
        let verdict = if condition.slide.is_some() { "sliding aggregate" } else { verdict };
        let members = match &condition.members {
            Members::Tallied(tally, _) => self.tally_name(*tally),
            Members::Searched(ways) => {
                ways.iter().map(|(steps, _)| self.words(steps).join(", ")).collect::<Vec<_>>().join(" or ")
            }
        };
        format!("{}{verdict} ({members})", if condition.wait.is_some() { "wait, " } else { "" })
    }
}
