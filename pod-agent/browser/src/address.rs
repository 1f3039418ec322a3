//! The addresses that tools may open and read: the web, and nothing of the machine or the browser.

use agora_api::secrets::hide_in_address;
use agora_api::{Code, Error, Result};
use agora_outline::clip;
use url::Url;

pub const BLANK: &str = "about:blank";
const MAX_BYTES: usize = 2 << 20;
const MAX_STORED_BYTES: usize = 16 << 10;

/// Checks an address, and gives one without a scheme the scheme that a person would mean.
pub fn parse(address: &str) -> Result<String> {
    let address = address.trim();
    agora_api::limits::check_size("url", address, MAX_BYTES)?;
    let host = address.split(['/', '?', '#']).next().unwrap_or_default();
    let has_port = host
        .rsplit_once(':')
        .is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let url = if !host.is_empty() && (has_port || !host.contains(':')) {
        let is_local =
            has_port || !host.contains('.') || host.parse::<std::net::Ipv4Addr>().is_ok();
        Url::parse(&format!(
            "{}://{address}",
            if is_local { "http" } else { "https" }
        ))
    } else {
        Url::parse(address)
    };
    let url = url.map_err(|error| {
        Error::invalid(format!(
            "{:?} is not a URL: {error}",
            clip(&hide_in_address(address), 200)
        ))
    })?;
    if !matches!(url.scheme(), "http" | "https" | "data") && url.as_str() != BLANK {
        return Err(refusal(&format!(
            "{}: URLs cannot be opened",
            clip(url.scheme(), 40)
        )));
    }
    Ok(url.into())
}

/// Checks an address that a program gave, which must have its scheme.
pub fn parse_absolute(address: &str) -> Result<String> {
    let url = Url::parse(address).map_err(|_| Error::invalid("Cannot navigate to invalid URL"))?;
    let is_of_web = match url.scheme() {
        "http" | "https" | "data" => true,
        "about" => url.path() == "blank",
        "blob" => url.origin().is_tuple(),
        _ => false,
    };
    if !is_of_web {
        let scheme = clip(url.scheme(), 40);
        return Err(refusal(&format!("{scheme}: URLs cannot be opened")));
    }
    Ok(url.into())
}

/// Whether an address is that of a page of the browser or the machine. A link to another app is not.
pub fn is_inside(url: &str) -> bool {
    match url.split_once(':') {
        Some(("blob" | "filesystem", inner)) => is_inside(inner),
        Some(("chrome-error", _)) | None => false,
        Some((scheme, _)) => {
            scheme.starts_with("chrome-")
                || matches!(
                    scheme,
                    "chrome" | "file" | "devtools" | "view-source" | "isolated-app"
                )
        }
    }
}

/// Refuses a page of the machine or the browser, which a person may have opened.
pub fn check_readable(url: &str) -> Result<()> {
    match url.split_once(':').map_or("about", |(scheme, _)| scheme) {
        "http" | "https" | "data" | "blob" | "about" | "chrome-error" => Ok(()),
        scheme => Err(refusal(&format!(
            "this tab shows a {scheme}: page; navigate it elsewhere"
        ))),
    }
}

/// An address as it is listed and saved. Half of a long one would lead somewhere else.
pub fn storable(url: &str) -> String {
    if url.is_empty() || url.len() > MAX_STORED_BYTES {
        BLANK
    } else {
        url
    }
    .into()
}

fn refusal(cause: &str) -> Error {
    Error::new(
        Code::Forbidden,
        format!("{cause}. Agents reach only http, https, data and about:blank"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_scheme_is_supplied() {
        assert_eq!(parse("example.com/a:b").unwrap(), "https://example.com/a:b");
        assert_eq!(parse(" localhost:3000 ").unwrap(), "http://localhost:3000/");
    }

    #[test]
    fn no_spelling_reaches_the_machine_or_the_browser() {
        let local = [
            "file:///etc/passwd",
            " FILE:/etc",
            "fi\tle:///",
            "/etc/passwd",
            "view-source:http://a",
            "",
        ];
        let inner = [
            "chrome://settings",
            "about:settings",
            "javascript:1+1",
            "devtools://a",
            "blob:file:///a",
        ];
        for address in local.into_iter().chain(inner) {
            assert!(parse(address).is_err(), "{address}");
        }
    }
}
