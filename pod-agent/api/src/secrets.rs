//! Hides the passwords and tokens in addresses. Pure.
//!
//! Each secret becomes one `*`, so hiding never makes a text longer. An address may have been cut
//! short with `…` before it gets here.

use std::ops::Range;

/// A parameter whose name ends in one of these is secret. Case and punctuation do not count.
const SECRET_ENDINGS: &str = "password passwd passcode passphrase token secret signature credential credentials \
    apikey accesskey authkey privatekey secretkey sessionkey subscriptionkey sessionid sessid authcode \
    authorization authorizationcode oobcode devicecode resetcode verificationcode verifier assertion samlresponse \
    samlart tokenhint";
const SECRET_NAMES: &str = "pass pw pwd otp totp jwt sig hmac bearer tkn rlkey";
/// These name a country, an error or a row as often as a secret, so their value decides.
const DOUBTFUL_NAMES: &str = "code key sid session auth ticket";
/// Tokens that only mark a place in a list.
const PLAIN_ENDINGS: &str = "pagetoken nexttoken paginationtoken continuationtoken skiptoken";
/// With one of these in the address, even a short `code` is that of a sign-in.
const SIGN_IN_SIGNS: [&str; 7] = [
    "state=", "iss=", "callback", "oauth", "/auth", "login", "signin",
];
/// A value of this length is taken for one that a machine made.
const LONG: usize = 16;
/// How many times over an address may be percent-encoded inside another.
const MAX_NESTING: usize = 3;
/// Whatever follows this many parameters is hidden unread, which bounds the work.
const MAX_PARAMETERS: usize = 256;

/// What is known about a piece of text.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Address,
    /// It may be source code or a manual, where a placeholder stands for the secret.
    Prose,
}

/// Hides the secrets of an address, or of a title that may repeat one.
pub fn hide_in_address(address: &str) -> String {
    replace(address, secrets_of(address, Source::Address, 0))
}

/// Hides the secrets in a log, where an address may also be relative.
pub fn hide_in_log(log: &str) -> String {
    hide_in_words(log, Source::Address, |_| true)
}

/// Hides the secrets in the addresses that a text spells out with their host, and leaves all else as it is.
pub fn hide_in_text(text: &str) -> String {
    hide_in_words(text, Source::Prose, names_a_host)
}

fn hide_in_words(text: &str, source: Source, is_address: fn(&str) -> bool) -> String {
    let ends_word = |c: char| c.is_whitespace() || "\"<>`\\".contains(c);
    let (mut secrets, mut start) = (Vec::new(), 0);
    for piece in text.split_inclusive(ends_word) {
        let word = piece.trim_end_matches(ends_word);
        if is_address(word) {
            secrets.extend(
                secrets_of(word, source, 0)
                    .into_iter()
                    .map(|range| shifted(range, start)),
            );
        }
        start += piece.len();
    }
    replace(text, secrets)
}

/// Chromium leaves the scheme out when it uses an address as a title.
fn names_a_host(word: &str) -> bool {
    let Some((host, _)) = word.split_once('/') else {
        return false;
    };
    let is_plain = host
        .chars()
        .all(|c| c.is_alphanumeric() || "-.:[]".contains(c));
    let is_host = host == "localhost" || (is_plain && host.trim_matches('.').contains(['.', ':']));
    is_host || word.contains("://")
}

fn secrets_of(address: &str, source: Source, depth: usize) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for (at, mark) in address.match_indices("://") {
        let start = at + mark.len();
        secrets.extend(credentials(&address[start..], source).map(|range| shifted(range, start)));
    }
    let lower = address.to_ascii_lowercase();
    let is_sign_in = SIGN_IN_SIGNS.iter().any(|sign| lower.contains(sign));
    for (name, range) in parameters(address) {
        let value = &address[range.clone()];
        let value = if source == Source::Prose {
            literal(value)
        } else {
            value
        };
        if !value.is_empty() && is_secret(name, value, is_sign_in) {
            secrets.push(range.start..range.start + value.len());
        } else if value.contains('%') && depth < MAX_NESTING {
            let (inner, offsets) = decode(value);
            let nested = secrets_of(&format!("?{inner}"), source, depth + 1).into_iter();
            secrets.extend(
                nested.map(|at| shifted(offsets[at.start - 1]..offsets[at.end - 1], range.start)),
            );
        }
    }
    secrets
}

