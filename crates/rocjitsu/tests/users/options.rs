//! The promise that options stay, and the examples in `--help`.

use clap::{Arg, Command};

/// Each command and subcommand, with the words that call it.
fn all_commands() -> Vec<(String, Command)> {
    fn add(words: String, command: &Command, all: &mut Vec<(String, Command)>) {
        all.push((words.clone(), command.clone()));
        for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_name() != "help") {
            for name in subcommand.get_name_and_visible_aliases() {
                add(format!("{words} {name}"), subcommand, all);
            }
        }
    }
    let mut all = Vec::new();
    for mut command in rj_commands::commands() {
        command.build();
        add(command.get_name().into(), &command, &mut all);
    }
    all
}

/// A line for each spelling, hidden ones too, and for each word that it takes.
fn describe(argument: &Arg) -> Vec<String> {
    let longs = argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default());
    let shorts = argument.get_short().into_iter().chain(argument.get_all_short_aliases().unwrap_or_default());
    let names = (longs.map(|long| format!("--{long}")))
        .chain(shorts.map(|short| format!("-{short}")))
        .chain(argument.get_index().map(|index| format!("${index}")));
    let count = argument.get_num_args().unwrap_or_default();
    let mut shape = match (count.min_values(), count.max_values()) {
        (_, 0) => String::new(),
        (0, _) => " [VALUE]".into(),
        _ => " VALUE".into(),
    };
    if matches!(argument.get_action(), clap::ArgAction::Append) {
        shape += "...";
    }
    if argument.is_required_set() {
        shape += " (required)";
    }
    if let ([default], 1..) = (argument.get_default_values(), count.max_values()) {
        shape += &format!(" (default {})", default.display());
    }
    let words = argument.get_possible_values();
    let lines = names.flat_map(|name| {
        let choices: Vec<_> = words.iter().map(|word| format!("{name} {}", word.get_name())).collect();
        [name + &shape].into_iter().chain(choices)
    });
    lines.collect()
}

/// A line may be added to the snapshot. One that goes or changes breaks somebody's script.
#[test]
fn no_option_disappears() {
    let mut lines = Vec::new();
    for (words, command) in all_commands() {
        lines.extend(command.get_arguments().flat_map(describe).map(|line| format!("{words} {line}\n")));
    }
    lines.sort();
    rj_testkit::snapshot("compatibility/options.txt", &lines.concat());
}

#[test]
fn the_examples_in_the_help_are_valid() {
    for (words, command) in all_commands() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.lines().filter(|line| line.starts_with(&format!("  {words} "))).collect();
        // mirage's own page has those of its subcommands.
        let needs_one = !words.starts_with("mirage ") && command.get_arguments().count() > 1;
        assert!(!needs_one || !examples.is_empty(), "`{words} --help` has no example");
        for example in examples {
            // An explanation follows after several spaces.
            let line: Vec<_> = example.trim().split("  ").next().unwrap().split(' ').collect();
            let parser = rj_commands::commands().into_iter().find(|parser| parser.get_name() == line[0]);
            parser.unwrap().try_get_matches_from(line).unwrap_or_else(|error| panic!("{example}\n{error}"));
        }
    }
}
