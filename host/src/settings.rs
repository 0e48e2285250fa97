//! The properties of a host, as opposed to those of its class.

use std::sync::LazyLock;

use crate::{Kind, PropertySpec, Role, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Setting {
    Module,
    Class,
    InputCaps,
    OutputCaps,
    Format,
    CudaFrames,
    DrawLabel,
    OnlyOn,
    Qos,
    IsLive,
}

struct Row {
    setting: Setting,
    roles: &'static [Role],
    spec: PropertySpec,
}

/// In the order of [`Setting`].
static ROWS: LazyLock<[Row; 10]> = LazyLock::new(|| {
    use Role::{Aggregator, Sink, Source, Transform};
    const ALL: &[Role] = &[Transform, Sink, Source, Aggregator];
    let row = |setting, attribute: &str, default: Value, roles, blurb: &str| Row {
        setting,
        roles,
        spec: PropertySpec {
            attribute: attribute.into(),
            kind: if default == Value::None { Kind::Str } else { Kind::Bool },
            default,
            blurb: blurb.into(),
            writable: true,
        },
    };
    let (unset, off, on) = (|| Value::None, || Value::Bool(false), || Value::Bool(true));
    [
        row(
            Setting::Module,
            "module",
            unset(),
            ALL,
            "Dotted name of the Python module, or the path of a .py file",
        ),
        row(
            Setting::Class,
            "class",
            unset(),
            ALL,
            "Name of the class, where the module has more than one",
        ),
        row(
            Setting::InputCaps,
            "input_caps",
            unset(),
            &[Transform, Sink, Aggregator],
            "Caps to take, in place of the class's INPUT_CAPS",
        ),
        row(
            Setting::OutputCaps,
            "output_caps",
            unset(),
            &[Transform, Source, Aggregator],
            "Caps to give, in place of the class's OUTPUT_CAPS",
        ),
        row(Setting::Format, "format", unset(), ALL, "Pixel format to use, such as RGBA or NV12"),
        row(
            Setting::CudaFrames,
            "cuda_frames",
            off(),
            ALL,
            "Use frames in CUDA memory, although the class does not ask for them",
        ),
        row(
            Setting::DrawLabel,
            "draw_label",
            off(),
            &[Transform, Aggregator],
            "Sets draw_label on the class, to have it draw its result",
        ),
        row(
            Setting::OnlyOn,
            "only_on",
            unset(),
            &[Transform],
            "Call the class only for frames with this blob, or with any of \"detections\"",
        ),
        row(
            Setting::Qos,
            "qos",
            on(),
            &[Transform],
            "Drop video frames that would reach the sink too late",
        ),
        row(Setting::IsLive, "is_live", off(), &[Source], "Act as a live source, such as a camera"),
    ]
});

impl Setting {
    /// The settings of a host. One that is `named` after its class has no choice of class.
    pub fn of(role: Role, named: bool) -> impl Iterator<Item = Self> {
        ROWS.iter()
            .filter(move |row| row.roles.contains(&role))
            .map(|row| row.setting)
            .filter(move |setting| !(named && matches!(setting, Self::Module | Self::Class)))
    }

    pub fn spec(self) -> &'static PropertySpec {
        &ROWS[self as usize].spec
    }

    /// The name on an element whose class has these properties. The class wins
    /// a clash, and the host's property becomes `host-NAME`.
    pub fn name_beside(self, properties: &[PropertySpec]) -> String {
        let name = self.spec().name();
        if properties.iter().any(|property| property.is_called(&name)) {
            return format!("host-{name}");
        }
        name
    }

    /// Whether a change takes effect while the stream runs.
    pub fn changes_while_playing(self) -> bool {
        matches!(self, Self::DrawLabel | Self::OnlyOn | Self::Qos)
    }
}

/// The values that were given.
#[derive(Debug, Clone, Default)]
pub(crate) struct Settings([Option<Value>; 10]);

impl Settings {
    pub(crate) fn set(&mut self, setting: Setting, value: Value) {
        self.0[setting as usize] = Some(value);
    }

    pub(crate) fn given(&self, setting: Setting) -> Option<&Value> {
        self.0[setting as usize].as_ref()
    }

    pub(crate) fn get(&self, setting: Setting) -> &Value {
        self.given(setting).unwrap_or(&setting.spec().default)
    }

    pub(crate) fn text(&self, setting: Setting) -> Option<&str> {
        match self.get(setting) {
            Value::Str(text) if !text.is_empty() => Some(text),
            _ => None,
        }
    }

    pub(crate) fn flag(&self, setting: Setting) -> bool {
        *self.get(setting) == Value::Bool(true)
    }
}
