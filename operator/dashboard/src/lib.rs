//! The dashboard's built files, embedded in the binary that serves them.
//!
//! `index.html` answers at `/`, any other page `NAME.html` at `/NAME`, and the rest under `/assets/`.
//! None of them holds data, so they need no credentials.

use axum::Router;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

const POLICY: &str = "default-src 'self'; img-src 'self' blob:; media-src blob:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

const FILES: &[File] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// One route for each built file, and no fallback, so it merges into any other router.
pub fn router() -> Router {
    serve(FILES.iter())
}

/// The same without the dashboard's own page, which needs a gateway.
pub fn viewer_router() -> Router {
    serve(FILES.iter().filter(|file| file.route() != "/"))
}

fn serve(files: impl Iterator<Item = &'static File>) -> Router {
    files.fold(Router::new(), |router, file| {
        router.route(
            &file.route(),
            get(async |headers: HeaderMap| file.respond(&headers)),
        )
    })
}

struct File {
    name: &'static str,
    plain: &'static [u8],
    gzip: &'static [u8],
}

impl File {
    fn route(&self) -> String {
        match self.name {
            "index.html" => "/".to_owned(),
            name => format!("/{}", name.trim_end_matches(".html")),
        }
    }

    fn content_type(&self) -> &'static str {
        match self.name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            Some("woff2") => "font/woff2",
            _ => "application/octet-stream",
        }
    }

    /// An asset's name holds a hash of its content, so it never goes stale.
    fn cache_control(&self) -> &'static str {
        if self.name.starts_with("assets/") {
            "public, max-age=31536000, immutable"
        } else {
            "no-cache"
        }
    }

    fn respond(&self, request: &HeaderMap) -> Response {
        let headers = [
            (header::CONTENT_TYPE, self.content_type()),
            (header::CACHE_CONTROL, self.cache_control()),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::VARY, "accept-encoding"),
        ];
        if accepts_gzip(request) {
            (headers, [(header::CONTENT_ENCODING, "gzip")], self.gzip).into_response()
        } else {
            (headers, self.plain).into_response()
        }
    }
}

fn accepts_gzip(request: &HeaderMap) -> bool {
    request
        .get(header::ACCEPT_ENCODING)
        .and_then(|codings| codings.to_str().ok())
        .is_some_and(|codings| codings.split(',').any(|coding| coding.trim() == "gzip"))
}
