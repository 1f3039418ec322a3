//! Chromium's switch `--host-resolver-rules`. Chromium ignores it for whatever goes to a proxy, so the proxy applies it.

use agora_network::Target;

/// Rules such as `MAP *.test 10.2.0.7:8080, EXCLUDE other.test`. As in Chromium, one that cannot be read is skipped.
#[derive(Debug, Default)]
pub struct Aliases {
    /// Patterns, each with the host and perhaps the port that takes the place of what it matches.
    mapped: Vec<(String, String)>,
    excluded: Vec<String>,
}

impl Aliases {
    pub fn parse(rules: &str) -> Self {
        let mut aliases = Self::default();
        for rule in rules.to_ascii_lowercase().split(',') {
            match rule.split_whitespace().collect::<Vec<_>>()[..] {
                ["map", pattern, replacement] => {
                    aliases.mapped.push((pattern.into(), replacement.into()))
                }
                ["exclude", pattern] => aliases.excluded.push(pattern.into()),
                _ => {}
            }
        }
        aliases
    }

    /// Where to go for `target`. There is nowhere if it is mapped to something that is no host, such as `~NOTFOUND`.
    pub(crate) fn apply(&self, target: &Target) -> Option<Target> {
        let host = target.host.to_string();
        let is_excluded = self.excluded.iter().any(|pattern| matches(pattern, &host));
        let applies = |pattern: &str| {
            !is_excluded && (matches(pattern, &host) || matches(pattern, &target.to_string()))
        };
        match self.mapped.iter().find(|(pattern, _)| applies(pattern)) {
            Some((_, replacement)) => Target::parse(replacement, Some(target.port)),
            None => Some(target.clone()),
        }
    }
}

/// A `*` in the pattern stands for any text.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut text) = text
        .strip_prefix(start)
        .and_then(|text| text.strip_suffix(end))
    else {
        return false;
    };
    for part in middle.split('*') {
        match text.split_once(part) {
            Some((_, after)) => text = after,
            None => return false,
        }
    }
    true
}
