//! Where one API's requests go, and with which keys. Only what is declared of the module has a say in that.

use agora_api::agents::{CUSTOM_HEADERS, ModelApi, Secret};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::Url;

use super::{Settings, rules};

pub struct Upstream {
    pub api: ModelApi,
    /// Whether the module names a server of its own, in place of the vendor's.
    pub is_declared: bool,
    /// By variable.
    pub keys: Vec<(&'static str, Secret)>,
    /// The module's own headers.
    pub headers: HeaderMap,
    base: Url,
}

impl Upstream {
    /// An error names a variable and never its value.
    pub fn new(api: ModelApi, settings: &Settings) -> Result<Self, String> {
        let declared = settings.get(api.base_url());
        let base = declared.map_or(vendors_url(api), Secret::expose);
        let base = Url::parse(base)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| format!("its {} is not an http or https address", api.base_url()))?;
        let mut keys = Vec::new();
        for variable in api.keys() {
            let Some(key) = settings.get(*variable) else {
                continue;
            };
            if HeaderValue::from_str(key.expose()).is_err() {
                return Err(format!("its {variable} is not one line of text"));
            }
            keys.push((*variable, key.clone()));
        }
        let headers = match (api, settings.get(CUSTOM_HEADERS)) {
            (ModelApi::Anthropic, Some(lines)) => parse_headers(lines.expose())
                .ok_or_else(|| format!("a line of its {CUSTOM_HEADERS} is not `Name: value`"))?,
            _ => HeaderMap::new(),
        };
        Ok(Self {
            api,
            is_declared: declared.is_some(),
            keys,
            headers,
            base,
        })
    }

    /// The address of an endpoint that [`rules::endpoint`] has given.
    pub fn url(&self, endpoint: &str, query: Option<&str>) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!(
            "{}{endpoint}",
            self.base.path().trim_end_matches('/')
        ));
        let asked = query.unwrap_or_default().split('&');
        let mut parameters: Vec<_> = self.base.query().into_iter().collect();
        parameters.extend(asked.filter(|parameter| rules::passes_parameter(parameter)));
        let query = parameters.join("&");
        url.set_query((!query.is_empty()).then_some(&query));
        url
    }

    pub fn key(&self, variable: &str) -> Option<&str> {
        let (_, key) = self.keys.iter().find(|(name, _)| *name == variable)?;
        Some(key.expose())
    }
}

fn vendors_url(api: ModelApi) -> &'static str {
    match api {
        ModelApi::Anthropic => "https://api.anthropic.com",
        ModelApi::OpenAi => "https://api.openai.com/v1",
    }
}

fn parse_headers(lines: &str) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for line in lines.lines().filter(|line| !line.trim().is_empty()) {
        let (name, value) = line.split_once(':')?;
        headers.insert(
            name.trim().parse::<HeaderName>().ok()?,
            value.trim().parse().ok()?,
        );
    }
    Some(headers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstream(api: ModelApi, variable: &str, value: &str) -> Result<Upstream, String> {
        Upstream::new(api, &[(variable.into(), Secret(value.into()))].into())
    }

    #[test]
    fn requests_go_to_the_vendor_unless_the_module_names_a_server() {
        let url = |api, variable, value, endpoint| {
            let upstream = upstream(api, variable, value).unwrap();
            String::from(upstream.url(endpoint, Some("api_base=elsewhere&beta=true")))
        };
        let own = "https://models.test/a/?version=1\n";
        assert_eq!(
            url(ModelApi::Anthropic, "OPENAI_BASE_URL", own, "/v1/messages"),
            "https://api.anthropic.com/v1/messages?beta=true"
        );
        assert_eq!(
            url(ModelApi::OpenAi, "ANTHROPIC_BASE_URL", own, "/responses"),
            "https://api.openai.com/v1/responses?beta=true"
        );
        assert_eq!(
            url(ModelApi::OpenAi, "OPENAI_BASE_URL", own, "/responses"),
            "https://models.test/a/responses?version=1&beta=true"
        );
    }

    #[test]
    fn a_bad_setting_is_named_and_not_shown() {
        for (variable, value) in [
            ("ANTHROPIC_BASE_URL", "made-up.test"),
            ("ANTHROPIC_BASE_URL", "file:///made-up"),
            ("ANTHROPIC_API_KEY", "made-up\nkey"),
            (CUSTOM_HEADERS, "made-up"),
        ] {
            let why = upstream(ModelApi::Anthropic, variable, value)
                .err()
                .unwrap();
            assert!(why.contains(variable) && !why.contains("made-up"), "{why}");
        }
    }
}
