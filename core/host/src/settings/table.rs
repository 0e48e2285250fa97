//! Declares the properties that the core or a backend adds to an element.

use pyml_catalogue::{Kind, PropertySpec, Value};

/// Makes an enum with a case for each property. A row's doc comment is the property's description.
#[macro_export]
macro_rules! property_table {
    ($visibility:vis enum $table:ident {
        $(#[doc = $blurb:literal] $case:ident: $attribute:literal = $kind:expr, on $roles:expr;)*
    }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        $visibility enum $table {
            $(#[doc = $blurb] $case,)*
        }

        impl $table {
            /// Those that an element in this role has.
            fn on(role: Role) -> impl Iterator<Item = Self> {
                [$($roles.contains(&role).then_some(Self::$case)),*].into_iter().flatten()
            }

            $visibility fn spec(self) -> &'static PropertySpec {
                static SPECS: std::sync::LazyLock<Vec<PropertySpec>> = std::sync::LazyLock::new(|| {
                    vec![$(PropertySpec { attribute: $attribute.into(), blurb: $blurb.trim().into(), ..$kind }),*]
                });
                &SPECS[self as usize]
            }

            /// The name on an element whose class has these properties. The class
            /// wins a clash, and this one becomes `host-NAME`.
            $visibility fn name_beside(self, properties: &[PropertySpec]) -> String {
                let name = self.spec().name();
                let clashes = properties.iter().any(|property| property.is_called(&name));
                if clashes { format!("host-{name}") } else { name }
            }
        }
    };
}

fn unnamed(kind: Kind, default: Value) -> PropertySpec {
    PropertySpec { attribute: String::new(), kind, default, blurb: String::new(), writable: true }
}

pub fn text(default: Option<&str>) -> PropertySpec {
    unnamed(Kind::Str, default.map_or(Value::None, |text| Value::Str(text.into())))
}

pub fn flag(default: bool) -> PropertySpec {
    unnamed(Kind::Bool, Value::Bool(default))
}

pub fn int(default: i64, min: i64, max: i64) -> PropertySpec {
    unnamed(Kind::Int { min, max }, Value::Int(default))
}

pub fn float(default: f64, min: f64, max: f64) -> PropertySpec {
    unnamed(Kind::Float { min, max }, Value::Float(default))
}

/// The first member is the default.
pub fn choice(members: &[&str]) -> PropertySpec {
    let kind = Kind::enumeration(members.iter().map(|name| ((*name).into(), None)).collect());
    unnamed(kind, Value::Str(members[0].into()))
}
