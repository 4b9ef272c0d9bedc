//! The web page. Its files are served as they are written, and it asks the admin API for everything that it shows.

use axum::Router;
use axum::routing::get;
use http::header::CONTENT_TYPE;

macro_rules! script {
    ($name:literal) => {
        (concat!("/", $name), "text/javascript; charset=utf-8", include_str!(concat!("web/", $name)))
    };
}

/// Each file's path, media type and content.
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("web/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("web/style.css")),
    script!("api.js"),
    script!("app.js"),
    script!("audit.js"),
    script!("dom.js"),
    script!("explain.js"),
    script!("feed.js"),
    script!("format.js"),
    script!("freshness.js"),
    script!("header.js"),
    script!("hold.js"),
    script!("key-story.js"),
    script!("object-story.js"),
    script!("place.js"),
    script!("queue.js"),
    script!("shadows.js"),
    script!("sign-in.js"),
    script!("story.js"),
    script!("widgets.js"),
    script!("wires.js"),
    script!("wiring.js"),
];

pub fn router<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(path, media_type, content)| {
        router.route(path, get(async move || ([(CONTENT_TYPE, media_type)], content)))
    })
}