/// The secret part of `user:password@`, given all that follows `://`.
fn credentials(rest: &str, source: Source) -> Option<Range<usize>> {
    let authority = rest.split(['/', '?', '#']).next()?;
    let end = match (authority.rfind('@'), authority.split_once(':')) {
        (Some(at), _) => at,
        _ if authority.starts_with('[') => return None,
        // The cut took the `@`, so what follows the colon may be a port or a password.
        (None, Some(_)) if authority.ends_with('…') => authority.len(),
        // A password that holds a `/`, `?` or `#` makes the address invalid, and errors quote those.
        (None, Some((_, port))) if port.starts_with(|c: char| c.is_alphabetic()) => {
            rest.find('@')?
        }
        (None, _) => return None,
    };
    let (user, password) = rest[..end].split_once(':').unwrap_or((&rest[..end], ""));
    if source == Source::Prose && literal(&rest[..end]).len() < end {
        None
    } else if is_random(user) {
        Some(0..end)
    } else if password.is_empty() || (source == Source::Prose && literal(password).is_empty()) {
        None
    } else {
        Some(user.len() + 1..end)
    }
}

/// Each parameter of the query, the fragment or the path, with the place of its value.
fn parameters(address: &str) -> Vec<(&str, Range<usize>)> {
    const STARTS: [char; 4] = ['?', '&', '#', ';'];
    let query = address.find(['?', '#']).unwrap_or(address.len());
    let (mut found, mut end) = (Vec::new(), 0);
    for (at, _) in address.match_indices(STARTS) {
        let rest = &address[at + 1..];
        let Some(length) = rest.find(|c| c == '=' || STARTS.contains(&c)) else {
            break;
        };
        if !rest[length..].starts_with('=') {
            continue;
        }
        // In the query, a `?` or `;` may be part of a secret, as well as the start of another parameter.
        let ends: &[char] = if at < query {
            &['?', '#', ';', '/', '&']
        } else {
            &['&', '#']
        };
        let start = at + 1 + length + 1;
        if end < start {
            end = address[start..]
                .find(ends)
                .map_or(address.len(), |length| start + length);
        }
        found.push((&rest[..length], start..end));
        if found.len() == MAX_PARAMETERS {
            found.push(("secret", start..address.len()));
            break;
        }
    }
    found
}

fn is_secret(name: &str, value: &str, is_sign_in: bool) -> bool {
    let name = decode(name).0.to_ascii_lowercase();
    let last_word = name
        .rsplit(|c: char| !c.is_ascii_alphanumeric())
        .find(|word| !word.is_empty())
        .unwrap_or_default();
    let joined: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
    let ends_in = |endings: &str| {
        endings
            .split_whitespace()
            .any(|ending| joined.ends_with(ending))
    };
    let is_one_of = |names: &str, name: &str| names.split_whitespace().any(|known| known == name);
    let is_web_token = value.starts_with("eyJ") && (value.contains(".eyJ") || value.ends_with('…'));
    if is_web_token
        || is_one_of(SECRET_NAMES, &joined)
        || (ends_in(SECRET_ENDINGS) && !ends_in(PLAIN_ENDINGS))
    {
        return true;
    }
    let is_doubtful = is_one_of(DOUBTFUL_NAMES, last_word);
    (is_doubtful && (is_random(value) || value.ends_with('…'))) || (joined == "code" && is_sign_in)
}

fn is_random(value: &str) -> bool {
    let has_inner_capital = value.chars().skip(1).any(|c| c.is_ascii_uppercase());
    let has_both_cases = has_inner_capital && value.contains(|c: char| c.is_ascii_lowercase());
    value.len() >= LONG && (has_both_cases || value.contains(|c: char| c.is_ascii_digit()))
}

/// A value as far as it is spelled out: without the punctuation around the address, and empty if it is a placeholder.
fn literal(value: &str) -> &str {
    let value = value
        .split('\'')
        .next()
        .unwrap_or_default()
        .trim_end_matches(['.', ',', ';', ':', ')', ']']);
    let is_shouted =
        value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    if is_shouted || value == "%s" || value.starts_with(['$', '{', '[', ':']) {
        ""
    } else {
        value
    }
}

