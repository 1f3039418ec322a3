//! Finds secrets by their form, and by the names that people give them.

use std::borrow::Cow;
use std::sync::LazyLock;

use agora_api::secrets::hide_in_text;
use agora_credentials::HIDDEN;
use regex::{Captures, Regex};

/// A name that ends in one of these is that of a secret.
const NAMES: &str = "password|passwd|passphrase|passcode|secret|token|credentials?|cookie\
    |(?:api|access|private|secret)[_ -]?key";
/// Agora's own tokens, JSON Web Tokens, and those of GitHub, GitLab, OpenAI, Anthropic, Stripe, Slack, AWS and Google.
const TOKENS: &str = r"ag[a-z]_eyJ[[:word:].=-]+|eyJ[[:word:]-]{8,}\.[[:word:].-]+|gh[pousr]_[[:word:]]{20,}|github_pat_[[:word:]]{20,}|glpat-[[:word:]-]{16,}|[sr]k(?:-|_live_|_test_)[[:word:]-]{20,}|xox[a-z]-[[:word:]-]{10,}|AKIA[A-Z0-9]{16}|AIza[[:word:]-]{30,}";
const VALUE: &str = r#""[^"\n]+"|'[^'\n]+'|\\"[^"\n]+\\"|[^[:space:]"'\\&*,;\[][^[:space:]"'\\&]*"#;

/// In each form, the one group is the secret.
static FORMS: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!("(?i-u:{NAMES})");
    let forms = [
        format!(r"(?-u:\b)({TOKENS})"),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?s:.+))".into(),
        r#"(?i-u:authorization|cookie)\\?["']?: *\\?["']?([^\n"'\\]+)"#.into(),
        r"(?-u:\b)Bearer +([[:word:].~+/=-]{12,})".into(),
        format!(r#"{name}\\?["']? *[=:] *({VALUE})"#),
        format!(r"--[[:alpha:]-]*{name} +({VALUE})"),
        r#"(?:^| )(?:-u|--user)[ =]["']?[^[:space:]:]+:([^[:space:]"']+)"#.into(),
        // In a sentence, only a word that is not all letters is taken for the password.
        r#"(?i-u:password|passphrase|passcode)(?: is)? +["'`]?([[:alpha:]]*[[:digit:]!@#$%^&*+_][^[:space:]"'`]*)"#.into(),
    ];
    compile(&forms.join("|"))
});

static NAME: LazyLock<Regex> = LazyLock::new(|| {
    compile(&format!(
        r"(?i-u)(?:{NAMES}|authorization|^pwd?|^pass|^pin|^otp)$"
    ))
});

static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let short = "pwd?|pass|pin|t?otp|cv[vc]|ssn";
    compile(&format!(
        r"(?i-u){NAMES}|authorization|card[ _-]?number|\b(?:{short})\b"
    ))
});

/// Where programs and pages keep secrets, beyond the places that are named for them.
static STORE: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r"(?i-u)\.(?:env|pem|key|netrc|npmrc|pgpass|value)\b|\bid_(?:rsa|ed25519|ecdsa)|\b(?:printenv|env|environ|kubeconfig)\b|(?:local|session)Storage|FormData|clipboard",
    )
});

static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| compile(r#"(?s)"(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?|`(?:[^`\\]|\\.)*`?"#));

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

/// Compiles the patterns, so that no call has to wait for that.
pub fn prepare() {
    for pattern in [&FORMS, &NAME, &MENTION, &STORE, &LITERAL] {
        LazyLock::force(pattern);
    }
    LazyLock::force(&super::targets::SENTENCE);
}

pub fn hide_by_form(text: &str) -> String {
    let hide_group = |found: &Captures| {
        let whole = found.get_match();
        let secret = found.iter().flatten().last().unwrap_or(whole);
        let (before, after) = (whole.start()..secret.start(), secret.end()..whole.end());
        [&text[before], HIDDEN, &text[after]].concat()
    };
    hide_in_text(&FORMS.replace_all(text, hide_group))
}

/// Whether the value of a field or a flag with this name is a secret.
pub fn is_name_of_secret(name: &str) -> bool {
    NAME.is_match(name)
}

pub fn mentions_secret(text: &str) -> bool {
    MENTION.is_match(text)
}

/// Whether a script, a command or a path is likely to lead to a secret.
pub fn may_read_secret(text: &str) -> bool {
    mentions_secret(text) || STORE.is_match(text)
}

/// A script that deals with secrets may have one in any of its strings.
pub fn hide_in_script(script: &str) -> Cow<'_, str> {
    if may_read_secret(script) {
        LITERAL.replace_all(script, HIDDEN)
    } else {
        script.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_each_of_its_usual_forms() {
        for text in [
            "export DB_PASSWORD=hunter2 && run",
            r#"{"client_secret": "hunter2 two"}"#,
            r#"{\"apiKey\":\"hunter2\"}"#,
            "api-key: hunter2",
            "curl -u bob:hunter2 http://shop",
            "curl -H 'Authorization: Basic hunter2' http://shop",
            "Cookie: theme=dark; id=hunter2",
            "login --password hunter2",
            "Sign in as bob, whose password is hunter2.",
            "https://bob:hunter2@shop.example/a?access_token=hunter2",
            "Give its agent this: agc_eyJhunter2.abc-def",
            "ghp_hunter2hunter2hunter2hunter2",
            "-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2",
        ] {
            let hidden = hide_by_form(text);
            assert!(!hidden.contains("hunter2"), "{hidden}");
        }
    }

    #[test]
    fn words_about_secrets_stay() {
        for text in [
            r#"Filled [e2] textbox "Password:"."#,
            r#"[e2] textbox "Password" secret filled"#,
            "Your password is required. Forgot password?",
            "Done. Your result is saved, and this token can do no more.",
            "https://shop.example/task-list-of-the-whole-long-year?page=2",
        ] {
            assert_eq!(hide_by_form(text), text);
        }
    }
}
