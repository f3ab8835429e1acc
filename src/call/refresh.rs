//! Lets one run of `onUnauthorized` serve every call whose credentials were refused together.

use super::protocol::TextHash;
use crate::endpoint::recent_map::RecentMap;
use crate::http::time::Millis;

#[derive(Debug, Default)]
struct RefreshRun {
    /// 0 before the first run.
    id: u32,
    /// After this time, a run that has not ended serves no further calls.
    deadline: Millis,
    has_ended: bool,
}

/// The latest run for each group of calls.
#[derive(Debug, Default)]
pub struct RefreshRuns(RecentMap<RefreshRun>);

impl RefreshRuns {
    /// The id of the latest run, if it has ended. Headers computed now include its result.
    pub fn get_ended_run(&mut self, group: TextHash) -> Option<u32> {
        let run = self.0.touch_entry(group.to_bits());
        run.has_ended.then_some(run.id)
    }

    /// Returns the id of a new run, or `None` if a run later than `seen_run` can be joined.
    pub fn start_run(
        &mut self,
        group: TextHash,
        seen_run: Option<u32>,
        now: Millis,
        deadline: Millis,
    ) -> Option<u32> {
        let run = self.0.touch_entry(group.to_bits());
        if run.id != 0 && seen_run != Some(run.id) && (run.has_ended || now < run.deadline) {
            return None;
        }
        *run = RefreshRun { id: run.id.wrapping_add(1), deadline, has_ended: false };
        Some(run.id)
    }

    /// Records that the run `run_id` has returned or thrown.
    pub fn end_run(&mut self, group: TextHash, run_id: u32) {
        let run = self.0.touch_entry(group.to_bits());
        run.has_ended |= run.id == run_id;
    }
}
