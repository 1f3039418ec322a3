//! Other spellings of some routes' paths. Both servers rewrite them before they route a request, so
//! nothing else knows of them.

use axum::Router;
use axum::extract::Request;
use tower::ServiceExt;

/// Makes `router` answer under the aliases too.
pub fn with_aliases(router: Router) -> Router {
    Router::new().fallback_service(router.map_request(unalias))
}

fn unalias(mut request: Request) -> Request {
    let Some(mut target) = unaliased(request.uri().path()) else {
        return request;
    };
    if let Some(query) = request.uri().query() {
        target = format!("{target}?{query}");
    }
    if let Ok(uri) = target.parse() {
        *request.uri_mut() = uri;
    }
    request
}

/// The path in the catalogue that `path` stands for, if it is an alias.
fn unaliased(path: &str) -> Option<String> {
    let segments: Vec<_> = path.strip_prefix('/')?.split('/').collect();
    match segments[..] {
        ["api", "autonomy"] | ["api", "modules", ..] | ["api", "workspaces", _, "agent", ..] => {
            Some(path.replacen("/api/", "/v1/", 1))
        }
        // Playwright adds this slash.
        ["v1", "workspaces", id, "cdp", "json", "version", ""] => {
            Some(format!("/v1/workspaces/{id}/cdp/json/version"))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use axum::body::Body;

    use super::*;

    fn routed(target: &str) -> String {
        let request = Request::get(target).body(Body::empty()).unwrap();
        unalias(request).uri().to_string()
    }

    #[test]
    fn an_alias_keeps_its_query_and_no_other_path_changes() {
        assert_eq!(
            routed("/v1/workspaces/demo/cdp/json/version/?token=a/"),
            "/v1/workspaces/demo/cdp/json/version?token=a/"
        );
        assert_eq!(routed("/api/modules?wake=0"), "/v1/modules?wake=0");
        for other in [
            "/api/workspaces/demo/cdp",
            "/v1/workspaces/demo/files/cdp/json/version/",
        ] {
            assert_eq!(routed(other), other);
        }
    }
}
