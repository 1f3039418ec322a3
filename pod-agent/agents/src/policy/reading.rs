//! Recognising a command that only reads, and which paths it reads.
//!
//! Codex has no tool for reading but its shell, and Claude adds `git status` or `| tail` to other commands. Most of
//! these programs also have an option that writes or runs something, such as `rg --pre` or `sed -i`. So each is listed
//! with the options that are known to be harmless, and any other option makes it an ordinary command.

use super::shell::Command;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It shows which files there are, and not what is in them.
    Names,
    Contents,
}

#[derive(Debug, PartialEq)]
pub struct Reading<'a> {
    /// As the command gives them. There are none if it only prints, or only filters its input.
    pub paths: Vec<&'a str>,
    pub reach: Reach,
}

/// What a program's words are, once its options are taken out.
#[derive(Clone, Copy)]
enum Operands {
    /// It must have none.
    Forbidden,
    /// Without any, it reads its input.
    Files,
    /// Without any, it reads the working folder.
    FilesOrFolder,
    /// It reads the working folder in any case. A revision among them is taken for a path, which does no harm.
    FilesAndFolder,
    /// A pattern comes first, unless `-e` gives one.
    PatternThenFiles,
    /// A script of `sed` comes first.
    ScriptThenFiles,
}

struct Reader {
    /// Its first words. It reads the same way under each of these names.
    names: &'static [&'static str],
    /// Options that do not take the next word. `-#` stands for any digit, as in `head -5`.
    switches: &'static str,
    /// Options that always have a value, which is never a file.
    valued: &'static str,
    operands: Operands,
    reach: Reach,
}

/// The first that accepts a command counts. None of the options follows the links within a folder.
const READERS: [Reader; 15] = [
    Reader {
        names: &["pwd", "true", "uniq"],
        switches: "-c",
        valued: "",
        operands: Operands::Forbidden,
        reach: Reach::Names,
    },
    Reader {
        names: &["cat", "wc"],
        switches: "-A -b -c -e -l -m -n -s -v -w",
        valued: "",
        operands: Operands::Files,
        reach: Reach::Contents,
    },
    Reader {
        names: &["head", "tail"],
        switches: "-# -q -v",
        valued: "-c -n --bytes --lines",
        operands: Operands::Files,
        reach: Reach::Contents,
    },
    Reader {
        names: &["nl"],
        switches: "",
        valued: "-b -n -s -v -w",
        operands: Operands::Files,
        reach: Reach::Contents,
    },
    Reader {
        names: &["sort"],
        switches: "-V -f -h -n -r -u",
        valued: "-k -t",
        operands: Operands::Files,
        reach: Reach::Contents,
    },
    Reader {
        names: &["cut"],
        switches: "-s",
        valued: "-c -d -f",
        operands: Operands::Files,
        reach: Reach::Contents,
    },
    Reader {
        names: &["sed"],
        switches: "-n",
        valued: "",
        operands: Operands::ScriptThenFiles,
        reach: Reach::Contents,
    },
    Reader {
        names: &["ls"],
        switches: "-1 -A -F -R -S -a -d -h -l -p -r -t",
        valued: "",
        operands: Operands::FilesOrFolder,
        reach: Reach::Names,
    },
    Reader {
        names: &["rg --files"],
        switches: "-u --hidden --no-ignore",
        valued: "-T -g -t --glob --iglob --max-depth --sort --type",
        operands: Operands::FilesOrFolder,
        reach: Reach::Names,
    },
    Reader {
        names: &["rg"],
        switches: "-F -H -I -N -P -S -U -c -i -l -n -o -q -s -u -v -w -x --count --files-with-matches \
            --fixed-strings --hidden --ignore-case --line-number --multiline --no-heading --no-ignore --smart-case",
        valued: "-A -B -C -M -T -e -g -m -t --color --context --glob --iglob --max-columns --max-count --max-depth \
            --sort --type",
        operands: Operands::PatternThenFiles,
        reach: Reach::Contents,
    },
    Reader {
        names: &["grep"],
        switches: "-E -F -H -I -L -P -c -h -i -l -n -o -q -r -s -v -w -x --color",
        valued: "-A -B -C -e -m --exclude --exclude-dir --include",
        operands: Operands::PatternThenFiles,
        reach: Reach::Contents,
    },
    Reader {
        names: &["git branch"],
        switches: "-a -r -v --all --list --show-current",
        valued: "",
        operands: Operands::Forbidden,
        reach: Reach::Names,
    },
    Reader {
        names: &["git status", "git ls-files", "git rev-parse"],
        switches: "-b -s -u --abbrev-ref --branch --cached --exclude-standard --ignored --others --porcelain --short \
            --show-toplevel --untracked-files --verify",
        valued: "",
        operands: Operands::FilesAndFolder,
        reach: Reach::Names,
    },
    Reader {
        names: &["git log"],
        switches: "-# --all --decorate --follow --format --graph --name-only --name-status --no-color --no-merges \
            --oneline --pretty --reverse --stat",
        valued: "-n --author --date --grep --max-count --since",
        operands: Operands::FilesAndFolder,
        reach: Reach::Names,
    },
    Reader {
        names: &["git diff", "git log", "git show"],
        switches: "-# -U -p -s -w --cached --check --exit-code --format --name-only --name-status --no-color \
            --no-ext-diff --no-patch --numstat --oneline --patch --pretty --quiet --shortstat --staged --stat \
            --summary --unified",
        valued: "-G -S -n --max-count",
        operands: Operands::FilesAndFolder,
        reach: Reach::Contents,
    },
];

