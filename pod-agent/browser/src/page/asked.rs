//! What pages ask of Chromium, and the words in which replies say so. Pure.

use std::fmt;

use agora_outline::clip;
use url::Url;

use crate::chromium::events::{Logged, Response};

/// The first argument of the console messages by which `page/wrap.ts` reports.
const MARK: &str = "agora-asked";
/// Chromium hands an address with any other scheme to another program.
const OWN_SCHEMES: [&str; 9] = [
    "http",
    "https",
    "about",
    "blob",
    "data",
    "file",
    "filesystem",
    "javascript",
    "view-source",
];
/// The HTTP authentication schemes for which Chromium asks for a name and password.
const PASSWORD_SCHEMES: [&str; 4] = ["basic", "digest", "ntlm", "negotiate"];

pub fn is_app_link(url: &str) -> bool {
    url.split_once(':')
        .is_some_and(|(scheme, _)| !OWN_SCHEMES.contains(&scheme) && !scheme.starts_with("chrome"))
}

pub fn app_request(url: &str) -> String {
    format!("to open {:?} in another program", clip(url, 150))
}

pub fn refusal(request: &str) -> String {
    format!("The page asked {request}, and was refused. If it is needed, call human_request.")
}

/// The note for a report from `page/refuse.ts`, if that is what a console message is.
pub fn note_of(logged: &Logged) -> Option<String> {
    let word = |index: usize| logged.args.get(index)?.value.as_ref()?.as_str();
    if word(0)? != MARK {
        return None;
    }
    let request = match word(1)? {
        "app" => return Some(refusal(&app_request(word(2)?))),
        "menu" => {
            return Some(
                "The page has no menu of its own there, and Chromium's was not opened.".into(),
            );
        }
        "pop_up" => {
            return Some(
                "Chromium opened the field's pop-up, which replies do not show. Use browser_select or browser_fill."
                    .into(),
            );
        }
        "camera" => "for the camera or microphone",
        "clipboard" => "to read the clipboard",
        "colour" => "to pick a colour from the screen",
        "device" => "to connect to a device",
        "file_access" => "for access to a file or folder",
        "fonts" => "for the list of fonts",
        "idleness" => "to know when the user is idle",
        "links" => "to handle a kind of link",
        "location" => "for the location",
        "notifications" => "for permission to show notifications",
        "passkey" => "for a passkey or security key",
        "payment" => "for a payment through the browser",
        "print" => "to print",
        "screen" => "to share the screen",
        "screens" => "to place windows on the screens",
        "sign_in" => "for an identity through the browser",
        "storage" => "to use its cookies inside another site",
        _ => return None,
    };
    Some(refusal(request))
}

/// A server's demand for a name and password.
#[derive(Debug, Clone)]
pub struct SignIn {
    pub origin: String,
    /// The tab's own document was denied, and not a frame or a request that the page made.
    pub is_for_page: bool,
    /// A credential has been offered for it already.
    pub is_answered: bool,
}

impl SignIn {
    pub fn at(url: &str, is_for_page: bool) -> Option<Self> {
        Some(Self {
            origin: Url::parse(url).ok()?.origin().ascii_serialization(),
            is_for_page,
            is_answered: false,
        })
    }

    pub fn is_demanded_by(response: &Response) -> bool {
        let takes_password = |challenge: &str| {
            let scheme = challenge.split_whitespace().next().unwrap_or_default();
            PASSWORD_SCHEMES
                .iter()
                .any(|known| scheme.eq_ignore_ascii_case(known))
        };
        let headers = response
            .headers
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case("www-authenticate"));
        response.status == 401
            && headers
                .flat_map(|(_, value)| value.lines())
                .any(takes_password)
    }
}

impl fmt::Display for SignIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} wants a name and password. Give them with browser_dialog, as accept=true and text=\"name:password\", \
             or call human_request.",
            clip(&self.origin, 200)
        )
    }
}
