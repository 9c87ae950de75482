//! `rsigma-peer RULES.yml EVENTS.jsonl plain|automaton` prints the number of matches, and the seconds after the rules were compiled.

use std::error::Error;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::time::Instant;

use rsigma_eval::Engine;
use rsigma_eval::event::JsonEvent;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, rules, events, index] = &Vec::from_iter(std::env::args())[..] else {
        return Err("it takes three arguments".into());
    };
    let mut engine = Engine::new();
    engine.set_cross_rule_ac(index == "automaton");
    engine.add_collection(&rsigma_parser::parse_sigma_yaml(&fs::read_to_string(rules)?)?)?;

    let (began, mut matches) = (Instant::now(), 0);
    for line in BufReader::new(File::open(events)?).lines() {
        matches += engine.evaluate(&JsonEvent::owned(serde_json::from_str(&line?)?)).len();
    }
    println!("{matches} {}", began.elapsed().as_secs_f64());
    Ok(())
}
