//! An array that travels beside a frame, such as a model's raw output.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The type of a tensor's numbers, which are in the machine's byte order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TensorType {
    Int8,
    Int16,
    Int32,
    Int64,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Float16,
    Float32,
    Float64,
    Bool,
}

impl TensorType {
    /// In the order of the cases, with the name that both numpy and GStreamer use, and the size.
    const ALL: [(Self, &'static str, usize); 12] = [
        (Self::Int8, "int8", 1),
        (Self::Int16, "int16", 2),
        (Self::Int32, "int32", 4),
        (Self::Int64, "int64", 8),
        (Self::Uint8, "uint8", 1),
        (Self::Uint16, "uint16", 2),
        (Self::Uint32, "uint32", 4),
        (Self::Uint64, "uint64", 8),
        (Self::Float16, "float16", 2),
        (Self::Float32, "float32", 4),
        (Self::Float64, "float64", 8),
        (Self::Bool, "bool", 1),
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn bytes(self) -> usize {
        Self::ALL[self as usize].2
    }
}

/// Numbers in C order. Clones share them, and they never change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    kind: TensorType,
    shape: Arc<[usize]>,
    data: SharedBytes,
}

impl Tensor {
    /// `None` if `data` is too short for the shape. Any more is left out.
    pub fn new(
        kind: TensorType,
        shape: &[usize],
        data: impl AsRef<[u8]> + Send + Sync + 'static,
    ) -> Option<Self> {
        let len = shape.iter().try_fold(kind.bytes(), |len, side| len.checked_mul(*side))?;
        let data = (len <= data.as_ref().len()).then(|| SharedBytes(Arc::new(data), len))?;
        Some(Self { kind, shape: shape.into(), data })
    }

    pub fn kind(&self) -> TensorType {
        self.kind
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn bytes(&self) -> &[u8] {
        self.data.get()
    }
}

impl AsRef<[u8]> for Tensor {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

/// So many bytes of any owner, which may be a framework's buffer.
#[derive(Clone)]
struct SharedBytes(Arc<dyn AsRef<[u8]> + Send + Sync>, usize);

impl SharedBytes {
    fn get(&self) -> &[u8] {
        &(*self.0).as_ref()[..self.1]
    }
}

impl PartialEq for SharedBytes {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.get(), other.get()) || self.get() == other.get()
    }
}

impl fmt::Debug for SharedBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.1)
    }
}

impl Serialize for SharedBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.get())
    }
}

impl<'a> Deserialize<'a> for SharedBytes {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        struct Reader;
        impl de::Visitor<'_> for Reader {
            type Value = SharedBytes;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a tensor's bytes")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<SharedBytes, E> {
                Ok(SharedBytes(Arc::new(bytes.to_vec()), bytes.len()))
            }
        }
        deserializer.deserialize_byte_buf(Reader)
    }
}
