//! The commands, each with its arguments and its help.

mod check;
mod diff;
mod events;
mod ingest;
mod matches;
mod monitor;
mod options;
mod replay;
mod report;
mod rule_file;
mod run;
mod shell;
mod shell_support;
mod subject;
mod test;
mod upkeep;
mod why;

use clap::{Parser, Subcommand};
pub use shell::exit_status;

use crate::failure::Result;

/// A persistent store for complex event processing: temporal rules over a durable log, live or over history
#[derive(Debug, Parser)]
#[command(
    name = "whilst",
    version,
    max_term_width = 120,
    after_help = "\
Examples:
  whilst run timeout.drl Order=orders.csv Ack=acks.csv
  whilst run -e 'Order( amount > 100, $id : id )' Order=orders.csv
  whilst monitor db timeout.drl app.jsonl --follow

Exit status: 0 done, 1 a rule test failed, 2 usage or rule error, 3 bad input, 4 store unavailable or damaged."
)]
pub struct Whilst {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    Run(run::Run),
    Ingest(ingest::Ingest),
    Query(replay::Query),
    Replay(replay::Replay),
    Monitor(monitor::Monitor),
    Matches(matches::Matches),
    Advance(events::Advance),
    Events(events::Events),
    Check(check::Check),
    Explain(check::Explain),
    Why(why::Why),
    Report(report::Report),
    Test(test::Test),
    Shell(shell::Shell),
    Infer(ingest::Infer),
    Status(upkeep::Status),
    Verify(upkeep::Verify),
    Retain(upkeep::Retain),
    Compact(upkeep::Compact),
    Backup(upkeep::Backup),
    Drop(upkeep::DropMonitor),
    Completions(shell_support::Completions),
    Man(shell_support::Man),
}

impl Whilst {
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Run(command) => command.run(),
            Command::Ingest(command) => command.run(),
            Command::Query(command) => command.run(),
            Command::Replay(command) => command.run(),
            Command::Monitor(command) => command.run(),
            Command::Matches(command) => command.run(),
            Command::Advance(command) => command.run(),
            Command::Events(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Explain(command) => command.run(),
            Command::Why(command) => command.run(),
            Command::Report(command) => command.run(),
            Command::Test(command) => command.run(),
            Command::Shell(command) => command.run(),
            Command::Infer(command) => command.run(),
            Command::Status(command) => command.run(),
            Command::Verify(command) => command.run(),
            Command::Retain(command) => command.run(),
            Command::Compact(command) => command.run(),
            Command::Backup(command) => command.run(),
            Command::Drop(command) => command.run(),
            Command::Completions(command) => command.run(),
            Command::Man(command) => command.run(),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_well_formed_and_shows_an_example() {
        let whilst = super::Whilst::command();
        whilst.clone().debug_assert();
        for command in whilst.get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(help.contains(&format!("whilst {}", command.get_name())), "{}", command.get_name());
        }
    }
}
