//! The web page, in a real browser.

mod access;
mod explain;
mod lists;
mod live;
mod views;
mod wiring;

use rewire_tests::{Browser, Host};
use serde_json::{Value, json};

const MARKUP: &str = "<img src=x onerror=\"document.title='run'\">";

/// The lowest contrast of any text with its background, as WCAG computes it.
const CONTRAST: &str = "
    const luminance = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((c) => c / 255)
        .map((c) => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4).reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0);
    const behind = (e) => { const c = getComputedStyle(e).backgroundColor; return c === 'rgba(0, 0, 0, 0)' ? behind(e.parentElement) : c; };
    const texts = [...document.querySelectorAll('body *')].filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.nodeType === 3 && n.data.trim()));
    return Math.min(...texts.map((e) => {
        const [a, b] = [getComputedStyle(e)[e instanceof SVGElement ? 'fill' : 'color'], behind(e)].map((c) => luminance(c) + 0.05);
        return Math.max(a / b, b / a);
    }));";

/// A browser that shows the host's page at this place.
fn open(host: &Host, place: &str) -> Browser {
    let browser = Browser::start();
    browser.open(&format!("{}/#{place}", host.url("admin")));
    browser
}

/// Waits until the page has asked for the status and had its answer, twice.
fn wait_refreshes(browser: &Browser) {
    browser.run("performance.clearResourceTimings()");
    browser.wait_value(
        "performance.getEntriesByType('resource').filter(({name}) => name.includes('/status')).length > 2",
        true,
    );
}

/// Asserts that the page is accessible as it is now, in light and dark, and that it fits a phone.
#[track_caller]
fn assert_usable(browser: &Browser, name: &str) {
    let backgrounds = ["dark", "light"].map(|scheme| {
        browser.prefer(scheme);
        browser.screenshot(&format!("{name}-{scheme}"));
        assert_eq!(browser.violations(), json!([]), "{scheme}");
        // This also sees the labels on the edges, of which axe cannot tell the background.
        assert!(browser.run(CONTRAST).as_f64().unwrap() >= 4.5, "{scheme}: {}", browser.run(CONTRAST));
        browser.run("return getComputedStyle(document.body).backgroundColor")
    });
    assert_ne!(backgrounds[0], backgrounds[1]);

    browser.resize(360, 1600);
    browser.wait_value("innerWidth", 360);
    browser.screenshot(&format!("{name}-phone"));
    let unreadable = browser.run(
        "return [...document.querySelectorAll('main *, #freshness *')].filter((e) => e.checkVisibility()
             && (e.getBoundingClientRect().right > innerWidth || parseFloat(getComputedStyle(e).fontSize) < 12))
             .map((e) => e.outerHTML.slice(0, 200))",
    );
    assert_eq!(unreadable, json!([]));
    assert_eq!(browser.run("return document.documentElement.scrollWidth > innerWidth"), false);
    browser.resize(1440, 1020);
    browser.wait_value("innerWidth", 1440);
}

/// Asserts that no markup was parsed, and that no script has failed.
#[track_caller]
fn assert_inert(browser: &Browser) {
    assert_eq!(browser.run("return [document.images.length, document.title]"), json!([0, "rewire"]));
    assert_eq!(browser.errors(), [Value::Null; 0]);
}

/// The texts that match `selector` on every page of the list whose pager has this name.
#[track_caller]
fn read_pages(browser: &Browser, list: &str, selector: &str) -> Vec<String> {
    let pager = format!(".pager[data-list={list}]");
    let mut texts = Vec::new();
    loop {
        let range = browser.wait_text(&format!("{pager} span"), &[&format!("{}–", texts.len() + 1)]);
        texts.extend(browser.texts(selector));
        if range.ends_with(&format!(" of {}", texts.len())) {
            return texts;
        }
        assert!(range.contains(&format!("–{} of", texts.len())), "{range}: {texts:?}");
        browser.activate(&format!("{pager} .next"));
    }
}
