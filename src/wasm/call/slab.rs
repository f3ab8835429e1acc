//! Storage for the objects that JavaScript refers to by id.

/// Values by index. The index of a removed value is reused.
pub struct Slab<T> {
    slots: Vec<Option<T>>,
    free_ids: Vec<u32>,
}

impl<T> Slab<T> {
    pub const fn new() -> Self {
        Self { slots: Vec::new(), free_ids: Vec::new() }
    }

    /// Stores the value that `create` makes for a free id, and returns that id.
    pub fn insert_with(&mut self, create: impl FnOnce(u32) -> T) -> u32 {
        let id = self.free_ids.pop().unwrap_or(self.slots.len() as u32);
        let value = Some(create(id));
        match self.slots.get_mut(id as usize) {
            Some(slot) => *slot = value,
            None => self.slots.push(value),
        }
        id
    }

    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        self.slots.get_mut(id as usize)?.as_mut()
    }

    pub fn remove(&mut self, id: u32) {
        if self.slots.get_mut(id as usize).and_then(Option::take).is_some() {
            self.free_ids.push(id);
        }
    }
}
