//! Notes where a text is indented with tabs.
//!
//! The parser takes such a line for more of the value before it, and blames that value's line.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::Mark;

/// The parser reads no more than this many characters ahead, so the line at fault is among this many.
const KEPT: usize = 16;

/// The first tab of each of the latest lines that are indented with one.
#[derive(Clone, Default)]
pub(super) struct Tabs(Rc<RefCell<VecDeque<Mark>>>);

impl Tabs {
    pub fn watch<I>(&self, text: I) -> Watched<I> {
        Watched { text, tabs: self.clone(), line: 1, indentation: Some(0) }
    }

    pub fn first_below(&self, at: Mark) -> Option<Mark> {
        self.0.borrow().iter().copied().find(|tab| tab.line > at.line)
    }
}

pub(super) struct Watched<I> {
    text: I,
    tabs: Tabs,
    line: usize,
    /// The spaces that start this line, until something else comes.
    indentation: Option<usize>,
}

impl<I: Iterator<Item = char>> Iterator for Watched<I> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        let character = self.text.next()?;
        match (character, self.indentation.take()) {
            ('\n', _) => (self.line, self.indentation) = (self.line + 1, Some(0)),
            (' ', Some(spaces)) => self.indentation = Some(spaces + 1),
            ('\t', Some(spaces)) => {
                let mut tabs = self.tabs.0.borrow_mut();
                if tabs.len() == KEPT {
                    tabs.pop_front();
                }
                tabs.push_back(Mark::new(self.line, spaces + 1));
            }
            _ => {}
        }
        Some(character)
    }
}
