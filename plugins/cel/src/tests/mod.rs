mod events;
mod language;
mod reads;
mod refusals;
mod requests;
mod support;
