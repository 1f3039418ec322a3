//! Splitting a command line into the programs that it runs. Anything whose effect cannot be read
//! from its words, such as a substitution or a redirection to a file, makes the line unreadable.
//!
//! The exception is a here-document with a quoted delimiter, which is how models write a commit's message. The shell
//! expands nothing in one, so it is only text.

/// These only move output about, and name no file.
const HARMLESS: [&str; 5] = [
    "2>&1",
    "2>/dev/null",
    "2> /dev/null",
    ">/dev/null",
    "> /dev/null",
];
const SHELLS: [&str; 3] = ["sh", "bash", "zsh"];
const WILDCARDS: [char; 3] = ['*', '?', '['];

pub type Words = Vec<String>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Command {
    pub words: Words,
    /// Whether a word has an unquoted `*`, `?` or `[`, for which the shell may put the names of files.
    pub has_wildcard: bool,
}

/// Each simple command of `line`, or `None` if it is unreadable or empty.
pub fn parse(line: &str) -> Option<Vec<Command>> {
    let commands: Vec<_> = split(line)?
        .into_iter()
        .map(unwrap_shell)
        .collect::<Option<_>>()?;
    Some(commands.concat()).filter(|commands| !commands.is_empty())
}

/// The commands that `command` runs: those of its script if it is `sh -c SCRIPT`, or else itself.
pub fn unwrap_shell(command: Command) -> Option<Vec<Command>> {
    let is_shell = |program: &str| {
        ["", "/bin/", "/usr/bin/"].iter().any(|at| {
            program
                .strip_prefix(at)
                .is_some_and(|name| SHELLS.contains(&name))
        })
    };
    match &command.words[..] {
        [shell, flag, script] if is_shell(shell) && matches!(flag.as_str(), "-c" | "-lc") => {
            parse(script)
        }
        [program, ..] if program != "[" && program.contains(WILDCARDS) => None,
        _ => Some(vec![command]),
    }
}

/// `text` without its quotes, if it is exactly one word.
pub fn unquote(mut text: &str) -> Option<String> {
    let mut command = Command::default();
    read_word(&mut text, &mut command)?;
    command.words.pop().filter(|_| text.is_empty())
}

/// The words within `words`, any of which may be a script for another program.
pub fn fragments(words: &[String]) -> impl Iterator<Item = &str> {
    let separates = |character| ends_word(character) || "'\"`()".contains(character);
    words
        .iter()
        .flat_map(move |word| word.split(separates))
        .filter(|fragment| !fragment.is_empty())
}

fn split(mut rest: &str) -> Option<Vec<Command>> {
    let mut commands = Vec::new();
    let mut command = Command::default();
    // This is what follows the here-document that starts on the next line, if one does.
    let mut after_document = None;
    while let Some(next) = rest.chars().next() {
        if rest.starts_with("&>") || next == '#' {
            return None;
        }
        if matches!(next, ';' | '&' | '|' | '\n') {
            commands.push(std::mem::take(&mut command));
        }
        if next == '\n'
            && let Some(after) = after_document.take()
        {
            rest = after;
        } else if ends_word(next) {
            rest = &rest[1..];
        } else if let Some(after) = after_harmless_redirection(rest) {
            rest = after;
        } else if rest.starts_with("<<") && is_commit(&command.words) {
            let document = HereDocument::read(rest)?;
            // An open quote or a second document would change where the text starts.
            if document.rest_of_line.contains("<<") || split(document.rest_of_line).is_none() {
                return None;
            }
            rest = document.after_delimiter;
            after_document = Some(document.after);
        } else {
            read_word(&mut rest, &mut command)?;
        }
    }
    commands.push(command);
    commands.retain(|command| !command.words.is_empty());
    Some(commands)
}

/// Any other program might take its input for a script, which no denial would see.
fn is_commit(words: &[String]) -> bool {
    matches!(words, [git, commit, ..] if git == "git" && commit == "commit")
}

fn ends_word(character: char) -> bool {
    matches!(character, ' ' | '\t' | ';' | '&' | '|' | '\n')
}

fn after_harmless_redirection(text: &str) -> Option<&str> {
    HARMLESS
        .iter()
        .filter_map(|redirection| text.strip_prefix(redirection))
        .find(|after| after.chars().next().is_none_or(ends_word))
}

/// Moves the word that `rest` starts with into `command`.
fn read_word(rest: &mut &str, command: &mut Command) -> Option<()> {
    let mut word = String::new();
    let mut quote = None;
    while quote.is_some() || !(rest.is_empty() || rest.starts_with(ends_word)) {
        match (quote, take_character(rest)?) {
            (Some(open), close) if open == close => quote = None,
            (Some('\''), character) => word.push(character),
            (Some('"'), '$') => word.push_str(take_printed_document(rest)?),
            (_, '$' | '`') | (None, '<' | '>' | '(' | ')' | '{' | '}') => return None,
            (None, open @ ('\'' | '"')) => quote = Some(open),
            (_, '\\') => match take_character(rest)? {
                '\n' => {}
                escaped if quote.is_none() || "$`\"\\".contains(escaped) => word.push(escaped),
                other => word.extend(['\\', other]),
            },
            (_, character) => {
                command.has_wildcard |= quote.is_none() && WILDCARDS.contains(&character);
                word.push(character);
            }
        }
    }
    command.words.push(word);
    Some(())
}

