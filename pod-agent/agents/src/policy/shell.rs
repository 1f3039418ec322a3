//! Splitting a command line into the programs that it runs. Anything whose effect cannot be read
//! from its words, such as a substitution or a redirection to a file, makes the line unreadable.

use std::iter::Peekable;
use std::str::Chars;

/// These only move output about, and name no file.
const HARMLESS: [&str; 5] = [
    "2>&1",
    "2>/dev/null",
    "2> /dev/null",
    ">/dev/null",
    "> /dev/null",
];
const SHELLS: [&str; 3] = ["sh", "bash", "zsh"];

pub type Words = Vec<String>;

/// Each simple command of `line`, or `None` if it is unreadable or empty.
pub fn parse(line: &str) -> Option<Vec<Words>> {
    let commands: Vec<_> = split(line)?
        .into_iter()
        .map(unwrap_shell)
        .collect::<Option<_>>()?;
    Some(commands.concat()).filter(|commands| !commands.is_empty())
}

/// The commands that `words` runs: those of its script if it is `sh -c SCRIPT`, or else itself.
pub fn unwrap_shell(words: Words) -> Option<Vec<Words>> {
    let is_shell = |program: &str| {
        ["", "/bin/", "/usr/bin/"].iter().any(|at| {
            program
                .strip_prefix(at)
                .is_some_and(|name| SHELLS.contains(&name))
        })
    };
    match &words[..] {
        [shell, flag, script] if is_shell(shell) && matches!(flag.as_str(), "-c" | "-lc") => {
            parse(script)
        }
        [program, ..] if program != "[" && program.contains(['*', '?', '[']) => None,
        _ => Some(vec![words]),
    }
}

/// The words within `words`, any of which may be a script for another program.
pub fn fragments(words: &[String]) -> impl Iterator<Item = &str> {
    let separates = |character| ends_word(character) || "'\"`()".contains(character);
    words
        .iter()
        .flat_map(move |word| word.split(separates))
        .filter(|fragment| !fragment.is_empty())
}

fn split(line: &str) -> Option<Vec<Words>> {
    let (mut commands, mut words, mut rest) = (Vec::new(), Words::new(), line.chars().peekable());
    while let Some(&next) = rest.peek() {
        if next == '&' && rest.clone().nth(1) == Some('>') {
            return None;
        }
        if matches!(next, ';' | '&' | '|' | '\n') {
            commands.push(std::mem::take(&mut words));
        }
        if ends_word(next) {
            rest.next();
        } else if let Some(redirection) = HARMLESS
            .iter()
            .find(|redirection| comes_next(&rest, redirection))
        {
            rest.nth(redirection.len() - 1);
        } else if next == '#' {
            return None;
        } else {
            words.push(word(&mut rest)?);
        }
    }
    commands.push(words);
    commands.retain(|words| !words.is_empty());
    Some(commands)
}

fn ends_word(character: char) -> bool {
    matches!(character, ' ' | '\t' | ';' | '&' | '|' | '\n')
}

fn comes_next(rest: &Peekable<Chars>, text: &str) -> bool {
    let mut rest = rest.clone();
    text.chars().all(|character| rest.next() == Some(character))
        && rest.next().is_none_or(ends_word)
}

fn word(rest: &mut Peekable<Chars>) -> Option<String> {
    let (mut word, mut quote) = (String::new(), None);
    while let Some(character) = rest.next_if(|next| quote.is_some() || !ends_word(*next)) {
        match (quote, character) {
            (Some(open), close) if open == close => quote = None,
            (Some('\''), _) => word.push(character),
            (_, '$' | '`') | (None, '<' | '>' | '(' | ')' | '{' | '}') => return None,
            (None, '\'' | '"') => quote = Some(character),
            (_, '\\') => match rest.next()? {
                '\n' => {}
                escaped if quote.is_none() || "$`\"\\".contains(escaped) => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            _ => word.push(character),
        }
    }
    quote.is_none().then_some(word)
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_program_of_a_line_is_seen() {
        let parsed = |line| {
            parse(line)
                .unwrap()
                .iter()
                .map(|words| words.join("·"))
                .collect::<Vec<_>>()
        };
        assert_eq!(parsed("ls; rm -rf x"), ["ls", "rm·-rf·x"]);
        assert_eq!(
            parsed("a&&b||c|d&e\nf 2>&1"),
            ["a", "b", "c", "d", "e", "f"]
        );
        assert_eq!(
            parsed(r#"git commit -m 'a; $b' -m "c \"d\"" r\m"#),
            [r#"git·commit·-m·a; $b·-m·c "d"·rm"#]
        );
        assert_eq!(parsed("/bin/bash -lc 'touch x; ls'"), ["touch·x", "ls"]);
        assert_eq!(parsed("./bash -c ls"), ["./bash·-c·ls"]);
    }

    #[test]
    fn what_hides_its_effect_is_unreadable() {
        let lines = [
            "ls $(rm x)",
            "ls \"`rm x`\"",
            "ls > x",
            "ls &>x",
            "git &>/dev/null push",
            "/usr/bin/gi? push",
            "ls >/dev/nullx",
            "(rm x)",
            "ls <(rm x)",
            "ls 'x",
            "",
            "ls #'\nrm x #'",
        ];
        for line in lines {
            assert_eq!(parse(line), None, "{line}");
        }
    }
}
