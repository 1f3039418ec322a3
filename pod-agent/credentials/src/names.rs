//! What the names of fields say about them.

use crate::Reference;

/// These count anywhere in a name, as in `j_password` or `txtPasswd`.
const PASSWORD_PARTS: [&str; 9] = [
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "passwort",
    "kennwort",
    "motdepasse",
    "contrasena",
    "wachtwoord",
];
/// These count only as words, since `compass` and `shipping` have them too.
const PASSWORD_WORDS: [&str; 7] = ["pass", "pw", "pwd", "psw", "pswd", "pin", "secret"];
const CODE_PARTS: [&str; 5] = [
    "totp",
    "onetime",
    "twofactor",
    "verification",
    "authenticator",
];
const CODE_WORDS: [&str; 7] = ["code", "otp", "otc", "token", "mfa", "tfa", "fa"];
const KEY_WORDS: [&str; 3] = ["key", "apikey", "token"];
/// A site keeps or shows what these fields hold, whatever else their names say.
const SHOWN_WORDS: [&str; 8] = [
    "search", "query", "comment", "message", "hint", "reminder", "note", "title",
];

/// The words of `user[apiKey2]` are `user`, `api` and `key`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if character.is_uppercase() && follows_lower_case {
            spaced.push(' ');
        }
        follows_lower_case = character.is_lowercase();
        spaced.push(character);
    }
    let words = spaced.split(|c: char| !c.is_alphabetic());
    let words = words.filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

pub fn is_for_showing(name: &str) -> bool {
    let is_shown = |word: &String| SHOWN_WORDS.contains(&word.strip_suffix('s').unwrap_or(word));
    words(name).iter().any(is_shown)
}

/// Whether every server takes it for one name. Some would end it at a `;` or a NUL.
pub fn is_plain(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_alphanumeric() || "_-.:$[]".contains(c))
}

/// Whether a field of this name is where a sign-in takes the value of `reference`.
pub fn is_for(name: &str, reference: &Reference) -> bool {
    let own = words(name);
    let joined = own.concat();
    let has_part = |parts: &[&str]| parts.iter().any(|part| joined.contains(part));
    let has_word = |words: &[&str]| own.iter().any(|word| words.contains(&word.as_str()));
    let is_of_kind = if reference.is_code() {
        has_part(&CODE_PARTS) || has_word(&CODE_WORDS)
    } else if reference.is_password() {
        false
    } else {
        let key = words(&reference.key);
        has_word(&KEY_WORDS) || !key.is_empty() && (joined == key.concat() || own.ends_with(&key))
    };
    (is_of_kind || has_part(&PASSWORD_PARTS) || has_word(&PASSWORD_WORDS)) && !is_for_showing(name)
}

/// Whether these are the names of a row of boxes, such as `digit1` to `digit6`.
pub fn are_numbered(names: &[&str]) -> bool {
    let first = names.first().map(|name| words(name));
    names
        .iter()
        .all(|name| Some(words(name)) == first && is_plain(name) && !is_for_showing(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fitting<'a>(reference: &str, names: &'a str) -> Vec<&'a str> {
        let reference = Reference::parse(reference).unwrap();
        names
            .split(' ')
            .filter(|name| is_for(name, &reference))
            .collect()
    }

    #[test]
    fn a_name_fits_only_what_it_speaks_of() {
        let passwords = "password session[password] j_password Passwd ctl00$txtPwd user_pass PIN";
        assert_eq!(fitting("a.password", passwords).join(" "), passwords);
        let others = "q body compass shipping password_hint searchPassword code token";
        assert!(fitting("a.password", others).is_empty());
        let codes = "code passcode app_otp 2fa totpPin mfaToken barcode q";
        assert_eq!(fitting("a.totp", codes).len(), 6);
        assert_eq!(
            fitting("a.member-id", "memberId login[member_id] id api_key"),
            ["memberId", "login[member_id]", "api_key"]
        );
    }
}
