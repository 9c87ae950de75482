//! The parts of a Markdown page: fenced blocks, the commands in them, links and headings.

use regex::Regex;

pub struct Block {
    /// What follows the opening fence.
    pub info: String,
    /// Of the opening fence, counted from 0.
    pub line: usize,
    pub text: String,
}

pub struct Step {
    pub command: String,
    pub line: usize,
    /// The lines that are typed at the prompt of `whilst shell`.
    pub typed: String,
    pub output: Vec<String>,
    pub output_line: usize,
}

impl Step {
    /// A command whose output the page leaves out.
    pub fn unshown(command: &str, line: usize) -> Step {
        Step { output: vec!["...".to_owned()], ..Step::new(command, line) }
    }

    fn new(command: &str, line: usize) -> Step {
        Step { command: command.to_owned(), line, typed: String::new(), output: Vec::new(), output_line: line + 1 }
    }
}

pub fn blocks(page: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    let mut lines = page.lines().enumerate();
    while let Some((line, fence)) = lines.next() {
        let Some((indent, info)) = fence.split_once("```").filter(|(indent, _)| indent.trim().is_empty()) else {
            continue;
        };
        let inside = lines.by_ref().map(|(_, text)| text).take_while(|text| text.trim() != "```");
        let text = inside.flat_map(|text| [text.strip_prefix(indent).unwrap_or(text), "\n"]).collect();
        blocks.push(Block { info: info.trim().to_owned(), line, text });
    }
    blocks
}

/// A `console` block has `$ ` before each command, and its output below it. A `sh` block has only commands and comments.
pub fn steps(block: &Block) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    for (line, text) in (block.line + 1..).zip(block.text.lines()) {
        match (steps.last_mut(), text.strip_prefix("$ ")) {
            (Some(step), _) if step.command.ends_with('\\') => {
                step.command += &format!("\n{text}");
                step.output_line += 1;
            }
            _ if block.info.starts_with("sh") => {
                let command = text.split("# ").next().unwrap().trim();
                steps.extend((!command.is_empty()).then(|| Step::unshown(command, line)));
            }
            (_, Some(command)) => steps.push(Step::new(command, line)),
            (Some(step), None) => match text.strip_prefix("whilst> ") {
                Some(typed) => {
                    step.typed += &format!("{typed}\n");
                    step.output_line += 1;
                }
                None => step.output.push(text.to_owned()),
            },
            (None, None) => panic!("line {}: a console block starts with `$ `", line + 1),
        }
    }
    steps
}

fn prose(page: &str) -> String {
    Regex::new(r"(?ms)^ *```.*?^ *```$").unwrap().replace_all(page, "").into_owned()
}

/// The code in sentences and tables.
pub fn spans(page: &str) -> Vec<String> {
    prose(page).split('`').skip(1).step_by(2).map(|span| span.replace('\n', " ").replace("\\|", "|")).collect()
}

/// The targets of the links that stay inside the project.
pub fn links(page: &str) -> Vec<String> {
    let prose: String = prose(page).split('`').step_by(2).collect();
    Regex::new(r"\]\(([^):\s]+)\)").unwrap().captures_iter(&prose).map(|link| link[1].to_owned()).collect()
}

/// The headings, as a link names them.
pub fn anchors(page: &str) -> Vec<String> {
    let prose = prose(page);
    let headings = prose.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
    headings.map(|heading| heading.to_lowercase().replace(dropped, "").replace(' ', "-")).collect()
}

/// Whether the lines on a page stand for this output. A line `...` stands for any lines, and `...` in a line for any text.
/// Spaces at the ends of lines, and empty last lines, do not count.
pub fn shows(shown: &[String], output: &str) -> bool {
    let pattern = |line: &str| match line.trim_end() {
        "..." => "(.*\n)*".to_owned(),
        line => line.split("...").map(regex::escape).collect::<Vec<_>>().join(".*") + "\n",
    };
    let pattern: String = shown.join("\n").trim_end().lines().map(pattern).collect();
    let output: String = output.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    Regex::new(&format!(r"\A{pattern}\z")).unwrap().is_match(&output)
}

#[test]
fn only_dots_stand_for_other_text() {
    let shown = |lines: &[&str]| lines.iter().map(|line| line.to_string()).collect::<Vec<_>>();
    assert!(shows(&shown(&["a.c", "...", "x ... z"]), "a.c\n1\n2\nx y z  \n"));
    assert!(!shows(&shown(&["a.c"]), "abc\n"));
    assert!(!shows(&shown(&["a"]), "a\nb\n"));
    assert!(!shows(&shown(&[]), "a\n"));
}