fn take_character(rest: &mut &str) -> Option<char> {
    let character = rest.chars().next()?;
    *rest = &rest[character.len_utf8()..];
    Some(character)
}

/// The text of a substitution that only prints a here-document: `$(cat <<'EOF' … )`. `rest` starts after the `$`.
fn take_printed_document<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let document = HereDocument::read(rest.strip_prefix("(cat ")?)?;
    if !document.rest_of_line.trim_matches(' ').is_empty() {
        return None;
    }
    let after = document.after.trim_start_matches([' ', '\t', '\n']);
    *rest = after.strip_prefix(')')?;
    Some(document.text.trim_end_matches('\n'))
}

struct HereDocument<'a> {
    /// All that follows `<<'EOF'`, and the part of that which is on the same line.
    after_delimiter: &'a str,
    rest_of_line: &'a str,
    text: &'a str,
    /// All that follows the line that ends the text.
    after: &'a str,
}

impl<'a> HereDocument<'a> {
    /// `source` starts at the `<<`. It is `None` unless the delimiter is quoted, and all shells agree where it ends.
    fn read(source: &'a str) -> Option<Self> {
        let mut source = source.strip_prefix("<<")?.trim_start_matches(' ');
        let quote = take_character(&mut source).filter(|quote| matches!(quote, '\'' | '"'))?;
        let (delimiter, after_delimiter) = source.split_once(quote)?;
        let is_name = |part: char| part.is_ascii_alphanumeric() || part == '_';
        if delimiter.is_empty()
            || !delimiter.chars().all(is_name)
            || !after_delimiter.starts_with(ends_word)
        {
            return None;
        }
        let (rest_of_line, lines) = after_delimiter.split_once('\n')?;
        let mut length = 0;
        for whole_line in lines.split_inclusive('\n') {
            let line = whole_line.trim_end_matches('\n');
            if line == delimiter {
                return Some(Self {
                    after_delimiter,
                    rest_of_line,
                    text: &lines[..length],
                    after: &lines[length + whole_line.len()..],
                });
            }
            // Within a substitution, bash also ends the text at `EOF)`. Some versions join a line that ends in a
            // backslash to the next, or drop control characters, and either could make a delimiter.
            let has_control = line.contains(|part: char| part.is_control() && part != '\t');
            if line.starts_with(delimiter) || line.ends_with('\\') || has_control {
                return None;
            }
            length += whole_line.len();
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    fn parsed(line: &str) -> Vec<String> {
        let commands = parse(line).unwrap_or_else(|| panic!("{line} is unreadable"));
        commands.iter().map(|it| it.words.join("·")).collect()
    }

    #[test]
    fn every_program_of_a_line_is_seen() {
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
    fn a_commits_message_in_a_quoted_here_document_is_only_text() {
        assert_eq!(
            parsed(
                "git add -A && git commit -m \"$(cat <<'EOF'\nIt's `a`\n\n$(b) \")\nEOF\n  )\"; c"
            ),
            ["git·add·-A", "git·commit·-m·It's `a`\n\n$(b) \")", "c"]
        );
        assert_eq!(
            parsed("git commit -F - <<'EOF'\n$(a)\nEOF"),
            ["git·commit·-F·-"]
        );
        assert_eq!(
            parsed("git commit -F - << \"END\" -q && a\nb '\nEND\nc\nd"),
            ["git·commit·-F·-·-q", "a", "c", "d"]
        );
    }

    #[test]
    fn what_only_looks_like_such_a_message_is_unreadable() {
        for arguments in [
            "-m \"$(cat <<EOF\n$(a)\nEOF\n)\"",
            "-m $(cat <<'EOF'\na\nEOF\n)",
            "-m \"$(sh <<'EOF'\na\nEOF\n)\"",
            "-m \"$(cat a <<'EOF'\nEOF\n)\"",
            "-m \"$(cat <<'EOF' | sh\na\nEOF\n)\"",
            "-m \"$(cat <<'EOF' >a\nEOF\n)\"",
            "-m \"$(cat <<'EOF'\nEOF\na\n)\"",
            "-m \"$(cat <<'EOF'\nEOF\na\nEOF\n)\"",
            "-m \"$(cat <<'EOF'\nEOF)\"; a; \"\nEOF\n)\"",
            "-m \"$(cat <<'EOF'\nEO\\\nF\na\nEOF\n)\"",
            "-m \"$(cat <<'EOF'\nE\u{1}OF\na\nEOF\n)\"",
            "-m \"$(cat <<-'EOF'\n\tEOF\na\nEOF\n)\"",
            "-m \"$(cat <<'EOF'\nEOF\n)$(a)\"",
            "-F - <<EOF\n$(a)\nEOF",
            "-F - <<'E'OF\nEOF\na\nE",
            "-F - <<'EOF'\nnever ended",
            "-F - <<'EOF' >a\nEOF",
            "-F - <<'EOF' -m \"\n$(a)\nEOF\n\"",
            "-F - <<'EOF' \\\n; a\nEOF",
            "-F - <<'A' <<B\nA\n$(a)\nB",
            "-F - <<<'EOF'\na\nEOF",
            "; sh <<'EOF'\na\nEOF",
        ] {
            let line = format!("git commit {arguments}");
            assert_eq!(parse(&line), None, "{line}");
        }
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
