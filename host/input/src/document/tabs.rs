//! Notes where a text is indented with tabs.
//!
//! The parser reads such a line as part of the value before it, and reports that value's line (`tab-after-text.yaml`).

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::node::Mark;

/// The parser reads at most this many characters ahead, so the faulty line is among the last `KEPT` tabs.
const KEPT: usize = 16;

/// The first tab of each of the latest lines that are indented with one, newest first.
#[derive(Clone, Default)]
pub(super) struct Tabs(Rc<RefCell<VecDeque<Mark>>>);

impl Tabs {
    /// Passes `text` through, and records its tabs.
    pub fn record<I: Iterator<Item = char>>(&self, text: I) -> impl Iterator<Item = char> + use<I> {
        let tabs = self.0.clone();
        let mut line = 1;
        // The count of spaces that start the line, or `None` after any other character.
        let mut indentation = Some(0);
        text.inspect(move |character| match (character, indentation.take()) {
            ('\n', _) => {
                line += 1;
                indentation = Some(0);
            }
            (' ', Some(spaces)) => indentation = Some(spaces + 1),
            ('\t', Some(spaces)) => {
                let mut tabs = tabs.borrow_mut();
                tabs.truncate(KEPT - 1);
                tabs.push_front(Mark::new(line, spaces + 1));
            }
            _ => {}
        })
    }

    pub fn first_below(&self, at: Mark) -> Option<Mark> {
        self.0.borrow().iter().copied().rfind(|tab| tab.line > at.line)
    }
}
