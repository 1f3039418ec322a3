//! What the resources have in common with the HTTP API, which defines it.
//!
//! An enum is the API's own type. A struct is declared again with [`shared_struct`], because a manifest spells its
//! fields in camelCase and documents them in its own words. Its conversions are generated, and it fails to compile if
//! it lacks one of the API's fields.

pub use agora_api::{
    AttentionKind as HelpKind, CursorStatus as CursorPhase, Layout, Permission,
    WorkspaceStatus as WorkspacePhase,
    agents::{Decision, Delivery, LaunchStyle, RequestKind},
};

/// A part of a resource that has the same meaning as the type `Api` in the HTTP API.
pub trait ApiForm<Api> {
    fn to_api(&self) -> Api;
    fn from_api(api: &Api) -> Self;
}

macro_rules! same_on_both_sides {
    ($($kind:ty),*) => {$(
        impl ApiForm<$kind> for $kind {
            fn to_api(&self) -> Self {
                self.clone()
            }

            fn from_api(api: &Self) -> Self {
                api.clone()
            }
        }
    )*};
}

same_on_both_sides!(
    bool,
    u32,
    u64,
    f64,
    String,
    Layout,
    Decision,
    LaunchStyle,
    RequestKind
);

impl<Api, T: ApiForm<Api>> ApiForm<Option<Api>> for Option<T> {
    fn to_api(&self) -> Option<Api> {
        self.as_ref().map(T::to_api)
    }

    fn from_api(api: &Option<Api>) -> Self {
        api.as_ref().map(T::from_api)
    }
}

impl<Api, T: ApiForm<Api>> ApiForm<Vec<Api>> for Vec<T> {
    fn to_api(&self) -> Vec<Api> {
        self.iter().map(T::to_api).collect()
    }

    fn from_api(api: &Vec<Api>) -> Self {
        api.iter().map(T::from_api).collect()
    }
}

/// Declares a struct with the same fields as one of the API's, and implements [`ApiForm`] field by field.
///
/// Fields that only the resource has go in a second block, each with the value that `from_api` gives it.
macro_rules! shared_struct {
    (
        $(#[$attribute:meta])*
        pub struct $name:ident like $api:path {
            $($(#[$field_attribute:meta])* pub $field:ident: $kind:ty,)*
        }
        $(only in the resource {
            $($(#[$own_attribute:meta])* pub $own:ident: $own_kind:ty = $default:expr,)*
        })?
    ) => {
        $(#[$attribute])*
        pub struct $name {
            $($(#[$field_attribute])* pub $field: $kind,)*
            $($($(#[$own_attribute])* pub $own: $own_kind,)*)?
        }

        impl $crate::ApiForm<$api> for $name {
            fn to_api(&self) -> $api {
                $api {
                    $($field: $crate::ApiForm::to_api(&self.$field),)*
                }
            }

            fn from_api(api: &$api) -> Self {
                Self {
                    $($field: $crate::ApiForm::from_api(&api.$field),)*
                    $($($own: $default,)*)?
                }
            }
        }
    };
}

pub(crate) use shared_struct;

/// A field's name or path as a manifest spells it: `budget.max_tabs` is `budget.maxTabs`.
pub fn camel_case(api_name: &str) -> String {
    let mut words = api_name.split('_');
    let mut name = words.next().unwrap_or_default().to_owned();
    for word in words {
        name += &capitalised(word);
    }
    name
}

fn capitalised(word: &str) -> String {
    let (first, rest) = word.split_at_checked(1).unwrap_or_default();
    first.to_ascii_uppercase() + rest
}

/// Kubernetes writes a phase with a capital, so the API's `active` is `Active` in a Workspace's status.
pub(crate) mod phase {
    use schemars::{JsonSchema, Schema, SchemaGenerator};
    use serde::{Deserialize, Deserializer, Serializer, de::IntoDeserializer};
    use serde_json::Value;

    use super::{WorkspacePhase, capitalised};

    pub fn serialize<S: Serializer>(
        phase: &WorkspacePhase,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&capitalised(&phase.to_string()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<WorkspacePhase, D::Error> {
        let word = String::deserialize(deserializer)?.to_ascii_lowercase();
        WorkspacePhase::deserialize(word.into_deserializer())
    }

    pub fn schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = WorkspacePhase::json_schema(generator);
        if let Some(Value::Array(words)) = schema.get_mut("enum") {
            for word in words {
                *word = capitalised(word.as_str().unwrap_or_default()).into();
            }
        }
        schema
    }
}
