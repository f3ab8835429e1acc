//! The database that the tabs share.

use steadfetch::outbox::{EntryState, SharedState};

pub const USER_COUNT: usize = 2;

#[derive(Clone, Debug, Default)]
pub struct Record {
    /// The index in `Storage::records`, which is also the entry's sequence.
    pub id: usize,
    pub user: usize,
    pub partition: u32,
    pub state: EntryState,
    pub is_removed: bool,
    /// The status with which the application rejects the request, until the app retries it.
    pub rejection_status: Option<u16>,
    /// A request for it received a 403 that the application never saw.
    pub was_rejected_by_gateway: bool,
    /// The end of the last `Retry-After` delay that was stored for it.
    pub retry_after_end: f64,
}

#[derive(Default)]
pub struct Storage {
    pub records: Vec<Record>,
    pub shared_states: [SharedState; USER_COUNT],
    /// Who last signed in, in any tab.
    pub signed_in_user: Option<usize>,
    /// The ids of the records that were written, in order.
    pub change_log: Vec<usize>,
    /// Counts commits. A tab is notified when it changes.
    pub revision: u32,
}

impl Storage {
    pub fn update_record(&mut self, id: usize, update: impl FnOnce(&mut Record)) {
        update(&mut self.records[id]);
        self.change_log.push(id);
        self.revision += 1;
    }
}