/// The parts of an expression of `find` that stand alone, and those that take the next word.
const FIND_SWITCHES: &str = "! ( ) -a -and -empty -not -o -or -print -prune";
const FIND_VALUED: &str = "-iname -ipath -maxdepth -mindepth -name -path -size -type";

/// `None` unless `command` is certain to do nothing but read.
pub fn recognize(command: &Command) -> Option<Reading<'_>> {
    // A wildcard could stand for a link that leads anywhere, or for a file that is named like an option.
    if command.has_wildcard {
        return None;
    }
    let mut words: Vec<_> = command.words.iter().map(String::as_str).collect();
    if words.starts_with(&["git", "--no-pager"]) {
        words.remove(1);
    }
    let prints = Reading {
        paths: Vec::new(),
        reach: Reach::Names,
    };
    match words[..] {
        ["echo", ..] => Some(prints),
        // The shell's `printf` sets a variable with `-v` or `%n`.
        ["printf", format, ..] => {
            let is_plain =
                !format.starts_with(['-', '~']) && !format.replace("%s", "").contains('%');
            is_plain.then_some(prints)
        }
        ["find", ..] => find(&words[1..]),
        _ => READERS.iter().find_map(|reader| reader.accept(&words)),
    }
}

fn find<'a>(arguments: &[&'a str]) -> Option<Reading<'a>> {
    let mut arguments = arguments.iter().copied().peekable();
    let mut paths = Vec::new();
    while let Some(path) = arguments.next_if(|word| !word.starts_with(['-', '!', '('])) {
        paths.push(path);
    }
    while let Some(word) = arguments.next() {
        if is_listed(FIND_VALUED, word) {
            arguments.next()?;
        } else if !is_listed(FIND_SWITCHES, word) {
            return None;
        }
    }
    if paths.is_empty() {
        paths.push(".");
    }
    Some(Reading {
        paths,
        reach: Reach::Names,
    })
}

impl Reader {
    fn accept<'a>(&self, words: &[&'a str]) -> Option<Reading<'a>> {
        let arguments = self.names.iter().find_map(|name| {
            let name: Vec<_> = name.split(' ').collect();
            words.strip_prefix(&name[..])
        })?;
        let (options, mut paths) = self.separate(arguments)?;
        let reads_folder = match self.operands {
            Operands::Forbidden if paths.is_empty() => false,
            Operands::Forbidden => return None,
            Operands::Files => false,
            Operands::FilesOrFolder => paths.is_empty(),
            Operands::FilesAndFolder => true,
            Operands::PatternThenFiles => {
                if !paths.is_empty() && !options.iter().any(|option| option == "-e") {
                    paths.remove(0);
                }
                paths.is_empty()
            }
            Operands::ScriptThenFiles => {
                // Only line numbers and `p` or `q` pass, since other commands of `sed` read, write and run things.
                let only_prints = |part: char| part.is_ascii_digit() || ",;+$pq ".contains(part);
                if !paths.first()?.chars().all(only_prints) {
                    return None;
                }
                paths.remove(0);
                false
            }
        };
        if reads_folder {
            paths.push(".");
        }
        Some(Reading {
            paths,
            reach: self.reach,
        })
    }

    /// The options that have a value, and the operands. It is `None` if any option is not listed.
    fn separate<'a>(&self, arguments: &[&'a str]) -> Option<(Vec<String>, Vec<&'a str>)> {
        let mut options = Vec::new();
        let mut operands = Vec::new();
        let mut arguments = arguments.iter().copied();
        while let Some(argument) = arguments.next() {
            if argument == "--" {
                operands.extend(arguments.by_ref());
            } else if argument == "-" || !argument.starts_with('-') {
                operands.push(argument);
            } else {
                match self.read_option(argument)? {
                    Given::Switches => {}
                    Given::WithValue(option) => options.push(option),
                    Given::BeforeValue(option) => {
                        arguments.next()?;
                        options.push(option);
                    }
                }
            }
        }
        Some((options, operands))
    }

    fn read_option(&self, word: &str) -> Option<Given> {
        if word.starts_with("--") {
            let name = word.split('=').next()?;
            return match (is_listed(self.valued, name), name == word) {
                (true, true) => Some(Given::BeforeValue(name.into())),
                (true, false) => Some(Given::WithValue(name.into())),
                (false, _) => is_listed(self.switches, name).then_some(Given::Switches),
            };
        }
        // Short options may be run together, as in `-nA3`.
        let mut letters = word.strip_prefix('-')?.chars();
        while let Some(letter) = letters.next() {
            let option = format!("-{letter}");
            if is_listed(self.valued, &option) {
                return Some(match letters.as_str() {
                    "" => Given::BeforeValue(option),
                    _ => Given::WithValue(option),
                });
            }
            let is_count = letter.is_ascii_digit() && is_listed(self.switches, "-#");
            if !is_count && !is_listed(self.switches, &option) {
                return None;
            }
        }
        Some(Given::Switches)
    }
}

