//! The console's files. They hold no data, so they are served without a token.

use axum::Router;
use axum::http::header;
use axum::routing::get;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

struct File {
    path: &'static str,
    content_type: &'static str,
    content: &'static str,
}

macro_rules! console_file {
    ($name:literal, $content_type:expr) => {
        File {
            path: concat!("/console/", $name),
            content_type: $content_type,
            content: include_str!(concat!("../../console/", $name)),
        }
    };
}

const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: &[File] = &[
    File { path: "/", ..console_file!("index.html", "text/html; charset=utf-8") },
    console_file!("style.css", "text/css; charset=utf-8"),
    console_file!("icon.svg", "image/svg+xml"),
    console_file!("address.js", JAVASCRIPT),
    console_file!("api.js", JAVASCRIPT),
    console_file!("chart.js", JAVASCRIPT),
    console_file!("elements.js", JAVASCRIPT),
    console_file!("engines.js", JAVASCRIPT),
    console_file!("list.js", JAVASCRIPT),
    console_file!("main.js", JAVASCRIPT),
    console_file!("redraw.js", JAVASCRIPT),
    console_file!("rows.js", JAVASCRIPT),
    console_file!("schemas.js", JAVASCRIPT),
    console_file!("sql.js", JAVASCRIPT),
    console_file!("states.js", JAVASCRIPT),
    console_file!("topic.js", JAVASCRIPT),
    console_file!("units.js", JAVASCRIPT),
];

pub(super) fn files() -> Router {
    FILES.iter().fold(Router::new(), |router, file| {
        let headers = [
            (header::CONTENT_TYPE, file.content_type),
            (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(file.path, get((headers, file.content)))
    })
}
