//! The exports for operations.
//!
//! JavaScript owns every record, so a trap loses none. This module only caches the records in use,
//! so that an action does not copy its whole record across the boundary.

use std::cell::Cell;

use super::buffer::wire_export;
use crate::http::time::Millis;
use crate::operation::{self, Action, ActionResult, PageContext, Record, StartDecision, View};
use crate::wire::apply;

/// `CACHE_SIZE` in js/operations/record.ts must not exceed this.
const CACHE_SIZE: usize = 64;

thread_local! {
    // An absent box is all zeros, so the empty cache adds no data to the module.
    static CACHE: [Cell<Option<Box<Record>>>; CACHE_SIZE] = const { [const { Cell::new(None) }; CACHE_SIZE] };
}

/// Stores `record` at `cache_index`, and returns the record that was there.
fn swap_record(cache_index: u32, record: Option<Box<Record>>) -> Box<Record> {
    CACHE.with(|cache| cache.get(cache_index as usize)?.replace(record)).unwrap_or_default()
}

fn with_record<T>(cache_index: u32, visit: impl FnOnce(&mut Record) -> T) -> T {
    let mut record = swap_record(cache_index, None);
    let result = visit(&mut record);
    swap_record(cache_index, Some(record));
    result
}

/// Copies a record into the cache.
#[apply(wire_export!)]
fn cache_record(cache_index: u32, record: Record) {
    with_record(cache_index, |cached| *cached = record);
}

/// Applies an action to a cached record.
#[apply(wire_export!)]
fn apply_action(cache_index: u32, action: Action, now: Millis) -> ActionResult {
    with_record(cache_index, |record| record.apply_action(&action, now))
}

/// Derives what a page shows for a cached record.
#[apply(wire_export!)]
fn get_view(cache_index: u32, context: PageContext, now: Millis) -> View {
    with_record(cache_index, |record| record.get_view(&context, now))
}

/// Decides what happens to a start.
#[apply(wire_export!)]
fn decide_start(cache_index: u32, context: PageContext, now: Millis) -> StartDecision {
    with_record(cache_index, |record| record.decide_start(&context, now))
}

/// Lists the writes to resend or to look up.
#[apply(wire_export!)]
fn list_unresolved_indexes(cache_index: u32) -> Vec<u32> {
    with_record(cache_index, |record| record.list_unresolved_indexes())
}

/// The delay before the next background look-up.
#[apply(wire_export!)]
fn get_resolution_delay(failure_count: u32, random: f64) -> Millis {
    operation::get_resolution_delay(failure_count, random)
}