/// Decodes the escapes of ASCII characters, and gives each byte's place in `text`, and then its end.
fn decode(text: &str) -> (String, Vec<usize>) {
    let (mut decoded, mut offsets, mut at) = (String::new(), Vec::new(), 0);
    while let Some(next) = text[at..].chars().next() {
        let digits = text.get(at + 1..at + 3).filter(|_| next == '%');
        let escaped = digits
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .filter(u8::is_ascii);
        decoded.push(escaped.map_or(next, char::from));
        offsets.resize(decoded.len(), at);
        at += if escaped.is_some() {
            3
        } else {
            next.len_utf8()
        };
    }
    offsets.push(at);
    (decoded, offsets)
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

fn replace(text: &str, mut secrets: Vec<Range<usize>>) -> String {
    secrets.sort_by_key(|secret| secret.start);
    let (mut hidden, mut done) = (String::new(), 0);
    for secret in secrets {
        if secret.start >= done {
            hidden += &text[done..secret.start];
            hidden.push('*');
        }
        done = done.max(secret.end);
    }
    hidden + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each case has its secrets between `«` and `»`.
    fn check(hide: fn(&str) -> String, cases: &[&str]) {
        for case in cases {
            let parts = case.split(['«', '»']).enumerate();
            let expected: String = parts
                .map(|(index, part)| if index % 2 == 1 { "*" } else { part })
                .collect();
            assert_eq!(hide(&case.replace(['«', '»'], "")), expected);
            assert_eq!(hide(&expected), expected);
        }
    }

    #[test]
    fn secrets_are_hidden_wherever_an_address_has_them() {
        let cases = [
            "http://staff:«open-sesame»@site.test:8080/private",
            "http://staff:«a@b»@site.test/",
            "http://staff:«a/b»@site.test/",
            "https://«ghp_16C7e42F292c6912E771»@site.test/repo",
            "https://site.test/#access_token=«t»&token_type=bearer&id_token=«u»",
            "https://site.test/#/reset?resetToken=«t»",
            "https://site.test/cb?code=«abc»&state=1",
            "https://site.test/?code=«4/0AX4XfWh8kq2LmN3pQ»",
            "https://site.test/?user%5Bpassword%5D=«a;b?c=d»&api-key=«k»&X-Amz-Signature=«s»",
            "https://site.test/cart;jsessionid=«A1»?page=2",
            "https://site.test/?t=«eyJhbGci.eyJzdWIi.c2ln»",
            "https://site.test/?next=/in?token=«t»&page=2",
            "https://site.test/?next=https%3A%2F%2Fann%3A«pw»%40b.test%2F%3Ftoken%3D«t»%26page%3D2&lang=de",
            "https://site.test/?a=%2F%3Fb%3D%252F%253Ftoken%253D«é»",
            "site.test/in?password=«open sesame»&user=ann",
        ];
        check(hide_in_address, &cases);
    }

    #[test]
    fn an_address_that_was_cut_short_gives_nothing_away() {
        check(
            hide_in_text,
            &[
                "http://staff:«open-ses…»",
                "http://a.test/?token=«ab…»",
                "http://a.test/?code=«4/0…»",
            ],
        );
    }

    #[test]
    fn ordinary_addresses_stay_as_they_are() {
        let cases = [
            "https://site.test:8080/@ann?q=token&code=US&key=name&session=2024&max_tokens=5&page_token=Cg8Q1234567890ab",
            "https://ann@site.test/a:b@c?token=&design=1&mail=a@b.test#token",
            "http://[::1]:80/?discount_code=SPRING&q=100%25%",
        ];
        check(hide_in_address, &cases);
    }

    #[test]
    fn text_loses_only_what_a_whole_address_spells_out() {
        let cases = [
            "Add ?token=abc or call fetch('/api?token=abc&password=x').",
            "get(`https://a.test/?token=${token}`), 'https://a.test/?token='+t, https://a.test/?api_key=YOUR_KEY",
            "postgres://ann:${PASSWORD}@db, https://a.test/?token=<token>",
            "(See https://a.test/?token=«abc»), \"a.test/?token=«abc»\" and href=\"http://ann:«pw»@a.test/\"",
        ];
        check(hide_in_text, &cases);
        check(hide_in_log, &["GET /api?token=«abc» 404"]);
    }
}
