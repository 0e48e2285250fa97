//! The types of the numbers in video and audio.

/// The type of one number in video or audio.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sample {
    U8,
    I8,
    U16,
    U16Be,
    I16,
    I32,
    F16,
    F32,
    F64,
}

impl Sample {
    pub const fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::U16Be | Self::I16 | Self::F16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type as the array interfaces spell it.
    pub const fn typestr(self) -> &'static str {
        match self {
            Self::U8 => "|u1",
            Self::I8 => "|i1",
            Self::U16 => "<u2",
            Self::U16Be => ">u2",
            Self::I16 => "<i2",
            Self::I32 => "<i4",
            Self::F16 => "<f2",
            Self::F32 => "<f4",
            Self::F64 => "<f8",
        }
    }
}

/// The sample formats that a class can be shown, in the order of preference.
pub static AUDIO_FORMATS: &[(&str, Sample)] = &[
    ("F32LE", Sample::F32),
    ("S16LE", Sample::I16),
    ("S32LE", Sample::I32),
    ("F64LE", Sample::F64),
    ("U16LE", Sample::U16),
    ("U8", Sample::U8),
    ("S8", Sample::I8),
];
