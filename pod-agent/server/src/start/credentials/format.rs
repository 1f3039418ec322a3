//! What a `--credentials` file says. A complaint gives a place and a cause, and quotes no value.

use std::collections::BTreeMap;

use agora_api::agents::Secret;
use agora_api::link::DeclaredCredential;
use agora_api::{
    MAX_CREDENTIAL_KEYS, MAX_CREDENTIAL_ORIGINS, MAX_CREDENTIALS, OriginRule, check_name,
};
use serde::Deserialize;
use serde_saphyr::{Error, Spanned};

/// A key follows the rules of a Kubernetes Secret's, so that a file can be moved to a cluster.
const MAX_KEY_BYTES: usize = 253;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    credentials: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: Spanned<String>,
    origins: Vec<String>,
    #[serde(default)]
    typed: bool,
    values: BTreeMap<String, Secret>,
}

/// Reads YAML or JSON. A value stays as it is written, even if it looks like a number.
pub fn parse(bytes: &[u8]) -> Result<Vec<DeclaredCredential>, String> {
    // A value that begins with `!` would otherwise lose its first word as a tag.
    let options = serde_saphyr::options! { reject_unsupported_tags: true };
    let document: Option<Document> = serde_saphyr::from_reader_with_options(bytes, options)
        .map_err(|error| complaint(&error))?;
    let entries = document.and_then(|it| it.credentials).unwrap_or_default();
    if entries.len() > MAX_CREDENTIALS {
        return Err(format!("it has more than {MAX_CREDENTIALS} credentials"));
    }
    let mut credentials = Vec::new();
    for entry in entries {
        let line = entry.name.referenced.line();
        check(&entry, &credentials).map_err(|fault| format!("line {line}: {fault}"))?;
        credentials.push(DeclaredCredential {
            name: entry.name.value,
            origins: entry.origins,
            typed: entry.typed,
            values: entry.values,
            problem: None,
        });
    }
    Ok(credentials)
}

fn check(entry: &Entry, earlier: &[DeclaredCredential]) -> Result<(), String> {
    let name = &entry.name.value;
    if check_name("a name", name).is_err() {
        return Err(
            "a name must be 1 to 63 lower-case letters, digits and hyphens, with no hyphen at either end".into(),
        );
    }
    if earlier.iter().any(|other| other.name == *name) {
        return Err(format!("the name {name:?} is used twice"));
    }
    if !(1..=MAX_CREDENTIAL_ORIGINS).contains(&entry.origins.len()) {
        return Err(format!(
            "{name:?} must have 1 to {MAX_CREDENTIAL_ORIGINS} origins"
        ));
    }
    for origin in &entry.origins {
        if let Err(error) = origin.parse::<OriginRule>() {
            return Err(format!("in {name:?}, {}", error.message));
        }
    }
    if !(1..=MAX_CREDENTIAL_KEYS).contains(&entry.values.len()) {
        return Err(format!(
            "{name:?} must have 1 to {MAX_CREDENTIAL_KEYS} values"
        ));
    }
    if !entry.values.keys().all(|key| is_key(key)) {
        return Err(format!(
            "each key of {name:?} must be 1 to {MAX_KEY_BYTES} letters, digits, hyphens, underscores and dots"
        ));
    }
    Ok(())
}

fn is_key(key: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=MAX_KEY_BYTES).contains(&key.len()) && key.chars().all(is_allowed)
}

/// The parser's own message quotes the file. Even a field's name may be part of a value that lacks its quotes.
fn complaint(error: &Error) -> String {
    const ADVICE: &str = "put a value that has punctuation in single quotes";
    let cause = match error.original_error() {
        Error::SerdeUnknownField { expected, .. } => {
            format!("unknown field; the fields here are {}", expected.join(", "))
        }
        Error::SerdeMissingField { field, .. } => format!("the field {field} is missing"),
        Error::DuplicateMappingKey { .. } => "duplicate key; give each only once".into(),
        Error::NullIntoString { .. } => format!("a value is missing; {ADVICE}"),
        Error::InvalidScalar { .. } => "typed must be true or false".into(),
        Error::Unexpected { expected, .. } => match *expected {
            "sequence start" => "expected a list, as in [one, two]".into(),
            "mapping start" => {
                "expected fields, as in name: value, with a space after the colon".into()
            }
            _ => format!("expected text; {ADVICE}"),
        },
        Error::MultipleDocuments { .. } => "a second YAML document begins; use one list".into(),
        Error::InvalidUtf8Input | Error::IOError { .. } => "it is not UTF-8 text".into(),
        _ => format!("this is not valid YAML or JSON; indent with spaces, and {ADVICE}"),
    };
    match error.location() {
        Some(place) => format!("line {}, column {}: {cause}", place.line(), place.column()),
        None => cause,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_password(written: &str) -> String {
        format!(
            "credentials:\n  - name: shop\n    origins: [https://shop.example]\n    values:\n      password: {written}\n"
        )
    }

    fn password(bytes: &[u8]) -> String {
        parse(bytes).unwrap()[0].values["password"].0.clone()
    }

    #[test]
    fn a_value_stays_as_it_is_written() {
        for written in "007 1e3 0x10 yes 12:30 1.10 +1_000 .inf 2027-01-01 a#b ${x} pä".split(' ')
        {
            assert_eq!(password(with_password(written).as_bytes()), written);
        }
    }

    #[test]
    fn files_from_windows_and_from_json_writers_are_read() {
        let windows = format!("\u{feff}{}", with_password("pä").replace('\n', "\r\n"));
        assert_eq!(password(windows.as_bytes()), "pä");
        let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(password(&wide), "pä");
        let json = r#"{"credentials":[{"name":"a","origins":["https:\/\/a.example"],"values":{"password":"\ud83d\ude00"}}]}"#;
        assert_eq!(password(json.as_bytes()), "😀");
    }

    #[test]
    fn a_file_with_nothing_in_it_has_no_credentials() {
        for text in ["", "# none yet\n", "credentials:\n", "credentials: []"] {
            assert_eq!(parse(text.as_bytes()), Ok(Vec::new()), "{text}");
        }
    }

    #[test]
    fn a_complaint_has_a_line_and_a_cause_but_no_value() {
        let again = "sesame\n  - {name: shop, origins: [https://a.example], values: {a: b}}";
        for (written, cause) in [
            ("\"sesame", "not valid YAML"),
            ("*sesame", "not valid YAML"),
            ("!sesame open", "not valid YAML"),
            ("sesame: open", "not valid YAML"),
            ("[sesame]", "expected text"),
            ("#sesame", "a value is missing"),
            ("sesame\n      password: sesame", "duplicate key"),
            ("open\n    sesame: open", "unknown field"),
            ("open\n    typed: sesame", "true or false"),
            ("open\n      open sesame: open", "each key"),
            ("sesame\n  - name: other", "origins is missing"),
            (again, "used twice"),
        ] {
            let complaint = parse(with_password(written).as_bytes()).unwrap_err();
            assert!(complaint.starts_with("line "), "{written}: {complaint}");
            assert!(complaint.contains(cause), "{written}: {complaint}");
            assert!(!complaint.contains("sesame"), "{written}: {complaint}");
        }
    }
}