/// What a word that starts with a dash holds.
enum Given {
    Switches,
    WithValue(String),
    /// Its value is the next word.
    BeforeValue(String),
}

fn is_listed(list: &str, option: &str) -> bool {
    list.split(' ')
        .any(|listed| !listed.is_empty() && listed == option)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::shell;

    fn read(line: &str) -> Option<String> {
        let commands = shell::parse(line).unwrap();
        let Reading { paths, reach } = recognize(&commands[0])?;
        Some(format!("{reach:?} {}", paths.join(" ")))
    }

    #[test]
    fn a_command_that_only_reads_gives_its_paths() {
        for (line, expected) in [
            ("cat a /etc/b", "Contents a /etc/b"),
            ("tail -20", "Contents "),
            ("head -n 5 -- -a", "Contents -a"),
            ("nl -ba a", "Contents a"),
            ("sed -n '1,200p;$p' a", "Contents a"),
            ("ls -la", "Names ."),
            ("rg --files -g '*.ts' src", "Names src"),
            ("rg -nC3 '/api/.*' --glob '!x'", "Contents ."),
            ("rg -ne a b", "Contents b"),
            ("grep b -rn --include='*.ts' -ea", "Contents b"),
            (r"find src -type f \( -name '*.ts' \)", "Names src"),
            ("git status --short", "Names ."),
            ("git --no-pager log --oneline -5", "Names ."),
            ("git log -p", "Contents ."),
            ("git diff --stat HEAD ../a", "Contents HEAD ../a ."),
            ("git branch --show-current", "Names "),
            (r"printf '%s\n' a", "Names "),
        ] {
            assert_eq!(read(line).as_deref(), Some(expected), "{line}");
        }
    }

    #[test]
    fn one_that_could_write_run_or_read_something_unnamed_is_not_recognized() {
        for line in [
            "./cat a",
            "PATH=src cat a",
            "cat src/*",
            "rg a ?",
            "rg --pre sh a",
            "rg --pre=sh a",
            "rg --hostname-bin=x a",
            "rg --files --pre sh",
            "rg -nz a",
            "rg -L a",
            "rg -f /etc/a",
            "grep -R a",
            "sed -i 1p a",
            "sed -n 1p a --in-place",
            "sed -ni 1p a",
            "sed -n '1w b' a",
            "sed -n '1e x' a",
            "sed -n 1p -e '1e x'",
            "sort -o a b",
            "sort --compress-program=sh",
            "uniq a b",
            "uniq - b",
            "wc --files0-from=a",
            "find . -exec rm x +",
            "find . -name a -delete",
            "find -L .",
            "find . -fprint a",
            "git -c core.pager=x log",
            "git -C src status",
            "git status -v",
            "git diff --output=a",
            "git diff --out=a",
            "git diff --ext-diff",
            "git diff --no-index a b",
            "git branch new",
            "git branch -D a",
            "printf -v PATH src",
            "printf %n PATH",
        ] {
            assert_eq!(read(line), None, "{line}");
        }
    }
}
