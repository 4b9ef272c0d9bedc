//! The web page. Its files are served as they are written, and it asks the admin API for everything that it shows.

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 7] = [
    ("/", "text/html; charset=utf-8", include_str!("web/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("web/style.css")),
    ("/app.js", SCRIPT, include_str!("web/app.js")),
    ("/dom.js", SCRIPT, include_str!("web/dom.js")),
    ("/explain.js", SCRIPT, include_str!("web/explain.js")),
    ("/panels.js", SCRIPT, include_str!("web/panels.js")),
    ("/wiring.js", SCRIPT, include_str!("web/wiring.js")),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, content)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], content)))
    })
}
