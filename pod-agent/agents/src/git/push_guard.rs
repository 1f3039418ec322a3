//! Reads the start of a push, where git lists the refs that it will change. There is no IO here.
//!
//! Each line is four hexadecimal digits for its length and then `OLD NEW REF`. `0000` ends the list, and the pack follows.

/// The list is one line, with some more in a shallow clone.
pub const LIST_BYTES: usize = 64 << 10;

/// The one change that a push may make.
#[derive(Debug, Clone)]
pub struct Update {
    pub commit: String,
    pub reference: String,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    Refused,
    NeedsMore,
}

/// An empty list is allowed, since git sends one to try the connection before a large push.
pub fn judge(mut start: &[u8], allowed: &Update) -> Verdict {
    loop {
        let Some(digits) = start.get(..4) else {
            return Verdict::NeedsMore;
        };
        let length = match length(digits) {
            Some(0) => return Verdict::Allowed,
            Some(length @ 5..) => length,
            _ => return Verdict::Refused,
        };
        let Some(line) = start.get(4..length) else {
            return Verdict::NeedsMore;
        };
        if !is_allowed(&String::from_utf8_lossy(line), allowed) {
            return Verdict::Refused;
        }
        start = &start[length..];
    }
}

fn length(digits: &[u8]) -> Option<usize> {
    let digits = str::from_utf8(digits)
        .ok()
        .filter(|_| digits.iter().all(u8::is_ascii_hexdigit))?;
    usize::from_str_radix(digits, 16).ok()
}

fn is_allowed(line: &str, allowed: &Update) -> bool {
    let (command, capabilities) = line.split_once('\0').unwrap_or((line, ""));
    // Some hosts let a push's options change a repository's settings.
    if capabilities.contains("push-options") {
        return false;
    }
    match command
        .trim_end_matches('\n')
        .split(' ')
        .collect::<Vec<_>>()[..]
    {
        ["shallow", _] => true,
        [_, new, reference] => new == allowed.commit && reference == allowed.reference,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_push_may_put_one_commit_on_one_branch_and_do_nothing_else() {
        let allowed = Update {
            commit: "bb".into(),
            reference: "refs/heads/task".into(),
        };
        let verdict = |lines: &[&str], rest: &str| {
            let framed = lines
                .iter()
                .map(|line| format!("{:04x}{line}", line.len() + 4));
            judge(
                format!("{}{rest}", framed.collect::<String>()).as_bytes(),
                &allowed,
            )
        };
        let own = "aa bb refs/heads/task\0 report-status side-band-64k";
        assert_eq!(
            verdict(&["shallow aa\n", own], "0000PACK"),
            Verdict::Allowed
        );
        assert_eq!(verdict(&[], "0000"), Verdict::Allowed);
        assert_eq!(verdict(&[own], "00"), Verdict::NeedsMore);
        assert_eq!(verdict(&[own], "0020aa"), Verdict::NeedsMore);
        for other in [
            "aa bb refs/heads/main",
            "aa bb refs/tags/task",
            "aa 00 refs/heads/task",
            "aa bb refs/heads/task\0 push-options",
            "push-cert\0",
        ] {
            assert_eq!(verdict(&[own, other], "0000"), Verdict::Refused, "{other}");
        }
        assert_eq!(verdict(&[], "+000"), Verdict::Refused);
    }
}
