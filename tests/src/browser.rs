//! A headless Chromium, driven over WebDriver.

use std::fs::{self, File};
use std::process::Command;

use base64::Engine;
use rewire_harness::{Process, Scratch, Tool, javascript_tools};
use serde_json::{Value, json};

use crate::wait::PATIENCE;
use crate::{RUNTIME, eventually};

/// Keys, as WebDriver spells them.
const ENTER: &str = "\u{e007}";
const TAB: &str = "\u{e004}";
/// Gives each rule of axe that the page breaks, with the places.
const AXE_RUN: &str = "return axe.run().then(({violations}) =>
    violations.map(({id, nodes}) => ({id, places: nodes.map(({html, failureSummary}) => [html, failureSummary])})))";

/// A browser that can reach nothing but loopback. It is killed when dropped.
pub struct Browser {
    session: String,
    client: reqwest::Client,
    _driver: Process,
    _folder: Scratch,
}

impl Browser {
    /// Starts one with a window of 1440 by 1160 pixels.
    pub fn start() -> Self {
        let folder = Scratch::new().unwrap();
        let log = folder.path().join("driver.log");
        let mut command = Command::new(Tool::CHROMEDRIVER.get().unwrap());
        command
            .arg("--port=0")
            .env("HOME", folder.path())
            .env("TMPDIR", folder.path())
            .stdout(File::create(&log).unwrap());
        let driver = Process::spawn(&mut command).unwrap();
        let port = eventually(|| {
            let said = fs::read_to_string(&log).unwrap();
            let port = said.split_once("successfully on port ").and_then(|(_, rest)| rest.split_once('.'));
            port.map(|(port, _)| port.to_owned()).ok_or_else(|| format!("chromedriver says: {said}"))
        });
        let _runtime = RUNTIME.enter();
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE).build().unwrap();
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), client, _driver: driver, _folder: folder };

        // Chromium's own sandbox does not start for root, which tests often run as.
        let flags =
            "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-proxy-server --window-size=1440,1160";
        let offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
        let options = json!({"args": Vec::from_iter(flags.split(' ').chain([offline]))});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}, "timeouts": {"script": PATIENCE.as_secs() * 1000, "pageLoad": PATIENCE.as_secs() * 1000}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// Loads a page.
    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// Runs the body of a JavaScript function in the page, and returns its result.
    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        self.post("/execute/sync", json!({"script": script, "args": []}))
    }

    /// Waits until the text that an element shows has all of `words`, and returns it.
    #[track_caller]
    pub fn wait_text(&self, selector: &str, words: &[&str]) -> String {
        eventually(|| {
            let shown = self.run(&format!(
                "const e = document.querySelector({selector:?}); return e?.checkVisibility() ? e.innerText : ''"
            ));
            let shown = shown.as_str().unwrap().to_owned();
            if words.iter().all(|word| shown.contains(word)) {
                Ok(shown)
            } else {
                Err(format!("{selector} shows {shown:?}, without {words:?}"))
            }
        })
    }

    /// Waits until a JavaScript expression has this value.
    #[track_caller]
    pub fn wait_value(&self, expression: &str, wanted: impl Into<Value>) {
        let wanted = wanted.into();
        eventually(|| match self.run(&format!("return {expression}")) {
            value if value == wanted => Ok(()),
            value => Err(format!("{expression} is {value}, not {wanted}")),
        });
    }

    /// The text of each element that matches.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts = self.run(&format!("return [...document.querySelectorAll({selector:?})].map((e) => e.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Types into a field, in place of what it holds, and presses Enter.
    #[track_caller]
    pub fn enter(&self, selector: &str, text: &str) {
        self.post(&format!("{}/clear", self.route_of(selector)), json!({}));
        self.send_keys(selector, &format!("{text}{ENTER}"));
    }

    /// Gives an element the focus, and types.
    #[track_caller]
    pub fn send_keys(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.route_of(selector)), json!({"text": text}));
    }

    /// Follows a link or works a button, with the keyboard.
    #[track_caller]
    pub fn activate(&self, selector: &str) {
        self.send_keys(selector, ENTER);
    }

    /// Presses and releases the Tab key.
    pub fn tab(&self) {
        let actions = ["keyDown", "keyUp"].map(|action| json!({"type": action, "value": TAB}));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": actions}]}));
    }

    /// Moves the mouse to an element, and holds its button down.
    #[track_caller]
    pub fn press(&self, selector: &str) {
        let origin = self.find(selector);
        self.mouse(
            json!([{"type": "pointerMove", "origin": origin, "x": 0, "y": 0}, {"type": "pointerDown", "button": 0}]),
        );
    }

    /// Lets the mouse's button go.
    pub fn release(&self) {
        self.mouse(json!([{"type": "pointerUp", "button": 0}]));
    }

    /// Goes back in the history.
    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    /// Loads the page again.
    pub fn reload(&self) {
        self.post("/refresh", json!({}));
    }

    /// Gives the page this many pixels.
    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
    }

    /// What the accessibility checker axe finds in the page as it is now.
    pub fn violations(&self) -> Value {
        if self.run("return typeof axe") == "undefined" {
            self.run(&fs::read_to_string(javascript_tools().unwrap().join("axe-core/axe.min.js")).unwrap());
        }
        self.run(AXE_RUN)
    }

    /// Has the reader prefer `light` or `dark`.
    pub fn prefer(&self, scheme: &str) {
        self.devtools(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    /// The errors that the console has had since the last call.
    pub fn errors(&self) -> Vec<Value> {
        let entries = self.post("/se/log", json!({"type": "browser"}));
        entries.as_array().unwrap().iter().filter(|entry| entry["level"] == "SEVERE").cloned().collect()
    }

    /// Saves the window as `NAME.png` in the folder that `REWIRE_TEST_SCREENSHOTS` names, if it is set.
    pub fn screenshot(&self, name: &str) {
        if let Some(folder) = std::env::var_os("REWIRE_TEST_SCREENSHOTS") {
            let image = self.devtools("Page.captureScreenshot", json!({}));
            let bytes = base64::engine::general_purpose::STANDARD.decode(image["data"].as_str().unwrap()).unwrap();
            fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), bytes).unwrap();
        }
    }

    /// Waits until an element is shown, and gives WebDriver's reference to it.
    #[track_caller]
    fn find(&self, selector: &str) -> Value {
        let script = format!("const e = document.querySelector({selector:?}); return e?.checkVisibility() ? e : null");
        eventually(|| {
            Some(self.run(&script)).filter(Value::is_object).ok_or_else(|| format!("{selector} is not shown"))
        })
    }

    #[track_caller]
    fn route_of(&self, selector: &str) -> String {
        format!("/element/{}", self.find(selector).as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    fn mouse(&self, actions: Value) {
        self.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}));
    }

    fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    #[track_caller]
    fn post(&self, route: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{route}", self.session)).json(&body);
        let mut answer: Value = RUNTIME.block_on(async { request.send().await?.json().await }).unwrap();
        assert!(answer["value"].get("error").is_none(), "{route} {:.1000}: {answer}", body.to_string());
        answer["value"].take()
    }
}
