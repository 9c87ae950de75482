//! The second argument of `replaceAll`.

use super::tree::Group;

enum Piece {
    Char(char),
    Group(usize),
}

pub struct Replacement(Vec<Piece>);

impl Replacement {
    /// Takes the groups of the pattern. The error says what is wrong.
    pub fn parse(written: &str, groups: &[Group]) -> Result<Replacement, String> {
        let (mut pieces, mut chars) = (Vec::new(), written.chars());
        while let Some(c) = chars.next() {
            pieces.push(match c {
                '\\' => Piece::Char(chars.next().ok_or("it ends in a backslash; write two to get one")?),
                '$' => {
                    let (group, rest) = group(chars.as_str(), groups)?;
                    if groups[group].is_stale {
                        let mend = "put the last turn after the repeat, as `(?:.,)*(.),` for `(?:(.),)+`";
                        return Err(format!(
                            "group {group} is in a repeat where Java can give it a wrong text; {mend}"
                        ));
                    }
                    chars = rest.chars();
                    Piece::Group(group)
                }
                c => Piece::Char(c),
            });
        }
        Ok(Replacement(pieces))
    }

    pub fn last_group(&self) -> usize {
        self.0.iter().map(|piece| if let Piece::Group(group) = piece { *group } else { 0 }).max().unwrap_or(0)
    }

    pub fn write<'t>(&self, out: &mut String, text_of: impl Fn(usize) -> &'t str) {
        for piece in &self.0 {
            match *piece {
                Piece::Char(c) => out.push(c),
                Piece::Group(group) => out.push_str(text_of(group)),
            }
        }
    }
}

/// The group that is named after a `$`, and the rest. `$11` is group 11 if there is one, and else group 1 and a `1`.
fn group<'w>(written: &'w str, groups: &[Group]) -> Result<(usize, &'w str), String> {
    if let Some((name, rest)) = written.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
        let group = groups.iter().position(|group| group.name.as_deref() == Some(name));
        return Ok((group.ok_or_else(|| format!("no group is named `{name}`; name one with `(?<name>…)`"))?, rest));
    }
    let numbers = written.chars().map_while(|c| c.to_digit(10)).scan(0, |number, digit| {
        *number = *number * 10 + digit as usize;
        Some(*number)
    });
    match (numbers.take_while(|&number| number < groups.len()).enumerate().last(), written.chars().next()) {
        (Some((last_digit, group)), _) => Ok((group, &written[last_digit + 1..])),
        (None, Some(digit @ '0'..='9')) => Err(format!("the pattern has no group {digit}; a dollar sign is `\\\\$`")),
        (None, _) => Err("`$` must name a group, as in `$1`; a dollar sign is `\\\\$`".to_owned()),
    }
}
