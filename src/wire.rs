//! How typed values cross the wasm boundary.
//!
//! Reading a JavaScript object from wasm costs one boundary crossing for each field, and a derived
//! `serde::Deserialize` would double the module. Instead, a value is encoded as a sequence of `f64`
//! slots in a buffer that both sides can access, so one crossing carries any number of fields.
//!
//! `#[macro_rules_derive(wire_type!)]` on a struct or an enum implements [`Wire`] for it.
//! `scripts/build/protocol.mjs` reads the same declaration and generates the TypeScript type and
//! codec, so neither side writes a layout by hand.

pub use macro_rules_attribute::{apply, macro_rules_derive};

/// A cursor over the slots that JavaScript has written.
pub struct Reader<'a>(std::slice::Iter<'a, f64>);

impl<'a> Reader<'a> {
    /// Starts at the first of `slots`.
    pub fn new(slots: &'a [f64]) -> Self {
        Self(slots.iter())
    }

    /// Reads the next value.
    pub fn read<T: Wire>(&mut self) -> T {
        T::decode(self)
    }
}

/// A type that can cross the boundary.
pub trait Wire: Sized {
    /// Reads a value. Missing slots read as 0.
    fn decode(reader: &mut Reader) -> Self;
    /// Appends the value to `slots`.
    fn encode(&self, slots: &mut Vec<f64>);
}

impl Wire for f64 {
    #[inline(never)]
    fn decode(reader: &mut Reader) -> Self {
        reader.0.next().copied().unwrap_or(0.0)
    }

    #[inline(never)]
    fn encode(&self, slots: &mut Vec<f64>) {
        slots.push(*self);
    }
}

impl Wire for u32 {
    #[inline(never)]
    fn decode(reader: &mut Reader) -> Self {
        f64::decode(reader) as Self
    }

    #[inline(never)]
    fn encode(&self, slots: &mut Vec<f64>) {
        f64::from(*self).encode(slots);
    }
}

impl Wire for u16 {
    fn decode(reader: &mut Reader) -> Self {
        u32::decode(reader) as Self
    }

    fn encode(&self, slots: &mut Vec<f64>) {
        u32::from(*self).encode(slots);
    }
}

impl Wire for bool {
    #[inline(never)]
    fn decode(reader: &mut Reader) -> Self {
        u32::decode(reader) != 0
    }

    #[inline(never)]
    fn encode(&self, slots: &mut Vec<f64>) {
        u32::from(*self).encode(slots);
    }
}

impl Wire for () {
    fn decode(_: &mut Reader) -> Self {}

    fn encode(&self, _: &mut Vec<f64>) {}
}

impl<T: Wire> Wire for Option<T> {
    #[inline(never)]
    fn decode(reader: &mut Reader) -> Self {
        bool::decode(reader).then(|| T::decode(reader))
    }

    #[inline(never)]
    fn encode(&self, slots: &mut Vec<f64>) {
        self.is_some().encode(slots);
        if let Some(value) = self {
            value.encode(slots);
        }
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn decode(reader: &mut Reader) -> Self {
        let mut items = Self::new();
        for _ in 0..u32::decode(reader) {
            items.push(T::decode(reader));
        }
        items
    }

    fn encode(&self, slots: &mut Vec<f64>) {
        (self.len() as u32).encode(slots);
        for item in self {
            item.encode(slots);
        }
    }
}

/// A JavaScript string, as its UTF-16 code units. It crosses unchanged, with no UTF-8 codec on
/// either side.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub Vec<u16>);

impl Text {
    /// The low byte of each code unit, which is exact for URLs and header values.
    pub fn to_latin1(&self) -> Vec<u8> {
        self.0.iter().map(|&unit| unit as u8).collect()
    }

    /// The text that has one code unit for each of `bytes`.
    pub fn from_latin1(bytes: &[u8]) -> Self {
        Self(bytes.iter().map(|&byte| u16::from(byte)).collect())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.encode_utf16().collect())
    }
}

impl Wire for Text {
    fn decode(reader: &mut Reader) -> Self {
        let length = u32::decode(reader) as usize;
        let (units, rest) = reader.0.as_slice().split_at_checked(length).unwrap_or_default();
        reader.0 = rest.iter();
        Self(units.iter().map(|&unit| unit as u32 as u16).collect())
    }

    fn encode(&self, slots: &mut Vec<f64>) {
        self.0.encode(slots);
    }
}

/// Implements [`Wire`] for a struct with named fields, or for an enum whose variants have named
/// fields or none. An enum is its variant's index followed by that variant's fields.
macro_rules! wire_type {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $field_type:ty),* $(,)?
        }
    ) => {
        impl $crate::wire::Wire for $name {
            fn decode(reader: &mut $crate::wire::Reader) -> Self {
                Self { $($field: reader.read()),* }
            }

            fn encode(&self, slots: &mut Vec<f64>) {
                $($crate::wire::Wire::encode(&self.$field, slots);)*
            }
        }
    };
    (
        $(#[$meta:meta])*
        $visibility:vis enum $name:ident {
            $(
                $(#[$variant_meta:meta])*
                $variant:ident $({ $($(#[$field_meta:meta])* $field:ident: $field_type:ty),* $(,)? })?
            ),* $(,)?
        }
    ) => {
        const _: () = {
            enum Tag { $($variant),* }

            impl $crate::wire::Wire for $name {
                fn decode(reader: &mut $crate::wire::Reader) -> Self {
                    let tags = [$(Tag::$variant),*];
                    let index = (reader.read::<u32>() as usize).min(tags.len() - 1);
                    $(if index == Tag::$variant as usize || Tag::$variant as usize == tags.len() - 1 {
                        return Self::$variant $({ $($field: reader.read()),* })?;
                    })*
                    unreachable!()
                }

                fn encode(&self, slots: &mut Vec<f64>) {
                    let tag = match self { $(Self::$variant { .. } => Tag::$variant),* };
                    $crate::wire::Wire::encode(&(tag as u32), slots);
                    match self {
                        $(Self::$variant $({ $($field),* })? => {
                            $($($crate::wire::Wire::encode($field, slots);)*)?
                        })*
                    }
                }
            }
        };
    };
}

pub(crate) use wire_type;
